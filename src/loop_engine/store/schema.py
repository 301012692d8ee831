"""Checks a document against its JSON Schema, after evening out the spellings that mean the same."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import date
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from jsonschema import Draft202012Validator, FormatChecker, ValidationError

from loop_engine.model.paths import compiled
from loop_engine.model.times import iso, parse_time
from loop_engine.store.document import Document
from loop_engine.store.problem import JsonPath, Problem, show

Schema = dict[str, Any]

_VERBATIM_KEYS = frozenset({"command", "env", "notes", "details", "suffix", "old", "new"})
_TYPE_NAMES = {"array": "a list", "boolean": "true or false", "integer": "a whole number", "object": "an object"}
_FORMAT_NAMES = {
    "date": "a date",
    "date-time": "a date and time",
    "glob": "a glob",
    "inner-path": "a relative path that stays inside the repo",
    "time-zone": "an IANA time zone",
}


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone_name(text: str) -> str:
    try:
        # Listing every zone is slow, and a well-spelt one needs no list.
        return ZoneInfo(text).key if re.fullmatch(r"UTC|[A-Z][a-z]+/[A-Z][a-z]+", text) else _zones()[text.lower()]
    except (KeyError, OSError):
        raise ValueError(text) from None


def _inner_path(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(text)
    return str(path)


def _glob(text: str) -> str:
    compiled((text,))
    return text


# Each gives the usual spelling, or raises ValueError.
_FORMATS = {
    "date": lambda text: date.fromisoformat(text).isoformat(),
    "date-time": lambda text: iso(parse_time(text)),
    "glob": _glob,
    "inner-path": _inner_path,
    "time-zone": _zone_name,
}


@cache
def load_schema(kind: str) -> Schema:
    """With the schemas that it names in their places."""

    def whole(part: Schema) -> Schema:
        other, _, name = part.get("$ref", "").partition(".schema.json#/$defs/")
        return load_schema(other)["$defs"][name] if name else part

    content = files("loop_engine").joinpath(f"schemas/{kind}.schema.json").read_bytes()
    schema: Schema = json.loads(content, object_hook=whole)
    return schema


@cache
def _validator(kind: str) -> Draft202012Validator:
    formats = FormatChecker(())
    for name, read in _FORMATS.items():
        formats.checkers[name] = (lambda value, read=read: not isinstance(value, str) or bool(read(value)), ValueError)  # type: ignore[misc]
    return Draft202012Validator(load_schema(kind), format_checker=formats)


def check(document: Document, kind: str) -> tuple[Any, list[Problem]]:
    """The document's value in its usual spelling, and what is wrong with it."""
    root = load_schema(kind)
    problems: list[Problem] = []

    def tidy(value: Any, schema: Schema, path: JsonPath) -> Any:
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
        if path and path[-1] in _VERBATIM_KEYS and not isinstance(value, dict):
            return value
        if isinstance(value, list):
            return [tidy(item, schema.get("items", {}), (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, dict):
            known = schema.get("properties", {}) | _by_source(schema, value)
            problems.extend(_typos(document, path, value, known))
            other = schema.get("additionalProperties", {})
            return {key: tidy(item, known.get(key, other), (*path, key)) for key, item in value.items()}
        return _tidy_text(value, schema) if isinstance(value, str) and path[-2:-1] != ("env",) else value

    value = tidy(document.value, root, ())
    errors = (problem for error in _validator(kind).iter_errors(value) for problem in _describe(document, error))
    return value, [*dict.fromkeys(errors), *problems]


def _by_source(schema: Schema, value: dict[str, Any]) -> Schema:
    """What a job's `with` holds depends on its source."""
    source = {"source": {"const": str(value.get("source")).strip().lower()}}
    rules = (rule for each in schema.get("allOf", ()) for rule in each.get("allOf", ()))
    return next((rule["then"]["properties"] for rule in rules if rule["if"]["properties"] == source), {})


def suggestion(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    return next((by_lower[match] for match in get_close_matches(word.lower(), by_lower, 1, cutoff)), None)


def _tidy_text(text: str, schema: Schema) -> str:
    text = text.strip()
    if text.lower() in schema.get("then", schema).get("enum", ()):
        return text.lower()
    try:
        return _FORMATS[schema["format"]](text) if "format" in schema else text
    except ValueError:
        return text


def _typos(document: Document, path: JsonPath, value: dict[str, Any], known: Schema) -> Iterator[Problem]:
    for key in (key for key in value if key not in known):
        if meant := suggestion(key, known, cutoff=0.8):
            message = f"The key {show(key)} is unknown, so it has no effect."
            yield document.problem((*path, key), message, f"Did you mean {show(meant)}?", "warning")


def _describe(document: Document, error: ValidationError) -> Iterator[Problem]:
    path, rule, value = tuple(error.absolute_path), error.validator, error.instance
    bound: Any = error.validator_value
    schema = error.schema if isinstance(error.schema, dict) else {}
    if rule == "required":
        for key in (key for key in bound if isinstance(value, dict) and key not in value):
            fix = f"Add it{_example(schema['properties'][key])}."
            yield document.problem((*path, key), f"The key {show(key)} is missing.", fix)
        return
    message, fix = f"{show(value)} is not allowed here.", f"Correct it{_example(schema)}."
    if rule == "type":
        kinds = [bound] if isinstance(bound, str) else bound
        message = f"{show(value)} is not {' or '.join(_TYPE_NAMES.get(kind, f'a {kind}') for kind in kinds)}."
    elif rule == "enum":
        meant = suggestion(str(value), bound)
        fix = f"Did you mean {show(meant)}?" if meant else f"Use one of {', '.join(map(show, bound))}."
    elif rule == "const":
        fix = f"It cannot be turned off: write {show(bound)}."
    elif rule == "format":
        message = f"{show(value)} is not {_FORMAT_NAMES[bound]}."
        if bound == "time-zone" and (meant := suggestion(str(value), _zones().values())):
            fix = f"Did you mean {show(meant)}?"
    elif rule == "pattern":
        message = f"{show(value)} does not match {bound}."
    elif rule in ("minLength", "minItems"):
        message = "It is empty."
    elif rule == "uniqueItems":
        message, fix = "The list names one thing twice.", "Remove the repeat."
    elif limit := {"minimum": "at least", "exclusiveMinimum": "more than", "maximum": "at most"}.get(str(rule)):
        fix = f"Make it {limit} {bound}."
    elif rule == "maxLength":
        fix = f"Use at most {bound} characters."
    yield document.problem(path, message, fix)


def _example(schema: Schema) -> str:
    examples = schema.get("examples") or ([schema["default"]] if "default" in schema else [])
    return f", for example {show(examples[0])}" if examples else ""
