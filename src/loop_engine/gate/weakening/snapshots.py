"""Expected values and cases that are kept in files of their own."""

import re
from collections import Counter
from collections.abc import Iterator

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from .paths import Role, role_of
from .source import SourceChange
from .syntax import decode
from .workflows import first_difference

_ENTRY_HEADING = re.compile(r"(?m)^(?:exports\[.*\] =|# name: .*|// .* Snapshot v.*|# serializer version.*|# ---)")
_INSTA_HEADER = re.compile(r"(?s)\A---\n.*?\n---\n")
_HOLDS_ANSWERS = re.compile(r"(?i)expect(?!ed.fail)|snapshot|want|output|\.(out|stdout|stderr)$")
_HOLDS_CASES = re.compile(r"(?i)(cases|vectors|examples|tests?|rows)\.(jsonl?|ya?ml|[ct]sv|txt|toml)$|\.feature$")


def changed_expectations(diff: Diff) -> Iterator[Reason]:
    source = SourceChange(diff)
    paths = [path for path in diff.paths if _is_snapshot(path) or _is_table(path)]
    kept = Counter(entry for path in paths for entry in _entries(path, diff.after.get(path, b"")))
    for path in paths:
        before, after = diff.before.get(path, b""), diff.after.get(path, b"")
        old = _entries(path, before)
        lost = Counter(old) - kept
        kept -= Counter(old)
        if not lost:
            continue
        line = first_difference(before, after)
        if len(_entries(path, after)) < len(old) and (_is_table(path) or not after or not source.exists):
            yield Reason("case-dropped", "Stored test cases or snapshots were removed.", path, line)
        elif not source.exists:
            yield Reason("expectation-changed", "A stored expected value changed, but no source did.", path, line)


def _is_snapshot(path: str) -> bool:
    return role_of(path) is Role.SNAPSHOT or (role_of(path) is Role.TEST_DATA and bool(_HOLDS_ANSWERS.search(path)))


def _is_table(path: str) -> bool:
    return role_of(path) is Role.TEST_DATA and bool(_HOLDS_CASES.search(path))


def _entries(path: str, content: bytes) -> list[str]:
    """The parts that are conserved one by one. Their titles and layout may change."""
    text = _INSTA_HEADER.sub("", decode(content))
    if _is_table(path):
        return re.findall(r"""[^\s,"'\[\]{}]+""", text)
    return [entry.strip() for entry in _ENTRY_HEADING.split(text) if entry.strip()]
