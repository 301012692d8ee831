"""The text of iCalendar recurrence rules."""

from collections.abc import Iterable

WEEKDAYS = ("SU", "MO", "TU", "WE", "TH", "FR", "SA")  # in cron's order


def join(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def by_day(weekdays: Iterable[int]) -> str:
    return f"BYDAY={join(WEEKDAYS[day] for day in weekdays)}"
