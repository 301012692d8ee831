"""GitHub's published REST schema: checks requests and responses, and completes the latter."""

import functools
import hashlib
import json
import os
from pathlib import Path

from jsonschema import Draft4Validator
from jsonschema.exceptions import best_match

from rig.tools import TOOLS, require_package

PROSE = {"description", "example", "examples", "title"}
BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


@functools.cache
def load(wanted):
    """The (method, path) operations wanted. The whole schema is 13 MB, so they are kept on disk."""
    package = require_package("@octokit/openapi")
    inputs = repr(wanted).encode() + (package / "package.json").read_bytes() + Path(__file__).read_bytes()
    cache = TOOLS / "cache" / f"openapi-{hashlib.sha256(inputs).hexdigest()[:16]}.json"
    if not cache.exists():
        cache.parent.mkdir(exist_ok=True)
        draft = cache.with_suffix(f".{os.getpid()}")
        draft.write_text(
            json.dumps(_extract(json.loads((package / "generated/api.github.com.json").read_bytes()), wanted))
        )
        draft.replace(cache)
    operations, parts = json.loads(cache.read_bytes())
    _link([operations, parts], parts)
    return {key: Operation(operation) for key, operation in zip(wanted, operations, strict=True)}


def _extract(spec, wanted):
    parts = {}

    def copy(node, names=False):
        if isinstance(node, list):
            return [copy(each) for each in node]
        if not isinstance(node, dict):
            return node
        if (ref := node.get("$ref")) and ref not in parts:
            parts[ref] = None
            parts[ref] = copy(functools.reduce(dict.get, ref.split("/")[1:], spec))
        out = {k: copy(v, k == "properties" and not names) for k, v in node.items() if names or k not in PROSE}
        # JSON Schema has no `nullable`.
        return {"anyOf": [out, {"type": "null"}], "nullable": True} if not names and out.pop("nullable", False) else out

    return [copy(spec["paths"][path][method.lower()]) for method, path in wanted], parts


def _link(node, parts):
    """Put each part in place of its references, so that nothing else has to follow them."""
    for key, child in enumerate(node) if isinstance(node, list) else node.items():
        if isinstance(child, dict) and "$ref" in child:
            node[key] = parts[child["$ref"]]
        elif isinstance(child, dict | list):
            _link(child, parts)


def _json_schema(holder):
    return holder.get("content", {}).get("application/json", {}).get("schema")


def _errors(schema, value):
    errors = (best_match([error]) for error in Draft4Validator(schema).iter_errors(value))
    return [f"{error.json_path}: {error.message[-300:]}" for error in errors]


def _branches(schema):
    return [
        schema,
        *(b for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ()) for b in _branches(each)),
    ]


def _unknown_keys(schemas, value, where="$"):
    branches = [branch for schema in schemas for branch in _branches(schema)]
    if isinstance(value, list):
        for item in value:
            yield from _unknown_keys([each["items"] for each in branches if "items" in each], item, f"{where}[]")
    elif isinstance(value, dict) and (known := [each["properties"] for each in branches if "properties" in each]):
        for key, item in value.items():
            if not (matches := [each[key] for each in known if key in each]):
                yield f"{where}: unknown key {key!r}"
            yield from _unknown_keys(matches, item, f"{where}.{key}")


def _fit(schema, value):
    """Drop the keys that the schema lacks and add blanks for those it requires: one shape serves many endpoints."""
    if value is None:
        return None
    if schema.get("nullable"):
        return _fit(schema["anyOf"][0], value)
    if "allOf" in schema and isinstance(value, dict):
        return {key: item for part in reversed(schema["allOf"]) for key, item in _fit(part, value).items()}
    if "properties" in schema and isinstance(value, dict):
        known = schema["properties"]
        blanks = {key: _blank(known.get(key, {})) for key in schema.get("required", ()) if key not in value}
        kept = {key: item for key, item in value.items() if key in known or schema.get("additionalProperties")}
        return blanks | {key: _fit(known.get(key, {}), item) for key, item in kept.items()}
    if options := schema.get("oneOf") or schema.get("anyOf"):
        fitting = [fit for option in options if not _errors(option, fit := _fit(option, value))]
        return max(
            fitting, key=lambda fit: sum(key in fit for key in value) if isinstance(fit, dict) else 0, default=value
        )
    if "items" in schema and isinstance(value, list):
        return [_fit(schema["items"], item) for item in value]
    return value


def _blank(schema):
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    if schema.get("format") == "date-time":
        return "2026-01-01T00:00:00Z"
    if options := schema.get("oneOf") or schema.get("anyOf"):
        return _blank(options[0])
    return _fit(schema, BLANKS[schema.get("type", "object")])


class Operation:
    def __init__(self, operation):
        self._query = {
            each["name"]: each["schema"] for each in operation.get("parameters", ()) if each["in"] == "query"
        }
        self._request = operation.get("requestBody", {})
        self._responses = {int(status): _json_schema(each) for status, each in operation["responses"].items()}

    def request_problems(self, query, body):
        problems = []
        for name, text in query.items():
            if (schema := self._query.get(name)) is None:
                problems.append(f"unknown query parameter {name!r}")
            elif schema.get("type") in ("string", "integer"):
                problems += _errors(schema, int(text) if schema["type"] == "integer" and text.isdigit() else text)
        if body is None:
            return problems + ["a body is required"] * self._request.get("required", False)
        schema = _json_schema(self._request) or {"properties": {}}
        return [*problems, *_errors(schema, body), *_unknown_keys([schema], body)]

    def complete(self, status, body):
        schema = self._responses.get(status)
        return _fit(schema, body) if schema and status < 300 else body

    def response_problems(self, status, body):
        if status not in self._responses:
            # The schema leaves out many errors that GitHub does send.
            return [f"undocumented status {status}"] if status < 300 else []
        return _errors(self._responses[status], body) if self._responses[status] else []
