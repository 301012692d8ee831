"""Items that no run would ever clear, since the job that raised them is gone."""

from collections.abc import Iterator

from loop_engine.model.control import Control
from loop_engine.model.needs import Key
from loop_engine.views.watchdog import NO_JOB_STARTS, STILL_STOPPED

_ENDING_IN_A_JOB = frozenset({Key.PAUSED, Key.STALL, Key.AGENT, Key.NEW_REPO, Key.JOB, "open-prs", "slot"})
_THE_WATCHDOGS = frozenset({"slot", "token", "grant", "minutes"})


def leftovers(control: Control) -> Iterator[str]:
    """For a plan, whose running also shows that jobs can start and are not stopped."""
    jobs = {job.name for job in control.schedule.loops}
    has_watchdog = any(job.is_watchdog and job.enabled for job in control.schedule.loops)
    for key in control.state.needs_you:
        kind, is_gone = key.partition(":")[0], key.rpartition(":")[2] not in jobs
        if (
            key in (STILL_STOPPED, NO_JOB_STARTS)
            or (kind in _ENDING_IN_A_JOB and is_gone)
            or (kind in _THE_WATCHDOGS and not has_watchdog)
        ):
            yield key
