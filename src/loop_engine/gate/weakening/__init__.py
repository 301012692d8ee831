"""Says whether a diff weakens a repo's checks. `docs/weakening.md` gives the policy and the design."""

import re
from collections.abc import Iterator, Mapping

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from .conservation import lost_checks
from .files import holds_tests, is_regular
from .opaque import removed_opaque_tests
from .settings import lowered_settings
from .snapshots import changed_expectations
from .source import SourceChange, test_detection
from .suite import read_suite, support_files
from .suite.runner import Runner
from .switches import new_switches
from .workflows import ci_changes, only_bumps_actions

__all__ = ["only_bumps_actions", "weakenings"]


def weakenings(diff: Diff) -> tuple[Reason, ...]:
    """Every way in which the checks are weaker after the diff than before, in file order. Empty means none."""
    source = SourceChange(diff)
    reasons = {
        *_weakened_tests(diff, source),
        *changed_expectations(diff, source),
        *removed_opaque_tests(diff),
        *lowered_settings(diff),
        *ci_changes(diff),
        *test_detection(diff),
    }
    return tuple(sorted(reasons, key=lambda reason: (reason.file, reason.line, reason.code, reason.text)))


def _weakened_tests(diff: Diff, source: SourceChange) -> Iterator[Reason]:
    old = _tests_among({change.path: change.old_mode for change in diff.changes}, diff.before)
    new = _tests_among({change.path: change.new_mode for change in diff.changes}, diff.after)
    support = support_files([*old.items(), *new.items()], set(diff.paths), diff.after) if old else {}
    runner = Runner(diff)
    before, after = read_suite(old, support, runner), read_suite(new, support, runner)
    unmended = {path: line for path, line in before.unreadable.items() if not _is_mended(old[path], new.get(path, b""))}
    for path, line in (unmended | after.unreadable).items():
        yield Reason("unreadable", "This test file cannot be parsed, so what it checks is unknown.", path, line)
    comparable = [check for check in before.checks if check.test.path not in after.unreadable]
    yield from lost_checks(comparable, after.checks, source)
    yield from new_switches(before, after, diff)


def _is_mended(broken: bytes, repaired: bytes) -> bool:
    """Only part of a broken file can be compared, so its repair must at least look as full of checks."""
    was, now = (len(re.findall(rb"(?i)assert|expect|must|\.(?:error|fatal)", text)) for text in (broken, repaired))
    return bool(repaired) and now >= was


def _tests_among(modes: Mapping[str, str | None], files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: files[path] for path, mode in modes.items() if is_regular(mode) and holds_tests(path, files)}
