"""Reads the JSON lines that CLIs print. The model's shell can write there too, so no shape is taken for granted."""

import json
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from loop_engine.agents.cli import Tokens

Event = dict[str, Any]
_LARGEST = 10**9
MOST_BRACKETS = 300_000  # each opens an object or a list, which takes up to a hundred times its size in memory


def events(output: str) -> list[Event]:
    """The last ones, if there are too many."""
    found, brackets = [], 0
    for line in reversed(re.findall(r"(?m)^[ \t\r]*\{.*", output)):
        if (brackets := brackets + line.count("{") + line.count("[")) > MOST_BRACKETS:
            break
        with suppress(ValueError, RecursionError):
            found.append(json.loads(line))
    return found[::-1]


def of_type(found: Iterable[Event], kind: str) -> list[Event]:
    return [event for event in found if event.get("type") == kind]


def last(found: Iterable[Event], kind: str) -> Event:
    """Empty when there is none."""
    return next(reversed(of_type(found, kind)), {})


def at(value: object, path: str) -> object:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, path: str) -> str | None:
    return found if isinstance(found := at(value, path), str) else None


def list_at(value: object, path: str) -> list[object]:
    return found if isinstance(found := at(value, path), list) else []


def number_at(value: object, path: str) -> float | None:
    found = at(value, path)
    return found if isinstance(found, int | float) and 0 <= found <= _LARGEST else None


def count_at(value: object, *paths: str) -> int:
    """Their sum; one that is absent adds nothing."""
    return sum(int(number_at(value, path) or 0) for path in paths)


def tokens_in(usages: Collection[object], *, fresh: Collection[str], cached: str, output: Collection[str]) -> Tokens:
    """For a CLI that counts what it read from the cache apart from the rest of its input."""

    def total(*paths: str) -> int:
        return sum(count_at(usage, *paths) for usage in usages)

    return Tokens(total(*fresh, cached), total(*output), total(cached))
