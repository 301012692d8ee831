"""Runs that die, overlap or are lied to."""

import hashlib
import itertools
import shutil
import signal
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest

from loop_engine.model import effects
from loop_engine.model.result import Attempt, CommandRun, Result, Usage
from loop_engine.run import jobs
from loop_engine.run.claim import ClaimLostError, start_run
from loop_engine.run.clock import Clock
from loop_engine.run.handoff import HandoffError
from loop_engine.run.perform import perform
from loop_engine.run.plan import hand_off, plan
from loop_engine.run.publish import publish
from loop_engine.run.session import open_session
from loop_engine.run.settle import settle_all
from loop_engine.run.work import work
from rig.fleet import Fleet, git


def kill_points(tmp_path, arrange, *args):
    """A fresh fleet for each point between two effects, in which a run has just been killed there."""
    for point in itertools.count(1):
        (tmp_path / str(point)).mkdir()
        fleet = Fleet(tmp_path / str(point))
        shop = arrange(fleet)
        fleet.env["DIE_AFTER"] = str(point)
        if fleet.loops(*args, module="rig.dying", expect=None).returncode != -signal.SIGKILL:
            assert point > 6
            return
        yield fleet, shop


def total(fleet, key):
    return sum(record[key] for record in fleet.records)


def assert_at_rest(fleet):
    assert [entry for entry in fleet.state["loops"].values() if "claim" in entry] == []
    assert (fleet.control.git("status", "-s"), list((fleet.root / "tmp").iterdir())) == ("", [])


@pytest.mark.parametrize("keeps_handoff", [True, False])
def test_a_run_killed_between_any_two_effects_is_finished_by_the_next(tmp_path, keeps_handoff):
    def arrange(fleet):
        shop = fleet.add_repo()
        fleet.add_job()
        if keeps_handoff:
            fleet.add_remote()
        return shop

    for fleet, shop in kill_points(tmp_path, arrange, "--now", "2026-06-01T02:00Z", "tick"):
        if not keeps_handoff:
            shutil.rmtree(fleet.folder / ".git/loop-engine/handoff", ignore_errors=True)
        fleet.loops("--now", "2026-06-01T02:05Z", "tick", expect=None)
        assert (shop.subjects(), shop.branches) == (["Renew the value", "The owner's edit"], [])
        assert (total(fleet, "prs_opened"), total(fleet, "prs_merged"), fleet.state["changes"]) == (1, 1, {})
        assert [record["reason"] for record in fleet.records][:-1] in ([], ["lost"])
        if keeps_handoff:
            assert sum(record["usage"]["agent_calls"] for record in fleet.records) == 1
        assert_at_rest(fleet)


def test_a_run_killed_while_it_updates_and_holds_a_change_doubles_nothing(tmp_path):
    def arrange(fleet):
        shop = fleet.add_repo()
        fleet.add_job(merges=False)
        fleet.run()
        shop.commit({"check.sh": "! grep new value.txt"})
        fleet.add_job()
        return shop

    for fleet, shop in kill_points(tmp_path, arrange, "run", "polish"):
        fleet.run()
        [change], [branch] = fleet.state["changes"].values(), shop.branches
        assert [reason["code"] for reason in change["reasons"]] == ["check-failed"]
        assert shop.subjects(branch).count("Merge the default branch") == 1
        assert sum(len(record["needs_you"]) for record in fleet.records) == 1
        assert_at_rest(fleet)


def test_a_slot_whose_run_dies_is_retried_only_once(fleet):
    fleet.add_job()
    for point in "1", "3":
        fleet.env["DIE_AFTER"] = point
        fleet.loops("--now", "2026-06-01T02:00Z", "tick", module="rig.dying", expect=-signal.SIGKILL)
        fleet.env["DIE_AFTER"] = "0"
    fleet.loops("--now", "2026-06-01T02:00Z", "tick", expect=1)
    assert [record["reason"] for record in fleet.records] == ["lost", "lost"]


@contextmanager
def planned(fleet, job="polish", clock=Clock()):  # noqa: B008 (it is frozen)
    with open_session(fleet.folder, clock) as session:
        run = start_run(session, jobs.read_control(session).schedule.find(job), scheduled=False)
        handoff = session.handoff(run.claim.run)
        run.assignments = hand_off(run, plan(run), handoff).assignments
        yield run, handoff


