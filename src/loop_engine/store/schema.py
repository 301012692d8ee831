"""Checks a document against its JSON Schema, after evening out the spellings that mean the same."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import date
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

from jsonschema import Draft202012Validator, FormatChecker, ValidationError

from loop_engine.model.paths import why_no_glob
from loop_engine.model.times import iso, parse_time
from loop_engine.store.document import Document
from loop_engine.store.misplaced import FIX_FOR
from loop_engine.store.problem import JsonPath, Level, Problem, first_few, show

Schema = dict[str, Any]
T = TypeVar("T", str, list[Any])

_MOST_COMPARED = 1000  # words, in looking for a typo
_WRITTEN_BY_THE_ENGINE = ("state", "record")  # these may quote any file name or output
_NO_TEXT = re.compile("[\0\ud800-\udfff]")
_VERBATIM_KEYS = frozenset({"command", "env", "notes", "details", "suffix", "old", "new"})
_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "object": "an object",
    "null": "null",
}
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
    if why := why_no_glob(text):
        raise ValueError(why)
    return text


def _day(text: str) -> str:
    if (day := date.fromisoformat(text)).year < 1970:
        raise ValueError(text)
    return day.isoformat()


# Each gives the usual spelling, or raises ValueError.
_FORMATS = {
    "date": _day,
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
    unknown: list[tuple[JsonPath, Schema]] = []
    no_text: list[tuple[JsonPath, str]] = []

    def tidy(value: Any, schema: Schema, path: JsonPath, verbatim: bool = False) -> Any:
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
        if not schema:
            return value
        if isinstance(value, dict):
            known = schema.get("properties", {}) | _by_source(schema, value)
            unknown.extend(((*path, key), known) for key in value if known and key not in known)
            other, is_env = schema.get("additionalProperties", {}), path[-1:] == ("env",)
            return {
                key: tidy(item, known.get(key, other), (*path, key), is_env or key in _VERBATIM_KEYS)
                for key, item in value.items()
            }
        if isinstance(value, list):
            items = enumerate(_just_over(value, schema.get("maxItems")))
            return [tidy(item, schema.get("items", {}), (*path, index), verbatim) for index, item in items]
        if not isinstance(value, str):
            return int(value) if isinstance(value, float) and value.is_integer() else value  # to JSON, 2.0 is 2
        if kind not in _WRITTEN_BY_THE_ENGINE and (odd := _NO_TEXT.search(value)):
            no_text.append((path, f"The text holds U+{ord(odd[0]):04X}, which no program can be given."))
        return value if verbatim else _tidy_text(value, schema)

    value = tidy(document.value, root, ())
    errors = (problem for error in _validator(kind).iter_errors(value) for problem in _describe(document, error))
    return value, [
        *dict.fromkeys(first_few(errors)),
        *first_few(document.problem(path, message, "Remove that character.") for path, message in no_text),
        *first_few(_typos(document, unknown, is_config=kind not in _WRITTEN_BY_THE_ENGINE)),
    ]


def _just_over(value: T, most: int | None) -> T:
    """What is too long stays so, and is refused without the rest being checked."""
    return value if most is None else value[: most + 1]


def _by_source(schema: Schema, value: dict[str, Any]) -> Schema:
    """What a job's `with` holds depends on its source."""
    source = {"source": {"const": str(value.get("source")).strip().lower()}}
    rules = (rule for each in schema.get("allOf", ()) for rule in each.get("allOf", ()))
    return next((rule["then"]["properties"] for rule in rules if rule["if"]["properties"] == source), {})


def suggestion(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower = {choice.lower(): choice for choice in islice(choices, _MOST_COMPARED)}
    return next((by_lower[match] for match in get_close_matches(word[:200].lower(), by_lower, 1, cutoff)), None)


def _tidy_text(text: str, schema: Schema) -> str:
    text = _just_over(text.strip(), schema.get("maxLength"))
    if text.lower() in schema.get("then", schema).get("enum", ()):
        return text.lower()
    try:
        return _FORMATS[schema["format"]](text) if "format" in schema else text
    except ValueError:
        return text


def _typos(document: Document, unknown: list[tuple[JsonPath, Schema]], *, is_config: bool) -> Iterator[Problem]:
    for path, known in unknown[:_MOST_COMPARED]:
        key = str(path[-1])
        if key in FIX_FOR and is_config:
            level: Level = "error" if key == "hide_paths" else "warning"  # to go on would show the files
            yield document.problem(path, f"The key {show(key)} has no effect here.", FIX_FOR[key], level)
        elif meant := suggestion(key, known, cutoff=0.8):
            message = f"The key {show(key)} is unknown, so it has no effect."
            yield document.problem(path, message, f"Did you mean {show(meant)}?", "warning")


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
        if isinstance(value, str) and re.fullmatch(r"true|false|\d+(\.\d+)?", value) and "array" not in kinds:
            fix = "Remove the quotes."
    elif rule == "enum":
        meant = isinstance(value, str) and suggestion(value, bound)
        fix = f"Did you mean {show(meant)}?" if meant else f"Use one of {', '.join(map(show, bound))}."
    elif rule == "const":
        fix = f"It cannot be turned off: write {show(bound)}."
    elif rule == "format":
        message = f"{show(value)} is not {_FORMAT_NAMES[bound]}{f': {error.cause}' if bound == 'glob' else ''}."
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
        message, fix = f"The text is longer than {bound:,} characters.", "Shorten it."
    elif rule == "maxItems":
        message, fix = f"The list has more than {bound:,} items.", "Shorten it."
    yield document.problem(path, message, fix)


def _example(schema: Schema) -> str:
    examples = schema.get("examples") or ([schema["default"]] if "default" in schema else [])
    return f", for example {show(examples[0])}" if examples else ""
