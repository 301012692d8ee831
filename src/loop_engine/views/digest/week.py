"""The seven days that a report covers. As in version 2, it is named for the week in which they end."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from loop_engine.errors import CannotStartError
from loop_engine.model.config import Job
from loop_engine.model.control import Control
from loop_engine.model.record import Record
from loop_engine.model.slots import slots_between, to_utc

WEEK = timedelta(days=7)


@dataclass(frozen=True)
class Week:
    name: str
    start: datetime
    end: datetime
    timezone: str

    @classmethod
    def until(cls, end: datetime, timezone: str) -> "Week":
        """By the clock on the wall, so that weeks still meet when it changes."""
        local = end.astimezone(zone := ZoneInfo(timezone))
        return cls(f"{local:%G-W%V}", to_utc(local.replace(tzinfo=None) - WEEK, zone), end, timezone)

    @property
    def before(self) -> "Week":
        return Week.until(self.start, self.timezone)

    def has(self, record: Record) -> bool:
        """A run counts when it ends, or one under way would be in no report. Version 2's ends cannot be trusted."""
        return self.start < record.ended <= self.end if record.engine else self.start <= record.started < self.end


def week_until(control: Control, end: datetime) -> Week:
    job = _digest_job(control)
    return Week.until(end, job.timezone if job else control.schedule.timezone_default)


def week_named(control: Control, name: str, now: datetime) -> Week:
    """Up to the digest's slot in that week, or else to its Monday."""
    found = re.fullmatch(r"(?:weekly-)?(?:(2\d{3})-?)?w?(\d\d?)(?:\.md)?", name.strip().lower())
    present = week_until(control, now)
    try:
        monday = date.fromisocalendar(int(found[1] or present.name[:4]), int(found[2]), 1) if found else None
    except ValueError:
        monday = None
    if monday is None:
        raise CannotStartError(f'"{name}" is not a week. Write it like {present.name}.')
    start, job = to_utc(datetime.combine(monday, time.min), ZoneInfo(present.timezone)), _digest_job(control)
    if start > now:
        raise CannotStartError(f"That week has not begun. This one is {present.name}.")
    return Week.until(next(iter(slots_between(job, start, start + WEEK) if job else ()), start), present.timezone)


def _digest_job(control: Control) -> Job | None:
    jobs = control.schedule.loops
    return next((job for job in jobs if job.traits.writes_digest or job.prompt == "prompts/weekly-summary.md"), None)
