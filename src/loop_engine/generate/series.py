"""A job's slots as series of events, in local time, that give each slot exactly once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from dateutil.parser import parse

from loop_engine.generate.patterns import Pattern, compact_patterns, portable_patterns
from loop_engine.generate.rules import join
from loop_engine.generate.zones import clock_changes, pinned_zone
from loop_engine.model.config import Calendar, Job
from loop_engine.model.cron import Cron
from loop_engine.model.recurrence import calendar_times, picks_among_times, rule_parts, rule_text
from loop_engine.model.slots import DAY, MINUTE, SECOND, to_utc

HORIZON_YEARS = 10


@dataclass(frozen=True)
class Series:
    key: str  # unique in its job
    start: datetime
    rule: str | None = None
    until: datetime | None = None  # in UTC
    exceptions: tuple[datetime, ...] = ()


@dataclass(frozen=True)
class _Window:
    """The days from a job's first to the horizon."""

    days: list[date]
    zone: ZoneInfo
    skipped: dict[datetime, datetime]  # each minute that the clocks skip, and the next valid one

    def moved(self, is_scheduled: Callable[[datetime], bool]) -> list[Series]:
        """Single events where skipped slots land. RDATE would do, but apps disagree on it."""
        landings = {landing for wall, landing in self.skipped.items() if is_scheduled(wall)}
        return [_single(wall) for wall in sorted(landings) if not is_scheduled(wall)]


def job_series(job: Job, calendar_start: date, most: int) -> list[Series]:
    """A cron that would need more than `most` series gets fewer, which not every app can read."""
    first, end = max(calendar_start, job.paused_until or date.min), date(calendar_start.year + HORIZON_YEARS + 1, 1, 1)
    if first >= end:
        return []
    skipped = {
        change.wall + n * MINUTE: change.new_wall
        for change in clock_changes(job.timezone, calendar_start.year)
        if first <= change.new_wall.date() < end
        for n in range((change.after - change.before) // MINUTE)
    }
    window = _Window([first + n * DAY for n in range((end - first).days)], pinned_zone(job.timezone), skipped)
    return _from_rule(job.calendar, window) if job.calendar else _from_cron(Cron.parse(job.schedule), window, most)


def _single(wall: datetime) -> Series:
    return Series(f"{wall:%Y%m%dT%H%M%S}", wall)


def _from_cron(cron: Cron, window: _Window, most: int) -> list[Series]:
    times = [time(hour, minute) for hour in cron.hours for minute in cron.minutes]
    patterns = [pattern for pattern in portable_patterns(cron, window.days) if pattern.days]
    groups: Iterable[list[time]] = ([at] for at in times)
    if len(patterns) * len(times) > most:
        patterns, groups = compact_patterns(cron, window.days), _by_hour(times, window)
    found = [series for group in groups for pattern in patterns for series in _repeat(pattern, group, window)]
    return found + window.moved(lambda wall: wall.time() in times and cron.fires_on(wall.date()))


def _by_hour(times: list[time], window: _Window) -> Iterable[list[time]]:
    """To a reader, a skipped 02:30 is the same instant as 03:30. In one series, an EXDATE would remove both."""
    ever_skipped = {wall.time() for wall in window.skipped}
    groups = defaultdict(list)
    for at in times:
        groups[at.hour, at in ever_skipped].append(at)
    return groups.values()


def _repeat(pattern: Pattern, times: list[time], window: _Window) -> Iterator[Series]:
    """The pattern's days at these times of one hour, unless none is left."""
    skipped = {wall for wall in window.skipped if wall.time() in times and wall.date() in pattern.days}
    covered = pattern.covered.intersection(pattern.days) if pattern.covered else ()
    left_out = skipped | {datetime.combine(day, at) for day in covered for at in times}
    walls = (datetime.combine(day, at) for day in pattern.days for at in times)
    if start := next((wall for wall in walls if wall not in left_out), None):
        yield Series(
            key=f"{times[0]:%H%M}-{pattern.key}",
            start=start,
            rule=pattern.rule + (f";BYMINUTE={join(at.minute for at in times)}" if len(times) > 1 else ""),
            until=_until(datetime.combine(pattern.days[-1], time(23, 59, 59)), window) if pattern.ends else None,
            exceptions=tuple(sorted(wall for wall in left_out if wall > start)),
        )


def _until(wall: datetime, window: _Window) -> datetime:
    """Beside a DTSTART with a zone, UNTIL must be in UTC."""
    landing = window.skipped.get(wall.replace(second=0))
    return to_utc(landing, window.zone) - SECOND if landing else wall.replace(tzinfo=window.zone).astimezone(UTC)


def _from_rule(calendar: Calendar, window: _Window) -> list[Series]:
    walls = calendar_times(calendar, window.days[0] - DAY, window.days[-1])
    moved = window.moved(set(walls).__contains__)
    by_time = defaultdict(list)
    for wall in walls:
        if wall.date() >= window.days[0]:
            by_time[wall.time()].append(wall.date())
    parts = rule_parts(calendar)
    if picks_among_times(parts):
        return [_single(w) for w in walls if w.date() >= window.days[0] and w not in window.skipped] + moved
    rule = rule_text(parts, "BYHOUR", "BYMINUTE", "BYSECOND", "COUNT", "UNTIL")
    last = _last_wall(calendar, parts, window)
    return [
        Series(f"{at:%H%M%S}", series.start, rule, last and _until(last, window), series.exceptions)
        for at, days in sorted(by_time.items())
        for series in _repeat(Pattern("", rule, days), [at], window)
    ] + moved


def _last_wall(calendar: Calendar, parts: dict[str, str], window: _Window) -> datetime | None:
    """Where the rule ends. COUNT is not passed on, since a series may start later than the rule does."""
    if "COUNT" in parts:
        walls = calendar_times(calendar, date.min, window.days[-1])
        return walls[-1] if len(walls) == int(parts["COUNT"]) else None  # one beyond the horizon is not looked for
    last = parse(parts["UNTIL"], ignoretz=True) if "UNTIL" in parts else None
    return last if last and last.year < date.max.year else None
