"""Which secrets a workflow would hand to code on one of our branches."""

import json
import re
from typing import Any

import yaml

EVERY_SECRET = "every secret"
_PULL_EVENTS = frozenset({"pull_request", "pull_request_target"})
_NAMED = re.compile(r"\bsecrets(?:\.([\w-]+)|\[\s*'([\w-]+)'\s*\])", re.IGNORECASE)
_ALL = re.compile(r"""toJSON\(\s*secrets\s*\)|\bsecrets\[\s*[^'\s]|"secrets": "inherit\"""", re.IGNORECASE)


def exposed_secrets(workflow: bytes, branch: str) -> list[str]:
    try:
        # This loader keeps `on` a string, where others make it True.
        parsed = yaml.load(workflow, yaml.BaseLoader)
    except yaml.YAMLError:
        return []  # GitHub does not run it either
    if not isinstance(parsed, dict) or not _starts_for(parsed.get("on") or {}, branch):
        return []
    text = json.dumps(parsed)  # without the comments
    expressions = " ".join(re.findall(r"\$\{\{.*?\}\}", text))
    names = {(dotted or indexed).upper() for dotted, indexed in _NAMED.findall(expressions)} - {"GITHUB_TOKEN"}
    return [EVERY_SECRET] if _ALL.search(text) else sorted(names)


def _starts_for(on: Any, branch: str) -> bool:
    events = on if isinstance(on, dict) else dict.fromkeys(map(str, _listed(on)))
    if events.keys() & _PULL_EVENTS:
        return True
    if "push" not in events:
        return False
    filters = events["push"] if isinstance(events["push"], dict) else {}
    if "branches" in filters:
        return _selects(filters["branches"], branch)
    if "branches-ignore" in filters:
        return not _selects(filters["branches-ignore"], branch)
    return not filters.keys() & {"tags", "tags-ignore"}


def _selects(patterns: Any, branch: str) -> bool:
    """The last pattern that matches decides. Only `**` crosses a slash."""
    selected = False
    for pattern in map(str, _listed(patterns)):
        expression = re.escape(pattern.removeprefix("!")).replace(r"\*\*", ".*").replace(r"\*", "[^/]*")
        if re.fullmatch(expression, branch):
            selected = not pattern.startswith("!")
    return selected


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
