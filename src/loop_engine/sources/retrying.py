"""When work that failed gets another try, without an agent being paid for it on every run."""

from datetime import timedelta

from loop_engine.model.state import Skipped

REST = timedelta(weeks=4)
_DECIDED = ("closed-by-owner", "skipped-by-owner", "needs-approval", "reverted")


def is_a_failure(entry: Skipped) -> bool:
    """As against a decision, which no time or commit undoes."""
    return entry.code not in _DECIDED
