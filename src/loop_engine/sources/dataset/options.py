"""What the owner declares. A key that is not known is an error here: a mistyped "private" or "where" must not pass."""

import posixpath
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from loop_engine.errors import LoopError
from loop_engine.model.markdown import inert
from loop_engine.model.printable import printable
from loop_engine.sources.proposals import BACKLOG
from loop_engine.store.schema import suggestion

T = TypeVar("T", bound=Struct)
Names = str | tuple[str, ...]

DEVIATIONS = 3.5
LONGEST_VALUE = 100


class DataError(LoopError):
    """Its message is Markdown, and may quote the data."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Options(Struct, frozen=True):
    path: str | None = None
    release: str | None = None
    asset: str | None = None
    private: tuple[str, ...] = ()
    checks: tuple[dict[str, Any], ...] = ()
    decimal_comma: bool = False
    workflow: str | None = None
    findings: str | None = None
    diagnose: bool = False
    backlog: str = BACKLOG

    def __post_init__(self) -> None:
        for name in ("path", "backlog"):  # git knows no ./data.csv
            if given := getattr(self, name):
                msgspec.structs.force_setattr(self, name, posixpath.normpath(given))


class Check(Struct, frozen=True, kw_only=True):
    name: str
    kind: str
    allow_empty: bool = False


class OnRows(Check, frozen=True, kw_only=True):
    table: str | None = None
    where: str | None = None


class Fresh(OnRows, frozen=True, kw_only=True):
    days: float
    column: str | None = None


class Count(OnRows, frozen=True, kw_only=True):
    min: int | None = None
    max: int | None = None
    percent: float | None = None


class Empties(OnRows, frozen=True, kw_only=True):
    columns: Names
    percent: float = 0


class Outliers(OnRows, frozen=True, kw_only=True):
    column: str
    key: Names = ()
    group: Names = ()
    deviations: float = DEVIATIONS


class Moves(OnRows, frozen=True, kw_only=True):
    column: str
    key: Names
    percent: float
    group: Names = ()


class Sql(Check, frozen=True, kw_only=True):
    sql: str
    key: Names = ()


def declared(given: Mapping[str, Any], shape: type[T]) -> T:
    known = shape.__struct_fields__
    if unknown := [key for key in given if key not in known and not key.startswith(("$", "_"))]:
        raise DataError("bad-setting", f"The key {shown(unknown[0])} has no meaning here. {hint(unknown[0], known)}")
    try:
        return msgspec.convert(given, shape)
    except msgspec.ValidationError as error:
        raise DataError("bad-setting", f"{error}. docs/dataset.md lists the keys.") from None


def listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else names


def hint(word: str, choices: tuple[str, ...] | list[str]) -> str:
    if meant := suggestion(word, choices):
        return f"Did you mean {shown(meant)}?"
    return f"There are: {', '.join(map(shown, choices[:20])) or 'none'}."


def shown(value: object, longest: int = LONGEST_VALUE) -> str:
    """Any value from the data, as short inert Markdown."""
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    text = f"{value:.12g}" if isinstance(value, float) else "" if value is None else str(value)
    line = printable(text[:longest]).strip()
    return inert(line + "…" * (len(text) > longest)) if line else "(empty)"
