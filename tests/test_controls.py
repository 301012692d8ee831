"""The owner's controls: stop, resume, skip, unskip, grant and revoke."""

import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from loop_engine.errors import CannotStartError
from loop_engine.gate.policy import policy_for
from loop_engine.model.config import Job, MergePolicy, Registry, Repo, Schedule, Settings
from loop_engine.model.control import Control
from loop_engine.model.state import Grant, JobState, State
from loop_engine.run import claim, jobs, watch
from loop_engine.run.claim import HaltedError, start_run
from loop_engine.run.clock import Clock
from loop_engine.run.controls import grants
from loop_engine.run.controls.catalogue import Known, matching
from loop_engine.run.finishing import finish
from loop_engine.run.recording import end_run
from loop_engine.run.session import open_session
from loop_engine.store.repo import StoreError
from rig.fleet import BACKLOG, GOOD_EDIT, codes, git, outcomes, write_files

NOW = datetime(2026, 6, 1, 2, tzinfo=UTC)


@contextmanager
def claimed(fleet, job="polish", **options):
    with open_session(fleet.folder, Clock(), **options) as session:
        yield start_run(session, jobs.read_control(session).schedule.find(job), scheduled=False)


@contextmanager
def worked(fleet):
    """A run that has only to publish."""
    with claimed(fleet) as run:
        handoff = run.session.handoff(run.claim.run)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(jobs, "finish", lambda run, handoff: None)
            jobs._whole_run(run, None)
        assert [handoff.read_result(task)[0].outcome for task in run.claim.tasks] == ["done"]
        yield run, handoff


def assert_untouched(fleet, shop):
    assert (len(shop.subjects()), shop.branches, fleet.state.get("skips"), fleet.needs) == (1, [], None, [])


@pytest.mark.parametrize("how", ["stop", "stop polish", "committed", "on disk"])
def test_a_stop_between_work_and_publish_pushes_nothing_even_after_a_resume(fleet, how):
    shop = fleet.add_repo()
    fleet.add_job()
    with worked(fleet) as (run, handoff):
        if how == "committed":
            fleet.control.commit({"KILLSWITCH": ""})
        elif how == "on disk":
            write_files(fleet.folder, {"KILLSWITCH": ""})
        else:
            fleet.loops(*how.split())
        assert "stays halted" in fleet.loops("resume", *["polish"] * (how == "stop polish")).stdout
        record = finish(run, handoff)
    assert (record.status, record.reason, record.tasks[0].outcome) == ("skipped", "halted", "deferred")
    assert_untouched(fleet, shop)
    assert (fleet.control.git("status", "-s"), "KILLSWITCH" in fleet.control.files()) == ("", False)


@pytest.mark.parametrize("keeps_handoff", [True, False])
def test_recovery_does_not_revive_a_run_that_saw_a_killswitch(fleet, keeps_handoff):
    shop = fleet.add_repo()
    fleet.add_job(schedule="manual")
    with worked(fleet) as (run, handoff):
        write_files(fleet.folder, {"KILLSWITCH": ""})
        with pytest.raises(HaltedError):
            run.refresh()
    write_files(fleet.folder, {"KILLSWITCH": None})
    if not keeps_handoff:
        handoff.discard()
    fleet.loops("tick")
    assert [(record["status"], record["reason"]) for record in fleet.records] == [("skipped", "halted")]
    assert_untouched(fleet, shop)


def stop_when(fleet, started, command, *stop):
    """The command would take an hour if the stop did not end it."""
    with subprocess.Popen(fleet.argv(*command), env=fleet.env, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not started.exists():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.05)
            subprocess.run([*fleet.argv(*stop)], env=fleet.env, check=True)
            errors = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    assert process.returncode == 0, errors


def test_a_stop_from_elsewhere_ends_a_long_agent_and_the_next_job_still_runs(fleet):
    shop, started = fleet.add_repo(), fleet.root / "started"
    fleet.add_job(f"{GOOD_EDIT}; touch {started}; sleep 3600")
    fleet.add_job(name="other")
    git(fleet.add_remote().path, "clone", "-q", ".", fleet.root / "elsewhere")
    tick = ("--now", "2026-06-01T02:00Z", "tick", "--no-sandbox")
    stop_when(fleet, started, tick, "-C", fleet.root / "elsewhere", "stop", "polish")
    records = {record["loop"]: record for record in fleet.records}
    assert (outcomes(records["polish"]), codes(records["polish"])) == ([("shop", "deferred")], ["halted"])
    assert (outcomes(records["other"]), len(shop.subjects())) == ([("shop", "merged")], 2)
    assert "loops resume polish" in fleet.loops("run", "polish", expect=2).stderr
    assert fleet.state["loops"]["polish"]["status"] == "paused"


