import json
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loop_engine.model.config import Calendar, Job
from loop_engine.model.slots import latest_slot, owed_slot, slots_between
from loop_engine.model.state import JobState
from loop_engine.model.times import iso, parse_time
from loop_engine.store.loading import load
from loop_engine.store.repo import Store
from loop_engine.views.outcomes import slot_outcomes
from rig.fleet import ACME, Repo, git
from rig.records import POLISH, control_files, folder_with, ran


def slots(schedule, start, end, **keys):
    return [iso(slot) for slot in slots_between(Job("a", schedule, **keys), parse_time(start), parse_time(end))]


@pytest.mark.parametrize(
    ("schedule", "zone", "day", "expected"),
    [
        ("30 2 * * *", "Europe/Berlin", "2026-03-29", ["01:00"]),
        ("0,30 2,3 * * *", "Europe/Berlin", "2026-03-29", ["01:00", "01:30"]),
        ("30 2 * * *", "Europe/Berlin", "2026-10-25", ["00:30"]),
        ("30 1-3 * * *", "America/New_York", "2026-11-01", ["05:30", "07:30", "08:30"]),
        ("15 2 * * *", "Australia/Lord_Howe", "2026-10-03", ["15:30"]),
        ("45 1 * * *", "Asia/Kathmandu", "2026-06-01", ["20:00"]),
        ("20/15 0 * jun mon", "UTC", "2026-06-01", ["00:20", "00:35", "00:50"]),
        ("0 0 * * 7", "UTC", "2026-06-07", ["00:00"]),
        ("0 0 1 JUL *", "UTC", "2026-07-01", ["00:00"]),
    ],
)
def test_slots_of_one_day_in_utc(schedule, zone, day, expected):
    assert slots(schedule, day, f"{day}T23:59:59", timezone=zone) == [f"{day}T{time}:00Z" for time in expected]


def test_two_restricted_day_fields_are_ored():
    assert [at[8:10] for at in slots("0 0 */10 * MON", "2026-06-01", "2026-06-16")] == ["01", "08", "11", "15"]


def test_a_calendar_rule_runs_every_n_days_from_its_anchor_in_local_time():
    calendar = Calendar("2026-10-14T07:45", "FREQ=DAILY;INTERVAL=28")
    found = slots("45 7 * * 3", "2026-09-01", "2026-12-10", timezone="Europe/Berlin", calendar=calendar)
    assert found == ["2026-10-14T05:45:00Z", "2026-11-11T06:45:00Z", "2026-12-09T06:45:00Z"]


def test_a_pause_ends_when_its_day_begins():
    assert slots("0 1 * * *", "2026-06-01", "2026-06-04", paused_until=date(2026, 6, 3)) == ["2026-06-03T01:00:00Z"]


@given(
    st.sampled_from(["Europe/Berlin", "America/Santiago", "Africa/Casablanca", "Australia/Lord_Howe"]),
    st.integers(0, 23),
    st.integers(0, 59),
)
def test_a_daily_job_has_one_slot_on_every_day_of_a_year(zone, hour, minute):
    start, end = (datetime(year, 1, 1, tzinfo=ZoneInfo(zone)).astimezone(UTC) for year in (2026, 2027))
    found = slots_between(Job("a", f"{minute} {hour} * * *", zone), start, end)
    assert len(found) == len({slot.astimezone(ZoneInfo(zone)).date() for slot in found}) == 365


def test_the_latest_slot_is_found_however_rare():
    assert iso(latest_slot(Job("a", "0 0 29 2 *"), parse_time("2027-12-31"))) == "2024-02-29T00:00:00Z"


MONDAY = parse_time("2026-06-01T01:00")
WEEK = timedelta(days=7)


@pytest.mark.parametrize(
    ("entry", "hours_late", "owed"),
    [
        (JobState(), 23, True),
        (JobState(), 25, False),
        (JobState(last_slot=MONDAY - 3 * WEEK), 100, True),
        (JobState(last_slot=MONDAY), 1, False),
        (JobState(last_slot=MONDAY, retry_slot=MONDAY), 1, True),
        (JobState(last_slot=MONDAY - WEEK, status="paused"), 1, False),
        (JobState(last_run=MONDAY - WEEK), 100, True),
        (JobState(last_run=MONDAY + timedelta(minutes=9)), 1, False),
        (JobState(last_run=MONDAY + timedelta(minutes=9), last_record="a manual run"), 1, True),
    ],
)
def test_which_slot_is_owed(entry, hours_late, owed):
    assert owed_slot(Job("a", "0 1 * * MON"), entry, MONDAY + timedelta(hours=hours_late)) == (MONDAY if owed else None)


def table(fleet, now, start, end):
    return json.loads(fleet.loops("--now", now, "slots", "--from", start, "--until", end, "--json").stdout)


def test_the_sample_week_has_25_slots_of_which_6_were_missed(fleet):
    fleet.folder = ACME
    week = table(fleet, "2026-10-27", "2026-10-20", "2026-10-27")
    assert Counter(slot["state"] for slot in week) == {"ran": 19, "missed": 6}
    assert week[0] == {"job": "acme-upkeep", "at": "2026-10-20T00:45:00Z", "state": "ran"}


