"""The text of iCalendar recurrence rules."""

from collections.abc import Iterable

from loop_engine.model.config import Calendar

WEEKDAYS = ("SU", "MO", "TU", "WE", "TH", "FR", "SA")  # in cron's order


def join(values: Iterable[object]) -> str:
    return ",".join(map(str, values))


def by_day(weekdays: Iterable[int]) -> str:
    return f"BYDAY={join(WEEKDAYS[day] for day in weekdays)}"


def rule_parts(calendar: Calendar) -> dict[str, str] | None:
    """None if the text is more than one rule: the slots also honour further lines, such as EXDATE."""
    text = calendar.rrule.upper().strip().removeprefix("RRULE:")
    if len(text.split()) > 1:
        return None
    return {key: value for key, _, value in (part.partition("=") for part in text.split(";"))}