def test_a_stop_ends_local_ci_which_is_then_not_taken_for_red(fleet):
    started, slow = fleet.root / "started", fleet.root / "slow"
    shop = fleet.add_repo(verify=[f"if [ -e {slow} ]; then touch {started}; sleep 3600; fi"])
    fleet.add_job(merges=False)
    fleet.run("--no-sandbox")
    shop.commit({"other.txt": ""})
    fleet.add_job()
    slow.touch()
    stop_when(fleet, started, ("run", "polish", "--no-sandbox"), "stop")
    assert (fleet.records[-1]["reason"], shop.read("value.txt")) == ("halted", "old\n")
    slow.unlink()
    fleet.loops("resume")
    assert fleet.run("--no-sandbox")["prs_merged"] == 1


def test_an_unreadable_remote_means_no_effect_and_a_stop_still_holds_here(fleet):
    shop = fleet.add_repo()
    fleet.add_job()
    remote = fleet.add_remote().path
    with worked(fleet) as (run, handoff):
        remote.rename(fleet.root / "away")
        with pytest.raises(StoreError):
            finish(run, handoff)
    assert "runs elsewhere are not" in fleet.loops("stop", expect=1).stderr
    (fleet.root / "away").rename(remote)
    fleet.loops("stop")
    assert (fleet.control.git("status", "-s"), git(remote, "rev-parse", "main")) == ("", fleet.control.head)
    assert_untouched(fleet, shop)


def test_stop_and_resume_are_recorded_once_and_work_while_files_are_invalid(fleet):
    fleet.add_job()
    fleet.control.git("config", "user.name", "Ada")
    need = {"key": "paused:polish", "code": "paused", "text": ""}
    failing = {"last_run": None, "status": "idle", "consecutive_failures": 3, "same_errors": 3, "last_error": "x"}
    failing["stalled_runs"] = 1
    state = {"version": 2, "rotation_cursor": 0, "loops": {"polish": failing}, "needs_you": {need["key"]: need}}
    fleet.control.commit({"state.json": state | {"rests": {"KEY": "2099-01-01T00:00:00Z"}}, "registry.json": "{"})
    assert "future" in fleet.loops("--now", "2099-01-01", "stop", expect=2).stderr
    assert "Did you mean polish?" in fleet.loops("stop", "polsh", expect=2).stderr
    for _ in range(2):
        fleet.loops("stop", "--reason", "bad\nnight")
        fleet.loops("stop", "Polish")
    note = fleet.control.read("KILLSWITCH")
    assert (note[:17], note[-12:]) == ("Stopped by Ada at", ": bad night\n")
    assert "`loops resume polish`" in fleet.loops("resume").stdout
    for _ in range(2):
        fleet.loops("resume", "polish")
    assert fleet.control.subjects()[:5] == [
        *("Resume polish, by Ada", "Resume everything, by Ada", "Stop polish, by Ada", "Stop everything, by Ada"),
        "The owner's edit",
    ]
    rested = {"last_run": None, "status": "idle", "consecutive_failures": 0, "same_errors": 0, "stalled_runs": 0}
    assert (fleet.state["loops"]["polish"], fleet.state["rests"], fleet.needs) == (rested, {}, [])

    fleet.control.commit({"state.json": "["})
    for command, stopped in ("stop", True), ("resume", False):
        assert "state.json has an error" in fleet.loops(command).stdout
        assert ("KILLSWITCH" in fleet.control.files()) == stopped


def test_a_slot_that_comes_while_stopped_is_recorded_as_halted(fleet):
    shop = fleet.add_repo()
    fleet.add_job()
    fleet.loops("stop")
    fleet.loops("--now", "2026-06-01T02:00Z", "tick")
    [record] = fleet.records
    assert (record["status"], record["reason"], record["slot"]) == ("skipped", "halted", "2026-06-01T01:45:00Z")
    assert_untouched(fleet, shop)