def test_a_live_claim_keeps_other_runs_off_its_job_and_its_task(fleet):
    fleet.add_repo()
    fleet.add_job()
    fleet.add_job(name="other")
    with planned(fleet):
        assert "already running" in fleet.loops("run", "polish", expect=2).stderr
        assert fleet.run(job="other")["tasks"] == []


def test_an_expired_claim_is_recorded_by_another_and_its_run_can_no_longer_publish(fleet):
    shop = fleet.add_repo()
    fleet.add_job(limits={"minutes": 10})
    git(fleet.add_remote().path, "clone", "-q", ".", fleet.root / "elsewhere")
    with planned(fleet, clock=Clock(timedelta(hours=-2))) as (run, handoff):
        work(handoff, 0, run.session.sandbox)
        fleet.folder = fleet.root / "elsewhere"
        fleet.run()
        with pytest.raises(ClaimLostError):
            publish(run, handoff)
    lost, _ = fleet.records
    assert (lost["status"], lost["reason"], lost["usage"]["usd"]) == ("failed", "lost", None)
    assert (len(shop.subjects()), shop.branches) == (2, [])


def test_a_run_that_read_the_state_before_another_updated_a_change_does_not_disown_it(fleet):
    shop = fleet.add_repo()
    fleet.add_job(merges=False)
    fleet.run()
    shop.commit({"check.sh": "! grep new value.txt"})
    fleet.add_job()
    fleet.add_job(name="other")
    with open_session(fleet.folder, Clock()) as session:
        slow = start_run(session, jobs.read_control(session).schedule.find("other"), scheduled=False)
        [stale] = slow.control.state.changes.values()
        fleet.run()
        settle_all(slow, None)
        perform(slow, [effects.Track(stale)])
    [change] = fleet.state["changes"].values()
    assert (change["head"], change["reasons"][0]["code"]) == (shop.git("rev-parse", *shop.branches), "check-failed")


def test_a_stop_between_work_and_publish_pushes_nothing(fleet):
    shop = fleet.add_repo()
    fleet.add_job()
    with planned(fleet) as (run, handoff):
        work(handoff, 0, run.session.sandbox)
        fleet.control.commit({"KILLSWITCH": ""})
        assert publish(run, handoff).reason == "halted"
    assert (len(shop.subjects()), shop.branches) == (1, [])


def test_a_plan_that_was_tampered_with_is_not_published(fleet):
    fleet.add_repo()
    fleet.add_job()
    with planned(fleet) as (run, handoff):
        path = handoff.folder / "plan.json"
        path.write_text(path.read_text().replace("Renew", "Other"))
        with pytest.raises(HandoffError):
            publish(run, handoff)


def adding(path):
    return f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"


@pytest.mark.parametrize(
    ("patch", "forgery", "code"),
    [
        ("--- a/value.txt\n+++ b/value.txt\n@@ -1 +1 @@\n-old\n+bad\n", {}, "check-failed"),
        (adding("outside.md"), {}, "path-not-allowed"),
        (adding(".git/hooks/a.txt"), {}, "bad-patch"),
        (adding("../a.txt"), {}, "bad-patch"),
        (adding(".github/a.txt"), {}, "needs-approval"),
        (adding("a.txt"), {"patch": "0" * 64}, "bad-result"),
        (adding("a.txt"), {"task": "another"}, "bad-result"),
        (adding("a.txt"), {"outcome": "merged"}, "bad-result"),
        (adding("a.txt"), {"attempts": (Attempt("a", Usage(1, -5, -5), 1),)}, "bad-result"),
        (adding("a.txt").replace("+x", "+ghp_" + "a1B2" * 9), {}, "secret"),
        (adding("a.txt"), {"attempts": ()}, "unverified"),
    ],
)
def test_a_forged_result_gets_no_merge(fleet, patch, forgery, code):
    shop = fleet.add_repo()
    fleet.add_job(allow_paths=["*.txt"])
    digest = hashlib.sha256(patch.encode()).hexdigest()
    green = Attempt("a", Usage(1), 1, checks=(CommandRun("verify", "sh check.sh", 0, 1),), patch=digest)
    with planned(fleet) as (run, handoff):
        task = run.assignments[0].task.id
        result = Result(task, "done", patch=digest, attempts=(green,))
        handoff.write_result(replace(result, **forgery), patch.encode())
        for path in handoff.folder.glob("results/another.*"):
            path.rename(path.with_name(path.name.replace("another", task)))
        [published] = publish(run, handoff).tasks
    assert (published.reasons[0].code, len(shop.subjects())) == (code, 1)