def test_a_late_tick_runs_the_latest_slot_once_and_a_second_does_nothing(fleet):
    fleet.add_job()
    fleet.loops("--now", "2026-05-29T02:00Z", "tick")
    fleet.loops("--now", "2026-06-01T00:30Z", "tick")
    commits = fleet.control.head
    assert "Nothing was run" in fleet.loops("--now", "2026-06-01T00:40Z", "tick").stdout
    assert fleet.control.head == commits
    assert [record["slot"] for record in fleet.records] == ["2026-05-29T01:45:00Z", "2026-05-31T01:45:00Z"]
    states = [slot["state"] for slot in table(fleet, "2026-06-01T03:00Z", "2026-05-29", "2026-06-03")]
    assert states == ["ran", "missed", "ran", "due", "upcoming"]
    assert table(fleet, "2026-06-02", "2026-05-31", "2026-05-31T12:00")[0]["state"] == "ran"


def test_a_manual_run_uses_up_no_slot(fleet):
    fleet.add_job()
    assert fleet.run(now="2026-06-01T02:00Z")["slot"] is None
    fleet.loops("--now", "2026-06-01T03:00Z", "tick")
    assert [record["slot"] for record in fleet.records] == [None, "2026-06-01T01:45:00Z"]


@pytest.mark.parametrize("keys", [{"enabled": False}, {"paused_until": "2026-06-02"}])
def test_a_job_that_is_off_runs_neither_by_tick_nor_by_hand(fleet, keys):
    fleet.add_job(**keys)
    fleet.loops("--now", "2026-06-01T03:00Z", "tick")
    assert next(iter(keys)) in fleet.loops("--now", "2026-06-01T03:00Z", "run", "polish", expect=2).stderr
    assert fleet.records == []


def test_a_slot_with_a_version_2_record_is_not_run_again(fleet):
    fleet.add_job()
    early = {"loop": "polish", "started": "2026-06-01T01:30:00Z", "ended": "soon", "status": "success"}
    fleet.control.commit({"runs/20260601T013000Z-polish.json": early})
    assert "Nothing was run" in fleet.loops("--now", "2026-06-01T03:00Z", "tick").stdout


def test_a_future_clock_writes_nothing(fleet):
    shop = fleet.add_repo()
    fleet.add_job()
    before = fleet.control.head, shop.head
    assert "Renew the value" in fleet.loops("--now", "2099-06-01T03:00Z", "tick").stdout
    assert fleet.run(now="2099-06-01T03:00Z")["dry_run"]
    assert (fleet.control.head, shop.head, shop.branches) == (*before, [])


def outcomes_in(control, files, now="2026-06-07T02:00"):
    found = slot_outcomes(control, files, parse_time("2026-06-01"), parse_time("2026-06-09"), parse_time(now))
    return {slot.at.day: (slot.outcome, slot.run) for slot in found}


def test_each_slot_has_its_outcome_and_run_and_none_is_missed_before_the_job_began(tmp_path):
    lost = ran("polish", "2026-06-04T01:00", "failed", reason="lost")
    retry = ran("polish", "2026-06-04T05:00", "skipped", slot=lost.slot)
    records = [ran("polish", "2026-06-03T01:00", "partial"), lost, retry, ran("polish", "2026-06-06T01:00", "failed")]
    by_hand = ran("polish", "2026-06-05T01:00", slot=None)
    assert outcomes_in(*folder_with(tmp_path, [*records, by_hand])) == {
        3: ("ran", records[0].id),
        4: ("skipped", retry.id),
        5: ("missed", None),
        6: ("failed", records[3].id),
        7: ("due", None),
        8: ("upcoming", None),
    }


def test_a_job_that_is_off_now_keeps_the_slots_that_it_ran(tmp_path):
    record = ran("polish", "2026-06-02T01:00")
    assert outcomes_in(*folder_with(tmp_path, [record], [POLISH | {"enabled": False}])) == {2: ("ran", record.id)}


def test_history_tells_a_miss_from_a_pause_even_in_a_shallow_clone(tmp_path, monkeypatch):
    origin, paused = Repo.create(tmp_path / "origin", {}, bare=False), {"polish": {"status": "paused"}}
    for day, files in (
        ("05-31", control_files(jobs=[POLISH | {"name": "other", "schedule": "manual"}])),
        ("06-01", control_files()),
        ("06-02", control_files(state={"loops": paused})),
        ("06-03", control_files()),
        ("06-04", control_files(jobs=[POLISH | {"enabled": False}])),
        ("06-05", control_files()),
    ):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2026-{day}T12:00:00Z")
        origin.commit(files)
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{origin.path}", "clone")
    files = Store(tmp_path / "clone").head()
    found = outcomes_in(load(files), files)
    assert [day for day, (outcome, _) in found.items() if outcome == "missed"] == [2, 4, 6]
