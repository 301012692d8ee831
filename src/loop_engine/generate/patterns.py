"""The days on which a cron fires, as recurrence rules that share no day."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby

from loop_engine.generate.rules import by_day, join
from loop_engine.model.cron import Cron


@dataclass(frozen=True)
class Pattern:
    key: str  # names it in a UID
    rule: str
    days: list[date]  # what the rule gives, up to the horizon
    ends: bool = False  # with the last of `days`
    covered: frozenset[date] = frozenset()  # those of `days` that another pattern gives too


def portable_patterns(cron: Cron, days: list[date]) -> list[Pattern]:
    """Only the shapes that Outlook imports. `days` is every day up to the horizon."""
    weekly = list(_by_weekday(cron, days)) if cron.weekdays or not cron.days else []
    covered = frozenset(day for pattern in weekly for day in pattern.days)
    return [*weekly, *(replace(pattern, covered=covered) for pattern in _by_date(cron, days))]


def _by_weekday(cron: Cron, days: list[date]) -> Iterator[Pattern]:
    rule = f"FREQ=WEEKLY;{by_day(cron.weekdays)}" if cron.weekdays else "FREQ=DAILY"
    fires_on = replace(cron, days=None).fires_on
    if len(cron.months) == 12:
        yield Pattern("w", rule, list(filter(fires_on, days)))
        return
    # Outlook has no daily or weekly rule with BYMONTH, so each stretch of months is a rule that ends.
    for _, stretch in groupby(days, key=lambda day: day.month in cron.months):
        if firing := list(filter(fires_on, stretch)):
            yield Pattern(f"w{firing[0]:%Y%m}", rule, firing, ends=True)


def _by_date(cron: Cron, days: list[date]) -> Iterator[Pattern]:
    for number in cron.days or ():
        dates = [day for day in days if day.day == number]
        if len(cron.months) == 12 and number <= 28:
            yield Pattern(f"d{number}", f"FREQ=MONTHLY;BYMONTHDAY={number}", dates)
            continue
        # In a month that lacks the day, Outlook takes the last one. So name only months and years that have it.
        for month in cron.months:
            interval = ";INTERVAL=4" if (month, number) == (2, 29) else ""
            rule = f"FREQ=YEARLY{interval};BYMONTH={month};BYMONTHDAY={number}"
            yield Pattern(f"m{month}d{number}", rule, [day for day in dates if day.month == month])


def compact_patterns(cron: Cron, days: list[date]) -> list[Pattern]:
    """At most two rules, using all that the standard allows."""
    months = f";BYMONTH={join(cron.months)}" if len(cron.months) < 12 else ""
    patterns, weekly = [], replace(cron, days=None)
    if cron.weekdays or not cron.days:
        rule = f"FREQ=WEEKLY;{by_day(cron.weekdays)}" if cron.weekdays else "FREQ=DAILY"
        patterns.append(Pattern("w", rule + months, list(filter(weekly.fires_on, days))))
    if cron.days:
        # The parts of a rule are ANDed, so naming the other weekdays leaves out the days above.
        others = [day for day in range(7) if day not in (cron.weekdays or ())]
        rule = f"FREQ=MONTHLY;BYMONTHDAY={join(cron.days)}{months}" + (f";{by_day(others)}" if cron.weekdays else "")
        patterns.append(Pattern("d", rule, [d for d in days if cron.fires_on(d) and d.isoweekday() % 7 in others]))
    return patterns
