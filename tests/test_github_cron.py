from datetime import date

import pytest
from hypothesis import given, settings

from cron_strategies import crons
from loop_engine.generate.crons import github_cron
from loop_engine.model.config import Calendar, Job
from loop_engine.model.cron import Cron
from loop_engine.model.recurrence import calendar_times
from loop_engine.model.slots import DAY


@pytest.mark.parametrize(
    "text", ["45 1 * * 1,3,5", "*/5 * * * *", "20/15 9-17 * JAN-MAR MON-FRI", "0 10 1-7 * 1", "05 3 */2 * *"]
)
def test_keeps_an_acceptable_spelling(text):
    assert github_cron(Job("a", text)) == (text,)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("0 3 * * 7", ["0 3 * * 0"]),
        ("0 3 * * 5-7", ["0 3 * * 0,5,6"]),
        ("0 3 * * 1-7/4", ["0 3 * * 1,5"]),
        ("0 3 30/2 2 1", ["0 3 * 2 1"]),
        ("0 3 * * 1/2", ["0 3 * * 0,1,3,5"]),
        (" 0  3 * jan mon, fri", ["0 3 * JAN MON,FRI"]),
        ("*/90 3 * * *", ["0 3 * * *"]),
        ("0 3 */2 * 1", ["0 3 */2 * *", "0 3 * * 1"]),
        ("* * * * *", ["*/5 * * * *"]),
        ("*/2 * * * *", ["*/5 * * * *"]),
        ("57,58 3 * * *", ["58 3 * * *"]),
        ("0,58 3 * * *", ["0,58 3 * * *"]),
        ("0,58 3,4 * * *", ["3,58 3,4 * * *"]),
    ],
)
def test_respells(text, lines):
    assert list(github_cron(Job("a", text))) == lines


def test_a_job_without_slots_has_no_line():
    assert github_cron(Job("a", "manual")) == github_cron(Job("a", "0 3 * * *", enabled=False)) == ()
    assert github_cron(Job("a", "0 3 * * *", calendar=Calendar("2026-01-30T03:00", "FREQ=YEARLY;BYMONTH=2"))) == ()


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        ("FREQ=DAILY;INTERVAL=28", "45 7 * * 3"),
        ("FREQ=DAILY;INTERVAL=10", "45 7 * * *"),
        ("rrule:freq=weekly;interval=2", "45 7 * * 3"),
        ("FREQ=WEEKLY;BYDAY=SU,FR;BYHOUR=6,18", "45 6,18 * * 0,5"),
        ("FREQ=MONTHLY", "45 7 14 * *"),
        ("FREQ=MONTHLY;BYMONTHDAY=-1", "45 7 28,29,30,31 * *"),
        ("FREQ=MONTHLY;BYDAY=-1FR", "45 7 * * 5"),
        ("FREQ=YEARLY", "45 7 14 10 *"),
        ("FREQ=YEARLY;BYMONTH=3,4", "45 7 14 3,4 *"),
        ("FREQ=YEARLY;BYYEARDAY=100", "45 7 * * *"),
    ],
)
def test_covers_a_calendar_rule_whatever_the_schedule_says(rule, line):
    calendar = Calendar("2026-10-14T07:45", rule)
    assert github_cron(Job("a", "0 0 1 1 *", calendar=calendar)) == (line,)
    cron, walls = Cron.parse(line), calendar_times(calendar, date(2026, 1, 1), date(2036, 1, 1))
    assert all(cron.fires_on(wall.date()) and wall.hour in cron.hours and wall.minute in cron.minutes for wall in walls)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(crons())
def test_every_slot_is_followed_by_a_firing_and_firings_are_five_minutes_apart(text):
    ours, lines = Cron.parse(text), github_cron(Job("a", text))
    theirs = [Cron.parse(line) for line in lines]
    for day in (date(2028, 1, 1) + n * DAY for n in range(366)):
        assert ours.fires_on(day) == any(cron.fires_on(day) for cron in theirs)
    for line, cron in zip(lines, theirs, strict=True):
        assert line == line.upper()
        assert "7" not in line.split()[4]
        firings = {60 * hour + minute for hour in cron.hours for minute in cron.minutes}
        assert not any((firing + n) % 1440 in firings for firing in firings for n in range(1, 5))
        for slot in (60 * hour + minute for hour in ours.hours for minute in ours.minutes):
            assert any((slot + n) % 1440 in firings for n in range(5))
