"""Reads the JSON object with which an agent's answer ends."""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from loop_engine.agents.cli import Answer

T = TypeVar("T")

LONGEST_OBJECT = 100_000
_OPENING = re.compile(r'\{\s*"')
_CLOSING_FENCE = re.compile(r"((?<!`)`{3,}|(?<!~)~{3,})\Z")  # the look back keeps a long run of them quick


class BadAnswerError(Exception):
    """Its message is shown to the agent."""


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key stands twice")
    return found


def objects_in(text: str) -> Iterator[tuple[dict[str, Any], int]]:
    """Each object, nested ones too, and where it ends."""
    decoder = json.JSONDecoder(object_pairs_hook=_once_each, strict=False)
    for opening in _OPENING.finditer(text):
        try:
            yield decoder.raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue


def final_object(answer: str) -> dict[str, Any]:
    """Only a closing code fence may follow it."""
    text = _CLOSING_FENCE.sub("", answer[-LONGEST_OBJECT:].rstrip()).rstrip()
    found = next((value for value, end in objects_in(text) if end == len(text)), None)
    if found is None:
        raise BadAnswerError("It must end with one JSON object." if text else "It was empty.")
    # JSON can spell half a character, which no file name, argument or record can hold.
    whole: dict[str, Any] = json.loads(json.dumps(found, ensure_ascii=False).encode(errors="replace"))
    return whole


def answered(answer: Answer) -> dict[str, Any]:
    if answer.failure:
        raise BadAnswerError(answer.failure.text)
    return final_object(answer.text)


def typed(value: dict[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert({key: item for key, item in value.items() if item is not None}, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadAnswerError(f"Its JSON is not as asked: {error}.") from None


def clipped(text: str, size: int = 1000) -> str:
    return text.strip() if len(text) <= size else f"{text[:size].strip()}[...]"
