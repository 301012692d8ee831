"""Reads the changed tests on both sides of a diff, and says what is lost between them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from .conservation import lost_checks
from .files import holds_tests, is_regular
from .paths import Role, file_name, is_collected, role_of
from .source import SourceChange
from .suite import defined_in, read_suite, support_files
from .suite.runner import Runner
from .switches import new_switches
from .syntax import decode


def weakened_tests(diff: Diff) -> Iterator[Reason]:
    old = _tests_among({change.path: change.old_mode for change in diff.changes}, diff.before)
    new = _tests_among({change.path: change.new_mode for change in diff.changes}, diff.after)
    support = support_files([*old.items(), *new.items()], set(diff.paths), diff.after) if old else {}
    runner = Runner(diff)
    before = read_suite(old, support, runner)
    after = read_suite(new, support, runner, before)
    unmended = {path: line for path, line in before.unreadable.items() if not _is_mended(old[path], new.get(path, b""))}
    for path, line in (unmended | after.unreadable).items():
        yield Reason("unreadable", "This test file cannot be parsed, so what it checks is unknown.", path, line)
    comparable = [check for check in before.checks if check.test.path not in after.unreadable]
    yield from lost_checks(comparable, after.checks, SourceChange(diff))
    yield from new_switches(before, after, diff)


def regrouped(gone: Iterable[str], diff: Diff) -> set[str]:
    """The deleted test code that was split, joined or rewritten into other files, unless `weakened_tests` objects."""
    written = [path for path in diff.paths if path in diff.after and role_of(path) is Role.TEST]
    defined = {word for path in written for word in defined_in(decode(diff.after[path]))}

    def lives_on(path: str) -> bool:
        own = defined_in(decode(diff.before[path]))
        return len(own & defined) > len(own - defined) or has_twin(path) or (is_collected(path) and shows_a_test(path))

    def has_twin(path: str) -> bool:
        """Its tests went to a folder that already had the same file."""
        places = {str(PurePosixPath(each).with_name(file_name(path))) for each in written}
        return any(diff.after.get(place) == diff.before[path] for place in places)

    def shows_a_test(path: str) -> bool:
        """Those that a library makes, such as doctests, are not seen, so nothing would object to their loss."""
        return any(not check.test.is_helper for check in read_suite({path: diff.before[path]}, {}, Runner(diff)).checks)

    return {path for path in gone if written and role_of(path) is Role.TEST and lives_on(path)}


def _is_mended(broken: bytes, repaired: bytes) -> bool:
    """Only part of a broken file can be compared, so its repair must at least look as full of checks."""
    was, now = (len(re.findall(rb"(?i)assert|expect|must|\.(?:error|fatal)", text)) for text in (broken, repaired))
    return bool(repaired) and now >= was


def _tests_among(modes: Mapping[str, str | None], files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: files[path] for path, mode in modes.items() if is_regular(mode) and holds_tests(path, files)}