def test_a_stop_cancels_only_its_own_actions_runs_and_stands_if_it_cannot(fleet, hub):
    fleet.add_job()
    fleet.add_job(name="other")
    control = hub.add_repo("acme/control")
    runs = {job: control.add_run(control.head, {"work": None}) for job in fleet.jobs}
    for job, run in runs.items():
        with claimed(fleet, job, holder=f"actions-{run.id}-1", run_url=f"{hub.url}/acme/control/actions/runs/{run.id}"):
            pass
    assert "is cancelled" in fleet.loops("stop", "polish").stdout
    assert [run.conclusion for run in runs.values()] == ["cancelled", None]
    assert "had ended" in fleet.loops("stop", "polish").stdout
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.add_token("fine-grained", actions="read").value
    assert '"Actions: write"' in fleet.loops("stop").stdout
    assert (runs["other"].conclusion, fleet.state["loops"]["other"]["claim"]["halted"]) == (None, True)


def test_a_task_that_never_ran_is_skipped_by_its_label_until_it_is_edited_or_unskipped(fleet):
    items = "- [ ] **A1**: One\n- [ ] **A2**: Two (needs: A1)\n- [ ] Three\n"
    shop, _ = fleet.add_repo(files={BACKLOG: items}), fleet.add_repo("site", {BACKLOG: "- [ ] A1: Other\n"})
    fleet.add_job()

    def offered():
        return fleet.loops("run", "polish", "--repo", "shop", "--dry-run").stdout

    one = offered().partition("A1: One (id ")[2][:16]
    assert f"{one}  acme/shop  A1: One" in fleet.loops("skip", expect=2).stderr
    assert "fits several" in fleet.loops("skip", "a1", expect=2).stderr
    assert "Did you mean shop?" in fleet.loops("skip", "A1", "--repo", "shoop", expect=2).stderr
    for args in [one[:6]], ["A2"], ["A1", "--repo", "site"]:
        fleet.loops("skip", *args)
    head = fleet.control.head
    assert ("already" in fleet.loops("skip", one).stdout, fleet.control.head) == (True, head)
    assert [entry["code"] for entry in fleet.state["skips"].values()] == ["skipped-by-owner"] * 3
    assert "task: acme/shop: Three" in offered()

    shop.commit({BACKLOG: items.replace("One", "One, reworded")})
    assert "task: acme/shop: A1: One, reworded" in offered()
    assert "A2: Two (skipped-by-owner)" in fleet.loops("unskip", "A9", expect=2).stderr
    for args, left in (["A2"], 2), (["A2"], 2), (["--repo", "site"], 1), (["--all"], 0):
        fleet.loops("unskip", *args)
        assert len(fleet.state["skips"]) == left


def test_a_task_can_be_skipped_on_a_day_when_its_job_would_not_look(fleet):
    fleet.add_repo(files={BACKLOG: "- [ ] A1: One\n- [ ] A2: Two\n"})
    fleet.add_job(**{"with": {"unless_landed_today": True}})
    assert fleet.run()["prs_merged"] == 1
    assert "A2: Two" in fleet.loops("skip", "A2").stdout


def test_a_label_is_never_taken_for_the_start_of_an_id():
    known = {"a2c4e6": Known("a2c4e6", "acme/shop", "", "", "B1: Cache the rates")}
    words = ("A2", "", "a2c4", "b1", "cache  the rates", "cache")
    assert [bool(matching(word, known)) for word in words] == [False, False, True, True, True, False]


def test_a_grant_merges_in_its_repo_alone_and_a_revoked_one_leaves_the_pr_open(fleet, hub):
    shop, site = fleet.add_hosted(), fleet.add_hosted("acme/site")
    fleet.add_job(merges=False)
    fleet.loops("--now", "2026-06-01", "grant", "polish", "merge", "--repo", "site", "--for", "8h")
    assert outcomes(fleet.run()) == [("shop", "open"), ("site", "open")]
    fleet.loops("grant", "polish", "merge", "--repo", "shop", "--until", "2099-01-01")
    assert [grant["repo"] for grant in fleet.state["grants"]] == ["acme/shop"]
    assert fleet.run()["prs_merged"] == 1
    assert (shop.read("value.txt"), len(site.open_pulls)) == ("new\n", 1)
    assert (list(site.pulls[1].labels), site.pulls[1].comments, fleet.needs) == ([], [], [])


