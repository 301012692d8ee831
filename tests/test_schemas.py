"""The schemas are the single definition of the files that an owner writes, and the manual is made from them."""

import dataclasses
import json
import typing

import pytest

from loop_engine.model import config
from loop_engine.store.schema import load_schema

MODELS = {"schedule": config.Schedule, "registry": config.Registry, "settings": config.Settings}
# Read before the typed model is made, or by an editor.
READ_ELSEWHERE = {"$schema", "version", "updated_at", "with"}


def model_within(annotation):
    if dataclasses.is_dataclass(annotation):
        return annotation
    return next(filter(None, map(model_within, typing.get_args(annotation))), None)


def keys_of(kind):
    """Each key's name, its schema, and the model that should hold it."""
    root = load_schema(kind)

    def walk(schema, model):
        if schema.get("$ref", "").startswith("#"):
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
        types = typing.get_type_hints(model) if model else {}
        for name, part in schema.get("properties", {}).items():
            yield name, part, model
            yield from walk(part, model_within(types.get(name)))
        for part in filter(None, map(schema.get, ("items", "additionalProperties"))):
            yield from walk(part, model)

    return list(walk(root, MODELS[kind]))


@pytest.mark.parametrize("kind", MODELS)
def test_every_key_is_described(kind):
    assert [name for name, schema, _ in keys_of(kind) if not schema.get("description")] == []


@pytest.mark.parametrize("kind", MODELS)
def test_every_key_reaches_the_model_or_says_that_it_does_not(kind):
    dropped = [
        name
        for name, schema, model in keys_of(kind)
        if model and name not in {*typing.get_type_hints(model), *READ_ELSEWHERE}
        if not schema["description"].startswith("Version 2 only") and "const" not in schema
    ]
    assert dropped == []


@pytest.mark.parametrize("kind", MODELS)
def test_a_default_of_the_model_is_the_one_in_the_schema(kind):
    for name, schema, model in keys_of(kind):
        used = getattr(model, name, None)
        if used is not None and used != "" and not isinstance(used, tuple) and not dataclasses.is_dataclass(used):
            stated = schema.get("default") if name != "timezone" else "UTC"  # from timezone_default
            assert (name, stated) == (name, json.loads(json.dumps(used, default=str)))
        elif model and "default" in schema:
            assert "const" in schema, name
