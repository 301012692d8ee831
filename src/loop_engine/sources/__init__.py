"""The only place where jobs differ in code. A source is a module here with a SOURCE, and a schema for its `with`."""

from importlib import import_module
from importlib.util import find_spec

from loop_engine.sources.source import Source


def has_source(name: str | None) -> bool:
    return name is not None and find_spec(f"{__name__}.{name}") is not None


def source_named(name: str | None) -> Source:
    """A run loads only its own. The schedule's schema lists the names."""
    source: Source = import_module(f"{__name__}.{name}").SOURCE
    return source
