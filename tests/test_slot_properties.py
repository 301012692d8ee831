"""Slots against two oracles: a clock that is watched minute by minute, and a reader of the generated calendar."""

import zoneinfo
from datetime import UTC, date, datetime, time, timedelta
from importlib.resources import files
from itertools import pairwise

import icalendar
import recurring_ical_events
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cron_strategies import crons
from loop_engine.generate.calendar import render_calendar
from loop_engine.generate.series import HORIZON_YEARS
from loop_engine.generate.zones import clock_changes, vtimezone
from loop_engine.model.config import Calendar, Job, Schedule
from loop_engine.model.recurrence import require_usable
from loop_engine.model.slots import DAY, MINUTE, latest_slot, next_slot, slots_between
from rig.zones import pinned_zones  # noqa: F401 (a fixture)

slow = settings(max_examples=settings.default.max_examples // 4)

# Changes at midnight, of half an hour, of two hours, backwards in summer, and by no yearly rule.
ODD_ZONES = [
    *("Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "America/Nuuk", "Africa/Cairo"),
    *("Australia/Lord_Howe", "Pacific/Chatham", "Antarctica/Troll", "Europe/Dublin", "Africa/Casablanca", "Asia/Gaza"),
]
zones = st.sampled_from(ODD_ZONES) | st.sampled_from(files("tzdata").joinpath("zones").read_text().split())
night_hours = st.sampled_from([2, 0, 1, 3, 23])
starts = st.dates(date(2024, 1, 1), date(2030, 12, 31))


def some(values, most=3):
    return st.lists(values, min_size=1, max_size=most, unique=True).map(sorted)


def listed(values):
    return ",".join(map(str, values)) if values else "*"


def days_of_note(zone, start):
    """Those on which the clocks change, or any other up to the horizon."""
    last = date(start.year + HORIZON_YEARS, 11, 1)
    changes = [day for change in clock_changes(zone, start.year) if start <= (day := change.wall.date()) <= last]
    return st.one_of(*[st.sampled_from(changes)] * bool(changes), st.dates(start, last))


def watch_the_clock(is_due, zone, start, end):
    """A job starts when the clock first reaches or passes one of its times."""
    found, highest = [], (start - DAY).astimezone(zone).replace(tzinfo=None)
    for moment in (start - DAY + n * MINUTE for n in range((end - start + DAY) // MINUTE)):
        shown = moment.astimezone(zone).replace(tzinfo=None)
        if any(is_due(highest + n * MINUTE) for n in range(1, (shown - highest) // MINUTE + 1)) and moment >= start:
            found.append(moment)
        highest = max(highest, shown)
    return found


@given(st.data(), zones, some(st.integers(0, 59)), some(night_hours))
def test_slots_are_when_someone_who_watches_the_clock_would_start_the_job(data, zone, minutes, hours):
    day = data.draw(days_of_note(zone, date(2026, 1, 1)))
    near = st.sampled_from([day + n * DAY for n in (0, 1, -1, 10)])
    days, months, weekdays = (
        data.draw(st.none() | some(near.map(part)))
        for part in (lambda each: each.day, lambda each: each.month, date.isoweekday)
    )
    assume(not (days and months) or min(days) <= 28)
    pause = data.draw(st.none() | near)
    job = Job("a", " ".join(map(listed, (minutes, hours, days, months, weekdays))), zone, paused_until=pause)

    def is_due(wall):
        if wall.minute not in minutes or wall.hour not in hours or wall.month not in (months or [wall.month]):
            return False
        return wall.day in (days or ()) or wall.isoweekday() in (weekdays or ()) or not (days or weekdays)

    start, clock = datetime.combine(day - DAY, time.min, UTC), zoneinfo.ZoneInfo(zone)
    end = start + 3 * DAY
    watched = watch_the_clock(is_due, clock, start, end)
    expected = [slot for slot in watched if slot.astimezone(clock).date() >= (pause or date.min)]
    assert slots_between(job, start, end) == expected
    for slot, following in pairwise(expected):
        for now in (slot, following - timedelta(seconds=1)):
            assert (latest_slot(job, now), next_slot(job, now)) == (slot, following)


def assert_the_calendar_shows_the_slots(job, start, day, span):
    calendar = icalendar.Calendar.from_ical(render_calendar(Schedule((job,), calendar_start=start), None))
    low, high = (datetime.combine(day + n * DAY, time.min, UTC) for n in (-span, span))
    shown = (event.start.astimezone(UTC) for event in recurring_ical_events.of(calendar).between(low - DAY, high + DAY))
    clock = zoneinfo.ZoneInfo(job.timezone)
    slots = [slot for slot in slots_between(job, low, high) if slot.astimezone(clock).date() >= start]
    first = datetime.combine(start - 2 * DAY, time.min, UTC)  # where the event of an empty calendar lies
    assert sorted(moment for moment in shown if low <= moment < high and moment != first) == slots
    assert len({event["UID"] for event in calendar.events}) == len(calendar.events)


any_night = crons(some(st.sampled_from([0, 15, 30, 59]), 2).map(listed), some(night_hours, 2).map(listed))
every_night = st.builds("{} {} * * *".format, some(st.integers(0, 59)).map(listed), some(night_hours).map(listed))
needs_the_compact_form = st.sampled_from(["*/20 0-3 1-28 * *", "*/20 0-3,23 5-31 3,4,9,10 SUN"])


@slow
@given(st.data(), any_night | every_night | needs_the_compact_form, zones, starts)
def test_the_calendar_shows_the_slots_of_any_cron(data, text, zone, start):
    day = data.draw(days_of_note(zone, start))
    pause = data.draw(st.none() | st.dates(day - 3 * DAY, day + DAY))
    assert_the_calendar_shows_the_slots(Job("a", text, zone, paused_until=pause), start, day, 20)


@st.composite
def rules(draw, near):
    def numbers(*choices):
        return some(st.sampled_from(choices)).map(listed)

    frequency = draw(st.sampled_from(["DAILY", "WEEKLY", "MONTHLY", "YEARLY"]))
    by_day = numbers("SU", "MO", "FR", "SA")
    optional = {
        "INTERVAL": st.sampled_from([2, 3, 7, 28]),
        "BYDAY": by_day | numbers("-1SU", "1SU", "2SU") if frequency == "MONTHLY" else by_day,
        "BYHOUR": some(night_hours).map(listed),
        "BYMINUTE": numbers(0, 30),
        "BYMONTH": numbers(near.month, 3, 10),
        "BYMONTHDAY": numbers(near.day, 31, -1),
        "BYSETPOS": numbers(1, 2, -1),
        "WKST": st.just("SU"),
    }
    keys = draw(st.lists(st.sampled_from(list(optional)), max_size=3, unique=True))
    until = st.dates(near - 9 * DAY, near + 9 * DAY).map(lambda day: f";UNTIL={day:%Y%m%d}T023000")
    ending = draw(st.just("") | st.integers(1, 400).map(";COUNT={}".format) | until)
    first = datetime.combine(near - draw(st.integers(-9, 400)) * DAY, time(draw(night_hours), 30))
    text = f"FREQ={frequency}" + "".join(f";{key}={draw(optional[key])}" for key in keys) + ending
    calendar = Calendar(first.isoformat(), text)
    try:
        require_usable(calendar)
    except ValueError:
        assume(False)
    return calendar


@slow
@given(st.data(), zones, starts)
def test_the_calendar_shows_the_slots_of_any_rule(data, zone, start):
    day = data.draw(days_of_note(zone, start))
    pause = data.draw(st.none() | st.dates(day - 30 * DAY, day + DAY))
    job = Job("a", "0 0 * * *", zone, calendar=data.draw(rules(day)), paused_until=pause)
    assert_the_calendar_shows_the_slots(job, start, day, 50)


@slow
@given(st.data(), zones, starts)
def test_an_app_that_knows_only_the_written_zone_gets_the_real_offset(data, zone, start):
    written, day = vtimezone(zone, start.year).to_tz(lookup_tzid=False), data.draw(days_of_note(zone, start))
    for wall in (datetime.combine(day + n * DAY, time(12)) for n in (-1, 0, 1)):
        assert wall.replace(tzinfo=written).utcoffset() == wall.replace(tzinfo=zoneinfo.ZoneInfo(zone)).utcoffset()
