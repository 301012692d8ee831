"""Rewrites the end of docs/configuration.md from the schemas: .venv/bin/python scripts/reference.py"""

import json
from collections.abc import Iterator
from pathlib import Path

from loop_engine.store.schema import Schema, load_schema

PAGE = Path(__file__).resolve().parent.parent / "docs/configuration.md"
MARK = "<!-- scripts/reference.py writes the rest of this page from the schemas. -->\n"
_TYPE_NAMES = {"array": "list", "boolean": "true or false", "integer": "whole number", "string": "text"}


def page() -> str:
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(_sections())


def _sections() -> Iterator[str]:
    schedule, registry, settings = map(load_schema, ("schedule", "registry", "settings"))
    yield _table("schedule.json", schedule, schedule)
    yield _table("A job", schedule["$defs"]["job"], schedule)
    for rule in load_schema("sources")["$defs"]["with"]["allOf"]:
        name, options = rule["if"]["properties"]["source"]["const"], rule["then"]["properties"]["with"]
        yield _table(f"`with` for the {name} source", options, options)
    yield _table("registry.json", registry, registry)
    yield _table("A repo", registry["$defs"]["repo"], registry)
    yield _table("loop-settings.json", settings, settings)


def _table(title: str, schema: Schema, root: Schema) -> str:
    keys = dict(_keys(schema, root, ""))
    unused = [key for key, part in keys.items() if part["description"].startswith("Version 2 only")]
    rows = [_row(key, part) for key, part in keys.items() if key not in unused]
    text = "\n".join(["| Key | Holds | Default | Meaning |", "|---|---|---|---|", *rows]) if rows else "It has no keys."
    note = f"\nKept from version 2, and not used: {', '.join(f'`{key}`' for key in unused)}.\n" if unused else ""
    return f"\n### {title}\n\n{text}\n{note}"


def _keys(schema: Schema, root: Schema, prefix: str) -> Iterator[tuple[str, Schema]]:
    """An entry of a list that is only referred to, as a job is, has a table of its own."""
    for name, written in schema.get("properties", {}).items():
        part = root.get("$defs", {}).get(written.get("$ref", "").rpartition("/")[2], {}) | written
        yield prefix + name, part | {"is_required": name in schema.get("required", ())}
        for step, inner in (("", part), ("[]", part.get("items")), (".NAME", part.get("additionalProperties"))):
            if isinstance(inner, dict):
                yield from _keys(inner, root, f"{prefix}{name}{step}.")


def _row(key: str, part: Schema) -> str:
    default = _code(part["default"]) if "default" in part else "required" if part["is_required"] else ""
    cells = (f"`{key}`", _holds(part), default, part["description"])
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _holds(part: Schema) -> str:
    if "enum" in part or "const" in part:
        return ", ".join(map(_code, part.get("enum") or [part["const"]]))
    if "enum" in part.get("items", {}):
        return f"list of {_holds(part['items'])}"
    kinds = part.get("type", "anything")
    return " or ".join(_TYPE_NAMES.get(kind, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds))


def _code(value: object) -> str:
    return f"`{json.dumps(value, ensure_ascii=False)}`"


if __name__ == "__main__":
    PAGE.write_text(page())
