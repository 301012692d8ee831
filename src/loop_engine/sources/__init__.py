"""The only place where jobs differ in code. A source is a module here with a SOURCE, listed in `model.sources`."""

from importlib import import_module

from loop_engine.sources.source import Source


def source_named(name: str | None) -> Source:
    """A run loads only its own."""
    source: Source = import_module(f"{__name__}.{name}").SOURCE
    return source
