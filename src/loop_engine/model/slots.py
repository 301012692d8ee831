"""When a job should run. A slot is one scheduled moment, in UTC."""

from collections.abc import Iterable
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from loop_engine.model.config import Job
from loop_engine.model.cron import Cron
from loop_engine.model.recurrence import calendar_times
from loop_engine.model.state import JobState

DAY, MINUTE, SECOND = timedelta(days=1), timedelta(minutes=1), timedelta(seconds=1)
_SEARCH_SPANS = (DAY, 8 * DAY, 64 * DAY, 3000 * DAY)  # the last reaches any 29 February


def to_utc(wall: datetime, zone: ZoneInfo) -> datetime:
    """A time that the clocks skip becomes the next valid minute. One that they repeat is its first pass."""
    while (moment := wall.replace(tzinfo=zone).astimezone(UTC)).astimezone(zone).replace(tzinfo=None) != wall:
        wall += MINUTE
    return moment


def has_slots(job: Job) -> bool:
    return job.enabled and job.is_timed and not job.is_dispatcher


def resumes_at(job: Job) -> datetime | None:
    return to_utc(datetime.combine(job.paused_until, time.min), ZoneInfo(job.timezone)) if job.paused_until else None


def slots_between(job: Job, start: datetime, end: datetime) -> list[datetime]:
    """From `start` up to, but not including, `end`."""
    if not has_slots(job):
        return []
    start = max(start, resumes_at(job) or start)
    first, last = (start - DAY).date(), (end + DAY).date()
    walls: Iterable[datetime] = (
        calendar_times(job.calendar, first, last) if job.calendar else Cron.parse(job.schedule).wall_times(first, last)
    )
    zone = ZoneInfo(job.timezone)
    return sorted({slot for wall in walls if start <= (slot := to_utc(wall, zone)) < end})


def latest_slot(job: Job, now: datetime) -> datetime | None:
    found = (slots_between(job, now - span, now + SECOND) for span in _SEARCH_SPANS)
    return next((slots[-1] for slots in found if slots), None)


def next_slot(job: Job, now: datetime) -> datetime | None:
    found = (slots_between(job, now + SECOND, now + span) for span in _SEARCH_SPANS)
    return next((slots[0] for slots in found if slots), None)


def nearest_slot(job: Job, moment: datetime) -> datetime | None:
    neighbours = filter(None, (latest_slot(job, moment), next_slot(job, moment)))
    return min(neighbours, key=lambda slot: abs(slot - moment), default=None)


def why_paused(job: Job, entry: JobState, now: datetime) -> str | None:
    if not job.enabled:
        return 'it has "enabled": false in schedule.json'
    if (resumes := resumes_at(job)) and now < resumes:
        return f'it has "paused_until": "{job.paused_until}" in schedule.json'
    if entry.is_paused:
        return f'it has "status": "{entry.status}" in state.json'
    return None


def owed_slot(job: Job, entry: JobState, now: datetime) -> datetime | None:
    """The latest slot, however late it is by now, unless a run has claimed it. Earlier ones are missed for good."""
    slot = latest_slot(job, now)
    if slot is None or why_paused(job, entry, now):
        return None
    # Version 2's dispatcher started a job up to 20 minutes before its time.
    is_old = entry.last_record is None and entry.claim is None and entry.last_slot is None
    if is_old and entry.last_run and slot - 20 * MINUTE <= entry.last_run < slot:
        return None
    if entry.last_slot:
        return slot if slot > entry.last_slot or slot == entry.retry_slot else None
    if entry.last_run and slot > entry.last_run:
        return slot
    # Version 2 kept no slots, only last_run. Our own manual runs use up none.
    ran_in_version_2 = entry.last_run is not None and entry.last_record is None
    return slot if now - slot < DAY and not ran_in_version_2 else None


def is_to_go_on(job: Job, entry: JobState, now: datetime) -> bool:
    """Whether a job that continues owes a run. Such a run has no slot."""
    return job.continues and entry.next_run is not None and entry.next_run <= now and not why_paused(job, entry, now)
