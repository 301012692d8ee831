"""Tests that cannot be looked into: other languages, links and submodules. They may move, but not vanish."""

import re
from collections.abc import Iterator

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from .files import is_regular
from .paths import Role, in_test_folder, role_of

_OTHER_TESTS = re.compile(
    r"(\.(bats|t)|((^|/)test[_-][^/]*|[._-](test|spec)|Tests?|Spec)"
    r"\.(c|cc|cpp|cs|kt|scala|groovy|swift|php|exs|dart|lua|sh))$"
)


def removed_opaque_tests(diff: Diff) -> Iterator[Reason]:
    added = {
        diff.after[change.path] for change in diff.changes if change.old_mode is None and is_regular(change.new_mode)
    }
    for change in diff.changes:
        path = change.path
        if change.old_mode is None or change.new_mode == change.old_mode or is_regular(change.new_mode):
            continue
        is_link_to_tests = not is_regular(change.old_mode) and (
            in_test_folder(f"{path}/") or role_of(path) is Role.TEST
        )
        if is_link_to_tests or (_OTHER_TESTS.search(path) and diff.before[path] not in added):
            yield Reason("test-removed", "Tests that cannot be read here were removed.", path, 1)
