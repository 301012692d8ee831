"""A job's `calendar`: an iCalendar rule, kept to those that are quick to expand."""

import re
from collections.abc import Mapping
from datetime import date, datetime, time
from typing import TYPE_CHECKING

from loop_engine.model.config import Calendar

if TYPE_CHECKING:
    from dateutil.rrule import rrulebase

MOST_TIMES_A_DAY = 24

_DAY, _COUNT = "(SU|MO|TU|WE|TH|FR|SA)", r"0*[1-9]\d{0,3}"
_LISTS = {
    "BYDAY": f"([+-]?[1-5])?{_DAY}",
    "BYHOUR": r"[01]?\d|2[0-3]",
    "BYMINUTE": r"[0-5]?\d",
    "BYMONTH": r"0?[1-9]|1[0-2]",
    **dict.fromkeys(("BYMONTHDAY", "BYYEARDAY", "BYWEEKNO", "BYSETPOS"), r"[+-]?0?[1-9]\d{0,2}"),
}
_PARTS = {
    "FREQ": "DAILY|WEEKLY|MONTHLY|YEARLY",
    "INTERVAL": _COUNT,
    "COUNT": _COUNT,
    "UNTIL": r"[2-9]\d{3}-?\d\d-?\d\d(T\d\d:?\d\d(:?\d\d)?Z?)?",
    "WKST": _DAY,
    "BYSECOND": "00?",
    **{key: f"({item})(,({item}))*" for key, item in _LISTS.items()},
}


def rule_parts(calendar: Calendar) -> dict[str, str]:
    parts = filter(None, calendar.rrule.upper().removeprefix("RRULE:").split(";"))
    return {key: value for key, _, value in (part.partition("=") for part in parts)}


def rule_text(parts: Mapping[str, str], *left_out: str) -> str:
    return ";".join(f"{key}={value}" for key, value in parts.items() if key not in left_out)


def calendar_times(calendar: Calendar, first: date, last: date) -> list[datetime]:
    rule = _rule(rule_text(rule_parts(calendar)), datetime.fromisoformat(calendar.dtstart))
    return list(rule.between(datetime.combine(first, time.min), datetime.combine(last, time.max), inc=True))


def picks_among_times(parts: Mapping[str, str]) -> bool:
    """Such a rule cannot be split by time of day, so the calendar lists each of its slots."""
    return "BYSETPOS" in parts and _times_a_day(parts) > 1


def require_usable(calendar: Calendar) -> None:
    """Raises ValueError, with the reason."""
    parts, start = rule_parts(calendar), datetime.fromisoformat(calendar.dtstart)
    if len(calendar.rrule.split()) > 1:
        raise ValueError("it must be one rule, with no space and no second line")
    if not re.fullmatch(_PARTS["FREQ"], parts.get("FREQ", "")):
        raise ValueError("it must repeat daily or less often")
    for key, value in parts.items():
        if key not in _PARTS or not re.fullmatch(_PARTS[key], value):
            raise ValueError(f"{key}={value} is unknown or out of range")
    if _times_a_day(parts) > MOST_TIMES_A_DAY:
        raise ValueError(f"it names more than {MOST_TIMES_A_DAY} times of day")
    if picks_among_times(parts) and parts["FREQ"] in ("DAILY", "WEEKLY"):
        raise ValueError("only a monthly or yearly rule may use BYSETPOS with several times of day")
    if next(iter(_rule(rule_text(parts, "UNTIL", "COUNT"), _near_the_end_of_time(start))), None) is None:
        raise ValueError("no day fits it")
    calendar_times(calendar, date.min, date.min)  # reads UNTIL


def _times_a_day(parts: Mapping[str, str]) -> int:
    return len(parts.get("BYHOUR", "").split(",")) * len(parts.get("BYMINUTE", "").split(","))


def _near_the_end_of_time(start: datetime) -> datetime:
    """The same day in a like year, 28 or more before 9999: dateutil looks that far for a day that fits."""
    alike = (start.replace(year=year) for year in range(9944 + start.year % 4, 9972, 4))
    return next(moment for moment in alike if moment.weekday() == start.weekday())


def _rule(text: str, start: datetime) -> "rrulebase":
    from dateutil.rrule import rrulestr  # few schedules need it

    return rrulestr(text, dtstart=start, ignoretz=True)
