"""The cron lines that GitHub is given. Extra firings are harmless, since the engine decides what is due."""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise

from loop_engine.generate.rules import WEEKDAYS, join
from loop_engine.model.config import Calendar, Job
from loop_engine.model.cron import Cron
from loop_engine.model.recurrence import rule_parts
from loop_engine.model.slots import has_slots

_SHORTEST_INTERVAL = 5
_DAY_PARTS = {"BYDAY", "BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYEASTER"}


def github_cron(job: Job) -> tuple[str, ...]:
    """In the job's zone. A job without slots has none."""
    if not has_slots(job):
        return ()
    text = _covering(job.calendar) if job.calendar else job.schedule
    if not _ever_fires(text):
        return ()
    cron = Cron.parse(text)
    minute, hour, day, month, weekday = re.sub(r"\s*,\s*", ",", text.upper()).split()
    minute = _thinned(cron) if _is_too_dense(cron) else _spelling(minute, cron.minutes, 59)
    time = f"{minute} {_spelling(hour, cron.hours, 23)}"
    day, month = _spelling(day, cron.days, 31), _spelling(month, cron.months, 12)
    # Our weekdays run to 7, so "1/2" reaches Sunday. GitHub's stop at 6.
    if cron.weekdays and ("7" in weekday or (0 in cron.weekdays and re.search(r"(^|,)\w+/", weekday))):
        weekday = join(cron.weekdays)
    weekday = _spelling(weekday, cron.weekdays, 6)
    if cron.days and cron.weekdays and re.search(r"[*/]", day + weekday):
        # Some crons AND the day fields when one has a step, and GitHub does not say what it does.
        return tuple(filter(_ever_fires, (f"{time} {day} {month} *", f"{time} * {month} {weekday}")))
    return (f"{time} {day} {month} {weekday}",)


def _ever_fires(text: str) -> bool:
    """A line made from a valid job can be invalid in one way: by naming only dates such as 30 February."""
    try:
        Cron.parse(text)
    except ValueError:
        return False
    return True


def _spelling(field: str, values: tuple[int, ...] | None, highest: int) -> str:
    """The owner's, unless it has a star in a list or a step beyond the field's range."""
    is_odd = ("*" in field and "," in field) or any(int(step) > highest for step in re.findall(r"/(\d+)", field))
    return join(values) if values and is_odd else field


def _is_too_dense(cron: Cron) -> bool:
    minutes = [60 * hour + minute for hour in cron.hours for minute in cron.minutes]
    return any(later - earlier < _SHORTEST_INTERVAL for earlier, later in pairwise([*minutes, minutes[0] + 24 * 60]))


def _thinned(cron: Cron) -> str:
    """Each minute put off to a five-minute grid. Unless every hour fires, the grid must hold the hour's last slot."""
    every_hour = len(cron.hours) == 24 and len(cron.months) == 12 and not cron.days and not cron.weekdays
    anchor = 0 if every_hour else cron.minutes[-1]
    minutes = sorted({(minute + (anchor - minute) % _SHORTEST_INTERVAL) % 60 for minute in cron.minutes})
    return "*/5" if minutes == list(range(0, 60, _SHORTEST_INTERVAL)) else join(minutes)


def _covering(calendar: Calendar) -> str:
    """A cron that fires at every occurrence of the rule."""
    start, parts = datetime.fromisoformat(calendar.dtstart), rule_parts(calendar)
    if not _DAY_PARTS & parts.keys():
        parts = _implied_by_start(parts["FREQ"], start) | parts
    if parts["FREQ"] == "DAILY" and int(parts.get("INTERVAL", 1)) % 7 == 0:
        parts["BYDAY"] = WEEKDAYS[start.isoweekday() % 7]
    minute, hour = (
        _field(_numbers(parts, "BYMINUTE") or [start.minute]),
        _field(_numbers(parts, "BYHOUR") or [start.hour]),
    )
    # A rule ANDs its parts, so either day field covers it alone. Day -1 is one of 28 to 31.
    days = [day for n in _numbers(parts, "BYMONTHDAY") for day in ([n] if n > 0 else range(max(1, 29 + n), 33 + n))]
    weekdays = [] if days else [number for number, name in enumerate(WEEKDAYS) if name in parts.get("BYDAY", "")]
    return f"{minute} {hour} {_field(days)} {_field(_numbers(parts, 'BYMONTH'))} {_field(weekdays)}"


def _implied_by_start(frequency: str, start: datetime) -> dict[str, str]:
    return {
        "WEEKLY": {"BYDAY": WEEKDAYS[start.isoweekday() % 7]},
        "MONTHLY": {"BYMONTHDAY": str(start.day)},
        "YEARLY": {"BYMONTHDAY": str(start.day), "BYMONTH": str(start.month)},
    }.get(frequency, {})


def _numbers(parts: dict[str, str], key: str) -> list[int]:
    return [int(number) for number in parts[key].split(",")] if key in parts else []


def _field(values: Iterable[int]) -> str:
    return join(sorted(set(values))) or "*"
