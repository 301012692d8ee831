"""Which of a repo's workflows GitHub starts for a PR."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

_FILE = re.compile(r"\.github/workflows/([^/]+\.ya?ml)")
_NEW_HEAD = frozenset({"opened", "synchronize"})
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


@dataclass(frozen=True)
class Workflow:
    file: str
    triggers: Mapping[str, Mapping[str, Any]]
    jobs: tuple[str, ...]

    def starts_for(self, base: str, branch: str, paths: Sequence[str]) -> bool:
        on_pull, on_push = self.triggers.get("pull_request"), self.triggers.get("push")
        if (
            on_pull is not None
            and _NEW_HEAD.issubset(_listed(on_pull.get("types", [*_NEW_HEAD])))
            and _lets_through(on_pull, "branches", [base])
            and _lets_through(on_pull, "paths", paths)
        ):
            return True
        # A push's paths are those of that one push, which a PR's diff does not tell.
        if on_push is None or {"paths", "paths-ignore"} & on_push.keys():
            return False
        only_tags = {"tags", "tags-ignore"} & on_push.keys() and not {"branches", "branches-ignore"} & on_push.keys()
        return not only_tags and _lets_through(on_push, "branches", [branch])

    @property
    def can_be_dispatched(self) -> bool:
        inputs = _table(self.triggers.get("workflow_dispatch", {}).get("inputs")).values()
        needs_input = any(_table(each).get("required") == "true" and "default" not in each for each in inputs)
        return "workflow_dispatch" in self.triggers and not needs_input


def workflows_in(files: Mapping[str, bytes]) -> Iterator[Workflow]:
    """One that cannot be parsed is left out: GitHub reports it as a failed run."""
    for path in files:
        if found := _FILE.fullmatch(path):
            try:
                # Every value stays a string, `on` included.
                parsed = _table(yaml.load(files[path], yaml.BaseLoader))
            except (yaml.YAMLError, RecursionError):
                continue
            on = parsed.get("on", [])
            triggers = {
                str(name): _table(_table(on).get(name)) for name in (on if isinstance(on, dict) else _listed(on))
            }
            jobs = (str(_table(job).get("name", name)) for name, job in _table(parsed.get("jobs")).items())
            yield Workflow(found[1], triggers, tuple(jobs))


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _listed(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def _lets_through(trigger: Mapping[str, Any], kind: str, names: Sequence[str]) -> bool:
    if kind in trigger:
        return any(_matches(name, _listed(trigger[kind])) for name in names)
    return not all(_matches(name, _listed(trigger.get(f"{kind}-ignore"))) for name in names)


def _matches(name: str, patterns: list[str]) -> bool:
    """GitHub's own kind of glob. The last pattern that matches decides."""
    for pattern in reversed(patterns):
        parts = re.findall(r"\*\*/|\*\*|\[[\w-]+\]|.", pattern.removeprefix("!"))
        regex = "".join(_WILDCARDS.get(part) or (part if len(part) > 2 else re.escape(part)) for part in parts)
        try:
            if re.fullmatch(regex, name, re.DOTALL):
                return not pattern.startswith("!")
        except re.error:
            continue
    return False
