"""A repo with no CI gets a first workflow, from our template and its own verify commands."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace

from loop_engine.checks.recipe import Recipe, recipe_for
from loop_engine.checks.tools import tools_for
from loop_engine.gate.workflows import workflows_in
from loop_engine.model.config import DEFAULT_RUNNER
from loop_engine.model.pins import PINS, UV_VERSION
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.upkeep.visit import SOURCE, Visit

_USUAL_PATH = ".github/workflows/ci.yml"
_GOAL = (
    "No workflow runs on pull requests here, so nothing can be merged as green. This one runs the repo's own checks."
)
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


def add(visit: Visit) -> None:
    target = visit.target
    repo, facts = target.repo, target.facts
    task = Task(fingerprint(repo.key, "first workflow"), SOURCE, repo, "Add a first CI workflow", _GOAL, facts.head)
    if repo.path or repo.checks.trust_verify or facts.rollup in ("passed", "failed", "pending"):
        return
    files = target.files()
    workflows = list(workflows_in(files))
    if any("pull_request" in each.triggers or each.starts_for(facts.branch, "loop/any", []) for each in workflows):
        return
    if facts.rollup is None and (checks := target.forge.checks(repo, None, facts.head, facts.head)) and checks.reported:
        return
    recipe = recipe_for(repo, files)
    text = _render(recipe, tools_for(repo, files), facts.branch)
    # Detected commands quote the repo's manifests, which must not reach an expression.
    if not recipe.verify or "${{" in text:
        visit.proposal.remarks.append(f"{repo.full_name}: it has no CI, and no verify command to make a workflow from")
        return
    path = ".github/workflows/loop-ci.yml" if _USUAL_PATH in files else _USUAL_PATH
    if path not in files and visit.wants(task := replace(task, is_template=True, writes={path: text.encode()})):
        visit.proposal.tasks.append(task)


def _render(recipe: Recipe, tools: Mapping[str, str], branch: str) -> str:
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
