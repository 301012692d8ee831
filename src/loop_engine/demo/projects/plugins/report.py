"""Exports a table. The import of csv_format looks unused, but it registers the format."""

from exporters import EXPORTERS, csv_format


def export(rows: list[list[str]], kind: str) -> str:
    return EXPORTERS[kind](rows)
