"""Budgets, the window, resting accounts, and what a job makes of its own runs."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from loop_engine.gate import conduct
from loop_engine.gate.allowance import Allowance, most_tasks, rests_after, share_of
from loop_engine.model.budget import Budget, Spend
from loop_engine.model.config import DailyBudget, FleetLimits, Job, Limits, Registry, Repo, Schedule, Settings
from loop_engine.model.control import Control
from loop_engine.model.reason import Reason
from loop_engine.model.record import Record, TaskEvidence, TaskRecord
from loop_engine.model.result import Attempt, CommandRun, Result, Usage
from loop_engine.model.state import Claim, JobState, Spending, State
from loop_engine.model.task import Agent, Assignment, Task
from loop_engine.model.window import closes_at
from rig.fleet import BACKLOG, codes, outcomes, write_files

NOW = datetime(2026, 10, 20, 12, tzinfo=UTC)
JOB = Job("polish", "manual", source="backlog")
BILLED, FLAT = Agent("claude", "claude", secret="KEY"), Agent("flat", "claude", secret="TOKEN", subscription=True)
SCRIPT = Agent("script", "command", command=("true",))


def assignment(*agents, number=0):
    task = Task(f"t{number}", "test", Repo("acme", "shop"), "Title", "Goal", "0" * 40)
    return Assignment(task, agents or (BILLED,), Budget(10, 5, 1000, 4))


def admit(count, *agents, state=None, job=JOB, at_once=True, **settings):
    control = Control(Schedule((job,)), Registry(), Settings(**settings), state or State())
    return Allowance(control, job, NOW, at_once=at_once).admit([assignment(*agents, number=n) for n in range(count)])


def why(admission):
    return {reason.code for _, reason in admission.put_off}


def other_run(minutes=5, **keys):
    return State(loops={"other": JobState(claim=Claim("r", "h", NOW, NOW + timedelta(minutes=minutes), **keys))})


TEN_DOLLARS = FleetLimits(DailyBudget(usd=10))


def test_shares_never_add_up_to_more_than_the_fleet_has_left():
    admission = admit(10, limits=TEN_DOLLARS)
    assert [(each.budget.usd, each.cut_short) for each in admission.assignments] == [(4, False), (4, False), (2, True)]
    assert (admission.reserved.usd, len(admission.put_off), why(admission)) == (10, 7, {"fleet-budget"})


def test_another_runs_reservation_counts_until_its_claim_expires():
    assert admit(1, state=other_run(reserved=Spend(usd=10)), limits=TEN_DOLLARS).assignments == []
    assert admit(1, state=other_run(-5, reserved=Spend(usd=10)), limits=TEN_DOLLARS).put_off == []


@pytest.mark.parametrize(
    ("day", "in_month", "admitted"),
    [(NOW.date(), 10, 0), (date(2026, 10, 19), 10, 1), (date(2026, 10, 19), 500, 0), (date(2026, 9, 30), 500, 1)],
)
def test_the_day_and_the_month_each_start_afresh(day, in_month, admitted):
    state = State(spending=Spending(day, Spend(usd=10), Spend(usd=in_month)))
    assert len(admit(1, state=state, limits=TEN_DOLLARS).assignments) == admitted


def test_a_subscription_is_limited_by_calls_and_tokens_and_not_by_dollars():
    state = State(spending=Spending(NOW.date(), Spend(usd=10)))
    [kept] = admit(1, BILLED, FLAT, state=state, limits=TEN_DOLLARS).assignments
    assert (kept.agents, kept.budget.usd) == ((FLAT,), None)
    assert len(admit(5, FLAT, limits=FleetLimits(DailyBudget(tokens=2000))).assignments) == 2
    assert len(admit(5, FLAT, limits=FleetLimits(DailyBudget(calls=5))).assignments) == 1


def test_legs_on_one_account_are_capped_across_jobs():
    assert admit(9).legs == {"KEY": 4}  # the workflow's max-parallel holds the rest back
    busy = admit(9, state=other_run(legs={"KEY": 3}))
    assert (len(busy.assignments), why(busy)) == (1, {"account-busy"})
    assert len(admit(9, state=other_run(legs={"KEY": 3}), at_once=False).assignments) == 9


def test_a_resting_account_is_passed_over_until_its_reset():
    resting = State(rests={"KEY": NOW + timedelta(hours=1)})
    assert why(admit(1, state=resting)) == {"account-resting"}
    assert admit(1, BILLED, FLAT, state=resting).assignments[0].agents == (FLAT,)
    assert admit(1, state=State(rests={"KEY": NOW})).put_off == []


def test_an_account_rests_only_if_its_last_call_met_the_quota_and_never_for_long():
    other_model = replace(BILLED, name="claude:other")
    quota = Attempt("claude", Usage(), 0, Reason("agent-quota", ""))

    def rests(*attempts):
        return rests_after(assignment(BILLED, other_model), Result("t0", "deferred", attempts=attempts), NOW)

    assert rests(quota) == {"KEY": NOW + timedelta(hours=1)}
    assert rests(replace(quota, resets_at=NOW + timedelta(days=999))) == {"KEY": NOW + timedelta(days=32)}
    assert rests(quota, Attempt("claude:other", Usage(), 0)) == rests(replace(quota, agent="made-up")) == {}


def test_the_window_binds_model_agents_alone_and_the_strictest_wins():
    assert why(admit(1, window="22:00-06:00")) == {"outside-window"}
    assert admit(1, SCRIPT, window="22:00-06:00").put_off == []
    [kept] = admit(1, job=replace(JOB, window="09:00-13:00"), window="00:00-24:00").assignments
    assert kept.calls_until == NOW + timedelta(hours=1)


@pytest.mark.parametrize(
    ("now", "hours_left"), [("2026-10-24T20:00Z", 9), ("2026-10-25T04:59Z", 1 / 60), ("2026-10-25T05:00Z", 0)]
)
def test_a_window_follows_local_time_over_midnight_and_a_clock_change(now, hours_left):
    now = datetime.fromisoformat(now)
    assert closes_at("22:00 - 6:00", "Europe/Berlin", now) - now == timedelta(hours=hours_left)


def test_a_tasks_share_is_the_smaller_of_its_own_limit_and_its_part_of_the_runs():
    job = replace(JOB, limits=Limits(usd=9, calls=4, per_task=Budget(minutes=15, usd=5)))
    assert (share_of(job, 3, 7), most_tasks(job), most_tasks(JOB)) == (Budget(15, 1, 30_000_000, 3), 4, 10)


def test_an_unreported_figure_is_not_free():
    assert (Usage(1, 200_000, None).spend.usd, Usage(1, None, None).spend) == (1, Spend(0, 1, 1_000_000, 5))


@pytest.mark.parametrize(("usd", "pauses"), [(6, False), (6.01, True)])
def test_a_job_pauses_itself_more_than_a_fifth_over_budget(usd, pauses):
    evidence = TaskEvidence(attempts=(Attempt("claude", Usage(1, 10, usd), 1),))
    record = Record("polish", NOW, NOW, "success", tasks=(TaskRecord("t", "acme/shop", "merged", evidence=evidence),))
    assert bool(conduct.why_pause(replace(JOB, limits=Limits(usd=5)), JobState(), record)) is pauses


def test_only_the_same_error_counts_towards_a_pause():
    entry, counts = JobState(), []
    for error in ("A at 01:02:03", "B at 01:02:03", "B at 04:05:06", None, "B at 01:02:03"):
        record = Record("polish", NOW, NOW, "failed" if error else "success", errors=(error or "",))
        counts.append((entry := conduct.counted(entry, record)).same_errors)
    assert counts == [1, 1, 2, 0, 1]


def test_tasks_that_each_stop_early_on_an_error_of_their_own_are_not_the_same_error():
    entry, failure = JobState(), Reason("verify-failed", "It exited with 1.")
    for output in ("test_a failed", "test_b failed"):
        checked = Attempt("a", Usage(), 1, failure, (CommandRun("verify", "test", 1, 1, output),))
        task = TaskRecord(
            "t", "acme/shop", "failed", evidence=TaskEvidence(attempts=(checked, replace(checked, checks=())))
        )
        entry = conduct.counted(entry, Record("polish", NOW, NOW, "failed", tasks=(task,)))
    assert entry.same_errors == 1


def test_a_fleet_cap_stops_work_on_record_and_the_rotation_goes_on_from_there_next_day(fleet):
    for name in "abc":
        fleet.add_repo(name, {BACKLOG: "- [ ] Renew the value\n- [ ] Renew it again\n"})
    fleet.settings["limits"] = {"day": {"calls": 1}}
    fleet.add_job(limits={"tasks": 5})
    first, second = fleet.run(now="2026-10-20T01:00Z"), fleet.run(now="2026-10-20T02:00Z")
    assert (outcomes(first), first["status"]) == ([("a", "merged"), ("b", "deferred"), ("c", "deferred")], "partial")
    assert (second["status"], set(codes(second)), second["usage"]["agent_calls"]) == ("skipped", {"fleet-budget"}, 0)
    assert (
        "put off: The fleet's 1 calls" in fleet.loops("--now", "2026-10-20T03:00Z", "run", "polish", "--dry-run").stdout
    )
    assert outcomes(fleet.run(now="2026-10-21T01:00Z"))[0] == ("b", "merged")
    assert (fleet.state["spending"]["in_month"]["calls"], fleet.state.get("skips")) == (2, None)


def test_a_task_that_the_fleets_budget_cut_short_is_not_skipped(fleet):
    fleet.add_repo("a")
    fleet.add_repo("b", {"check.sh": "! grep new value.txt"})
    fleet.settings["limits"] = {"day": {"calls": 2}}
    fleet.add_job()
    fleet.run("--repo", "a", now="2026-10-20T01:00Z")
    record = fleet.run("--repo", "b", now="2026-10-20T02:00Z")
    assert (codes(record), record["usage"]["agent_calls"], fleet.state.get("skips")) == (["fleet-budget"], 1, None)


def test_two_fruitless_runs_are_a_stall_and_the_third_with_the_same_error_pauses_the_job(fleet):
    fleet.add_repo(files={BACKLOG: "- [ ] One\n- [ ] Two\n- [ ] Three\n- [ ] Four\n"})
    fleet.add_job("date >&2; exit 1", limits={"attempts": 1})
    raised = [[need["code"] for need in fleet.run(expect=1)["needs_you"]] for _ in range(3)]
    assert (raised, fleet.state["loops"]["polish"]["status"]) == ([[], ["stalled"], ["self-paused"]], "paused")
    assert "paused" in fleet.loops("run", "polish", expect=2).stderr


def test_a_repo_is_not_blamed_when_the_fleets_minutes_end_in_its_baseline(fleet):
    fleet.add_repo(verify=["sleep 60"])
    fleet.settings["limits"] = {"day": {"minutes": 10}}
    write_files(fleet.folder, {"state.json": {"spending": {"day": "2026-10-20", "in_day": {"minutes": 9.99}}}})
    fleet.add_job()
    assert (codes(fleet.run(now="2026-10-20T01:00Z")), fleet.needs) == (["fleet-budget"], [])


@pytest.mark.parametrize("owner_stops_it_too", [False, True])
def test_a_pause_over_a_red_baseline_ends_when_the_repo_is_mended(fleet, owner_stops_it_too):
    shop = fleet.add_repo(files={"value.txt": "bad\n"})
    fleet.add_job()
    for _ in range(3):
        fleet.run(expect=1)
    fleet.loops(*["stop", "polish"] if owner_stops_it_too else ["run", "polish"], expect=0 if owner_stops_it_too else 2)
    shop.commit({"value.txt": "old\n"})
    fleet.loops("run", "polish", expect=2 if owner_stops_it_too else 0)
    assert (shop.read("value.txt"), bool(fleet.needs)) == (("old\n", True) if owner_stops_it_too else ("new\n", False))
