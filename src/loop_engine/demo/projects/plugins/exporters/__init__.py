"""Exporters add themselves to this table when they are imported."""

from collections.abc import Callable

EXPORTERS: dict[str, Callable[[list[list[str]]], str]] = {}