@pytest.mark.parametrize(("right", "outcome"), [("merge", "open"), ("write", "deferred")])
def test_a_revoke_between_work_and_publish_bites(fleet, right, outcome):
    shop = fleet.add_repo()
    fleet.add_job(merges=False, writes_prs=right == "merge")
    fleet.loops("grant", "polish", "merge", "--repo", "shop", "--for", "3d")
    with worked(fleet) as (run, handoff):
        assert "Revoked" in fleet.loops("revoke", "polish", right).stdout
        assert [task.outcome for task in finish(run, handoff).tasks] == [outcome]
    assert (len(shop.subjects()), len(shop.branches), fleet.needs) == (1, right == "merge", [])


SHOP = Repo("Acme", "Shop")
GRANT = Grant("polish", "merge", "acme/shop", NOW + timedelta(seconds=1), "Ada", NOW)


@pytest.mark.parametrize(
    ("given", "writes", "merges"),
    [
        ({}, True, True),
        ({"grant": replace(GRANT, right="write")}, True, False),
        ({"grant": replace(GRANT, until=NOW)}, False, False),
        ({"grant": replace(GRANT, job="other")}, False, False),
        ({"grant": replace(GRANT, repo="acme/site")}, False, False),
        ({"repo": replace(SHOP, merges=False)}, True, False),
        ({"repo": replace(SHOP, role="read-only")}, False, False),
        ({"settings": Settings(MergePolicy(auto_merge=False))}, True, False),
        ({"status": "paused"}, False, False),
    ],
)
def test_a_grant_stands_in_for_the_jobs_own_rights_and_nothing_else(given, writes, merges):
    state = State(loops={"polish": JobState(status=given.get("status", "idle"))}, grants=[given.get("grant", GRANT)])
    schedule, registry = Schedule((Job("polish", "manual", writes_prs=False),)), Registry((given.get("repo", SHOP),))
    policy = policy_for(Control(schedule, registry, given.get("settings", Settings()), state), "polish", SHOP, NOW)
    assert (policy.why_no_writes is None, not policy.why_no_merges) == (writes, merges)


def test_a_grant_ends_after_a_span_or_at_a_time_to_come():
    for text in "36h", " 1.5 Days", "2160m", "2026-06-02 16:00+02:00":
        assert grants.ending(text, NOW) == NOW + timedelta(hours=36)
    for text in "", "8", "0h", "-1d", "3 months", "2026-06-01":
        with pytest.raises(CannotStartError):
            grants.ending(text, NOW)


def test_two_jobs_never_merge_in_one_repo_at_once(fleet, monkeypatch):
    shop = fleet.add_repo()
    fleet.add_job()
    fleet.add_job(name="other")
    monkeypatch.setattr(claim, "LEASE_WAIT_SECONDS", 0)
    with worked(fleet) as (run, handoff), claimed(fleet, "other") as other:
        with other.lease(run.control.registry.find("shop")) as held:
            [task] = finish(run, handoff).tasks
        assert (held, [reason.code for reason in task.reasons], len(shop.subjects())) == (True, ["lease-taken"], 1)
    assert fleet.run()["prs_merged"] == 1


def test_of_two_jobs_that_planned_one_task_at_once_only_one_gets_it(fleet):
    fleet.add_repo()
    fleet.add_job()
    fleet.add_job(name="other")
    with claimed(fleet) as first, claimed(fleet, "other") as second:
        plans = [(run, jobs.plan(run)) for run in (first, second)]
        kept = [jobs.hand_off(run, plan, run.session.handoff(run.claim.run)) for run, plan in plans]
    assert [len(plan.assignments) for plan in (*(plan for _, plan in plans), *kept)] == [1, 1, 1, 0]


@pytest.mark.parametrize("by_itself", [True, False])
def test_a_claim_that_is_gone_cancels_the_sandbox_unless_the_run_released_it(fleet, by_itself):
    fleet.add_job()
    with claimed(fleet) as run:
        end_run(run if by_itself else replace(run))
        assert watch._comes_to_a_stop(run, SimpleNamespace(wait=lambda _: False)) is not by_itself


def test_a_misnamed_killswitch_stops_a_run_before_it_is_committed(fleet):
    shop = fleet.add_repo()
    fleet.add_job()
    (fleet.folder / "killswitch.txt").touch()
    assert "exactly KILLSWITCH" in fleet.loops("run", "polish", expect=2).stderr
    assert (fleet.records, len(shop.subjects())) == ([], 1)
