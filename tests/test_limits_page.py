"""docs/limits.md states the limits that the code has."""

import json
import re
from importlib.resources import files
from pathlib import Path

from loop_engine.agents.events import MOST_BRACKETS
from loop_engine.attempt.answers import LONGEST_OBJECT
from loop_engine.attempt.judge import LONGEST_DIFF
from loop_engine.checks.bench import KEPT_OUTPUT_CHARACTERS
from loop_engine.checks.checkout import MAX_PATCH_BYTES, MOST_CHANGED_FILES
from loop_engine.forge.github.runs import KEPT_LOG_BYTES
from loop_engine.gate.allowance import MOST_TASKS
from loop_engine.model import checklist
from loop_engine.run.handoff import MAX_RESULT_BYTES
from loop_engine.sandbox.process import KEPT_OUTPUT_BYTES, MOST_OUTPUT_BYTES
from loop_engine.sources.goal import LONGEST_GOAL
from loop_engine.store import document


def bound(schema, key, keyword):
    """Of the properties of that name. They must agree."""
    found = set()

    def note(value):
        if isinstance(value.get(key), dict) and keyword in value[key]:
            found.add(value[key][keyword])
        return value

    json.loads(files("loop_engine").joinpath(f"schemas/{schema}.schema.json").read_text(), object_hook=note)
    [only] = found
    return only


def figures(cell):
    return [int(number.replace(",", "")) * (2**20 if mb else 1) for number, mb in re.findall(r"(\d[\d,]*)( MB)?", cell)]


def test_every_row_has_the_codes_figures():
    rows = re.findall(r"(?m)^\| (.+?) \| (.+?) \|", (Path(__file__).parents[1] / "docs/limits.md").read_text())
    assert {what: figures(limit) for what, limit in rows if what != "What"} == {
        "a control file": [document.MAX_BYTES, document.MAX_DEPTH, document.MAX_VALUES],
        "jobs": [bound("schedule", "loops", "maxItems")],
        "repos": [bound("registry", "repos", "maxItems")],
        "a list of globs": [bound("registry", "allow_paths", "maxItems")],
        "a job's `limits.tasks`": [bound("schedule", "tasks", "maximum")],
        "a job's `limits.attempts`": [bound("schedule", "attempts", "maximum")],
        "a backlog": [checklist.MAX_BYTES, checklist.MAX_ITEMS],
        "a mission's goal": [LONGEST_GOAL],
        "tasks, where `limits.tasks` is not set": [MOST_TASKS],
        "what one agent or command prints": [MOST_OUTPUT_BYTES],
        "what is read of each output stream": [KEPT_OUTPUT_BYTES],
        "a CLI's JSON events": [MOST_BRACKETS],
        "what is kept of a failed command, for each stream": [KEPT_OUTPUT_CHARACTERS],
        "a CI log": [KEPT_LOG_BYTES],
        "a patch": [MAX_PATCH_BYTES, MOST_CHANGED_FILES],
        "the diff that a judge is shown": [LONGEST_DIFF],
        "the JSON object that ends an answer": [LONGEST_OBJECT],
        "a task's result file": [MAX_RESULT_BYTES],
    }
