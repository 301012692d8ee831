"""Whether the watchdog itself is running."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from loop_engine.model.config import Job
from loop_engine.model.control import Control
from loop_engine.model.slots import has_slots, slots_between, why_paused
from loop_engine.model.state import Need
from loop_engine.model.times import iso

KEY, CODE = "watchdog", "watchdog-overdue"
STILL_STOPPED, NO_JOB_STARTS = "still-stopped", "no-job-starts"
LONG_GAP = 6  # cron drops and delays enough fires that a gap of fewer slots is no news
_CRON_GETS = timedelta(minutes=30)


@dataclass(frozen=True)
class Gap:
    watchdog: Job
    since: datetime
    slots: int

    def need(self, fix: str) -> Need:
        return Need(KEY, CODE, f"The watchdog has not run since {iso(self.since)}, so missed runs go unnoticed. {fix}.")


def gap(control: Control, now: datetime, due_since: datetime | None = None) -> Gap | None:
    """None if no watchdog is expected to run. `due_since` is for one that never has."""
    watchdog = next((job for job in control.schedule.loops if job.is_watchdog and has_slots(job)), None)
    entry = control.state.job(watchdog.name if watchdog else "")
    if watchdog is None or (last := entry.last_run or due_since) is None or why_paused(watchdog, entry, now):
        return None
    is_running = entry.claim and entry.claim.expires > now
    missed = [] if is_running else slots_between(watchdog, max(last, now - timedelta(days=60)), now - _CRON_GETS)
    return Gap(watchdog, last, len(missed))
