"""Which secrets a workflow would hand to code on one of our branches."""

import json
import re
from dataclasses import replace

import yaml

from loop_engine.gate.workflows import Workflow, workflows_in

EVERY_SECRET = "every secret"
_NAMED = re.compile(r"\bsecrets(?:\.([\w-]+)|\[\s*'([\w-]+)'\s*\])", re.IGNORECASE)
_ALL = re.compile(r"""toJSON\(\s*secrets\s*\)|\bsecrets\[\s*[^'\s]|"secrets": "inherit\"""", re.IGNORECASE)


def exposed_secrets(workflow: bytes, branch: str) -> list[str]:
    if not any(_may_start(each, branch) for each in workflows_in({".github/workflows/any.yml": workflow})):
        return []
    text = json.dumps(yaml.load(workflow, yaml.BaseLoader))  # without the comments
    expressions = " ".join(re.findall(r"\$\{\{.*?\}\}", text))
    names = {(dotted or indexed).upper() for dotted, indexed in _NAMED.findall(expressions)} - {"GITHUB_TOKEN"}
    return [EVERY_SECRET] if _ALL.search(text) else sorted(names)


def _may_start(workflow: Workflow, branch: str) -> bool:
    """For some change on that branch, whatever its paths."""
    if workflow.triggers.keys() & {"pull_request", "pull_request_target"}:
        return True
    any_path = {
        event: {key: value for key, value in filters.items() if not key.startswith("paths")}
        for event, filters in workflow.triggers.items()
    }
    return replace(workflow, triggers=any_path).starts_for("", branch, ())
