"""Says whether a diff weakens a repo's checks. `docs/weakening.md` gives the policy and the design."""

from collections.abc import Callable, Iterator

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from .changed_tests import weakened_tests
from .opaque import removed_opaque_tests
from .settings import lowered_settings
from .snapshots import changed_expectations
from .source import test_detection
from .workflows import ci_changes

# Each reason has a file and a line.
RULES: tuple[Callable[[Diff], Iterator[Reason]], ...] = (
    weakened_tests,
    changed_expectations,
    removed_opaque_tests,
    lowered_settings,
    ci_changes,
    test_detection,
)


def weakenings(diff: Diff) -> tuple[Reason, ...]:
    """Every way in which the checks are weaker after the diff than before, in file order. Empty means none."""
    reasons = {reason for rule in RULES for reason in rule(diff)}
    return tuple(sorted(reasons, key=lambda reason: (reason.file, reason.line, reason.code, reason.text)))
