"""What kind of obstacle each of the gate's reasons is. Any other code holds a change and is news to the owner."""

from loop_engine.gate.policy import NO_MERGE_RIGHT
from loop_engine.model.reason import Reason

# A person has taken the change over, and the engine leaves it alone.
TAKEN_OVER = frozenset({"foreign-commit", "other-base", "draft", "hold-label", "changes-requested"})
# Minutes will clear these, so publish may wait for them.
UNDER_WAY = frozenset({"behind", "check-pending", "check-missing", "no-checks", "not-mergeable-yet", "lease-taken"})
# These can rightly last for days, and raise no alarm.
PATIENT = frozenset({"cooling-off", "review-required"})
CI_IS_SILENT = frozenset({"no-checks", "check-missing"})
NO_NEWS = (
    TAKEN_OVER | UNDER_WAY | PATIENT | {NO_MERGE_RIGHT, "checks-unreadable", "checks-unseen", "in-queue", "base-red"}
)


def only_lacks_right(reasons: tuple[Reason, ...]) -> bool:
    """Such a change is as the job meant it to be: open, for the owner to merge. Its CI may still be to come."""
    return {reason.code for reason in reasons} - UNDER_WAY == {NO_MERGE_RIGHT}
