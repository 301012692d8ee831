"""Our template for a repo's CI, which runs its own set-up and verify commands."""

import json
from collections.abc import Iterator, Mapping

from loop_engine.checks.recipe import Recipe
from loop_engine.model.config import DEFAULT_RUNNER
from loop_engine.model.pins import PINS, UV_VERSION

USUAL_PATH = ".github/workflows/ci.yml"
_TEMPLATE = """name: ci

on:
  pull_request:
  push:
    branches: [{branch}]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  verify:
    runs-on: {runner}
    timeout-minutes: 30
    env: {env}
    defaults:
      run:
        working-directory: {folder}
    steps:
{steps}
"""


def render(recipe: Recipe, tools: Mapping[str, str], branch: str) -> str:
    steps = "\n".join(f"      {line}" for step in _steps(recipe, tools) for line in step.splitlines())
    values = {"branch": branch, "env": {"CI": "true", **recipe.env}, "folder": recipe.folder}
    return _TEMPLATE.format(
        runner=DEFAULT_RUNNER, steps=steps, **{key: json.dumps(value) for key, value in values.items()}
    )


def _steps(recipe: Recipe, tools: Mapping[str, str]) -> Iterator[str]:
    commands = (*recipe.setup, *recipe.verify)
    yield f"- uses: {PINS['actions/checkout']}\n  with:\n    fetch-depth: 0\n    persist-credentials: false"
    for tool in (tool for tool in ("python", "node") if tool in tools):
        yield f"- uses: {PINS[f'actions/setup-{tool}']}\n  with:\n    {tool}-version: {json.dumps(tools[tool])}"
    if any(command.startswith("uv ") for command in commands):
        yield f'- uses: {PINS["astral-sh/setup-uv"]}\n  with:\n    version: "{UV_VERSION}"'
    if "poetry" in tools:
        yield "- run: pipx install poetry"
    if {"pnpm", "yarn"} & tools.keys():
        yield "- run: corepack enable"
    for folder in recipe.bins:
        yield f"""- run: {json.dumps(f'echo "$GITHUB_WORKSPACE/{folder}" >> "$GITHUB_PATH"')}"""
    yield from (f"- run: {json.dumps(command)}" for command in commands)
