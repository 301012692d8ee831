"""A zone's clock changes, and the VTIMEZONE that states them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

from icalendar import Component, Timezone, TimezoneDaylight, TimezoneStandard, vRecur

from loop_engine.generate.rules import WEEKDAYS, join
from loop_engine.model.slots import DAY, MINUTE

_YEARS_READ = 41  # enough for every date to fall on every weekday, so a rule that fits is the zone's own
_WEEKS = {22: "4", 15: "3", 8: "2", 1: "1"}


@dataclass(frozen=True)
class Change:
    wall: datetime  # what the clocks read just as they are changed
    before: timedelta
    after: timedelta
    name: str

    @property
    def new_wall(self) -> datetime:
        return self.wall + self.after - self.before


@cache
def pinned_zone(name: str) -> ZoneInfo:
    """`ZoneInfo(name)` prefers the system's database, which differs between machines."""
    with files("tzdata.zoneinfo").joinpath(name).open("rb") as data:
        return ZoneInfo.from_file(data, key=name)


@cache
def clock_changes(name: str, year: int) -> tuple[Change, ...]:
    """From the year before `year`, so that the change in force on 1 January is among them."""
    zone, start = pinned_zone(name), datetime(year - 1, 1, 1, tzinfo=UTC)
    days = (start + offset * DAY for offset in range((start.replace(year=year + _YEARS_READ) - start).days))
    return tuple(_change_on(day, zone) for day in days if _offset(day, zone) != _offset(day + DAY, zone))


def _offset(moment: datetime, zone: ZoneInfo) -> timedelta:
    return moment.astimezone(zone).utcoffset() or timedelta()


def _change_on(day: datetime, zone: ZoneInfo) -> Change:
    before = _offset(day, zone)
    moment = day + MINUTE * bisect_left(range(24 * 60), True, key=lambda n: _offset(day + n * MINUTE, zone) != before)
    wall = (moment + before).replace(tzinfo=None)
    return Change(wall, before, _offset(moment, zone), moment.astimezone(zone).tzname() or "")


def vtimezone(name: str, year: int) -> Timezone:
    """icalendar can derive one, but from RDATE lists, which Outlook ignores."""
    changes = clock_changes(name, year)
    component = Timezone()
    component.add("TZID", name)
    if not changes or changes[0].wall.year >= year:
        moment = datetime(year - 1, 1, 1, tzinfo=UTC).astimezone(pinned_zone(name))
        offset, epoch = moment.utcoffset() or timedelta(), datetime.fromisoformat("1970-01-01")
        component.add_component(_observance(Change(epoch, offset, offset, moment.tzname() or ""), None, summer=False))
    for change, rule in sorted(_as_rules(changes, year + _YEARS_READ), key=lambda pair: pair[0].wall):
        # Not `dst()`: by the database, Dublin's and Casablanca's daylight time is the one that is behind.
        summer = change.after > change.before and change != changes[-1]
        component.add_component(_observance(change, rule, summer=summer))
    return component


def _observance(change: Change, rule: str | None, *, summer: bool) -> Component:
    block = TimezoneDaylight() if summer else TimezoneStandard()
    block.add("DTSTART", change.wall)
    block.add("TZOFFSETFROM", change.before)
    block.add("TZOFFSETTO", change.after)
    block.add("TZNAME", change.name)
    if rule:
        block.add("RRULE", vRecur.from_ical(rule))
    return block


def _as_rules(changes: tuple[Change, ...], end_year: int) -> Iterator[tuple[Change, str | None]]:
    """Each change that starts a yearly rule, with that rule, and each that follows none."""
    alike = defaultdict(list)
    for change in changes:
        wall = change.wall
        alike[wall.month, wall.weekday(), wall.time(), change.before, change.after].append(change)
    for group in alike.values():
        for index, change in enumerate(group):
            rule = _yearly_rule([later.wall.date() for later in group[index:]], end_year)
            yield change, rule
            if rule:
                break


def _yearly_rule(dates: list[date], end_year: int) -> str | None:
    """The rule that gives exactly these dates, all of one month and weekday, from the first up to `end_year`."""
    if len(dates) < 3:
        return None
    first = dates[0]
    weeks = (first + 7 * n * DAY for n in range((date(end_year, 1, 1) - first).days // 7))
    candidates = [day for day in weeks if day.month == first.month]
    weekday, rule = WEEKDAYS[first.isoweekday() % 7], f"FREQ=YEARLY;BYMONTH={first.month}"
    if dates == [day for day in candidates if (day + 7 * DAY).month != day.month]:
        return f"{rule};BYDAY=-1{weekday}"
    span = range(min(day.day for day in dates), max(day.day for day in dates) + 1)
    if dates != [day for day in candidates if day.day in span]:
        return None
    if len(span) == 7 and span.start in _WEEKS:
        return f"{rule};BYDAY={_WEEKS[span.start]}{weekday}"
    return f"{rule};BYDAY={weekday};BYMONTHDAY={join(span)}"
