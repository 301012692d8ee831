"""No build is paid for that could not be judged, and no patch is judged twice."""

import time
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from loop_engine.attempt.probe import why_it_cannot_start
from loop_engine.attempt.site import Site
from loop_engine.checks.bench import Bench
from loop_engine.git import Git
from loop_engine.model.budget import Budget
from loop_engine.model.config import Repo
from loop_engine.model.record import Record, TaskEvidence, TaskRecord
from loop_engine.model.result import Attempt, Judgement, Usage
from loop_engine.model.task import Agent, Assignment, Task
from loop_engine.run.rejections import rejected_before
from loop_engine.sandbox import Sandbox
from rig.fleet import GOOD_EDIT, codes, outcomes, write_files

PASS, FAIL = (f"""echo '{{"verdict": "{verdict}", "reasons": ["Too plain."]}}'""" for verdict in ("pass", "fail"))
TASK = Task("t", "test", Repo("acme", "shop"), "Title", "Goal", None)


def add_judged_job(fleet, judge, builder=GOOD_EDIT, **keys):
    fleet.settings["agents"]["critic"] = {"command": ["sh", "-c", judge]}
    fleet.add_job(builder, **{"judge": "critic"} | keys)


def steps(record):
    return [attempt["step"] for task in record["tasks"] for attempt in task["evidence"]["attempts"]]


def add_fake_claude(fleet, script):
    (fake := fleet.root / "fake/claude").parent.mkdir()
    fake.write_text(f"#!/bin/sh\n{script}")
    fake.chmod(0o755)
    fleet.env |= {"PATH": f"{fake.parent}:{fleet.env['PATH']}", "ANTHROPIC_API_KEY": "dummy-key"}


@pytest.mark.parametrize("confined", [True, False])
def test_only_a_judge_that_is_surely_missing_is_called_so(tmp_path, confined, bwrap):
    outside = tmp_path / "home/judge.sh"
    write_files(tmp_path, {"home/judge.sh": "#!/bin/sh\n"})
    outside.chmod(0o755)
    bench = Bench(Git.scratch(tmp_path / "git"), Sandbox(wanted=confined), tmp_path, time.monotonic() + 600, "")
    site = Site(Assignment(replace(TASK, writes={"judge.py": b""}), (), Budget()), bench)
    lines = ["said=$(cat); nope", "if nope; then :; fi", "nope () { :; }", "nope || true", "cd .", f"sh {outside} -v"]
    fit = [["cat"], [str(outside)], ["sh", str(outside)], ["sh", "judge.py"], ["sh", "-e", "nope.sh"]]
    unfit = [["nope"], ["./judge.py"], ["sh", "nope.sh"], ["sh", "/nope.sh"], ["sh", "-c", "nope --strict"]]
    commands = [*fit, *(["sh", "-c", line] for line in lines), *unfit]
    assert [each for each in commands if why_it_cannot_start(site, Agent("j", "", command=tuple(each)))] == unfit


def test_a_missing_command_judge_is_found_before_the_build_and_the_next_one_serves(fleet):
    fleet.add_repo()
    fleet.settings["agents"]["absent"] = {"command": ["no-such-judge"]}
    fleet.add_job(judge="absent")
    record = fleet.run(expect=1)
    assert (outcomes(record), codes(record), steps(record)) == ([("shop", "deferred")], ["agent-missing"], [])
    assert "absent needs no-such-judge" in fleet.needs[0]["text"]
    fleet.settings["agents"]["critic"] = {"command": ["sh", "-c", PASS]}
    fleet.add_job(judge=["absent", "critic"])
    assert (steps(fleet.run()), fleet.needs) == (["build", "judge"], [])


def test_once_a_judges_key_is_refused_the_run_builds_no_more(fleet, bwrap):
    for name in "ab":
        fleet.add_repo(name)
    add_fake_claude(fleet, """echo '{"type": "result", "is_error": true, "api_error_status": 401, "result": "No"}'""")
    fleet.add_job(judge="claude")
    record = fleet.run(expect=1)
    assert (codes(record), steps(record)) == (["agent-login"] * 2, ["build", "judge"])


def test_too_few_calls_for_a_build_and_its_judge_start_no_build(fleet):
    fleet.add_repo()
    add_judged_job(fleet, FAIL, limits={"calls": 1})
    record = fleet.run(expect=1)
    assert (outcomes(record), steps(record), fleet.state.get("skips")) == ([("shop", "deferred")], [], None)
    assert 'cannot pay for a build and its judge. Raise the job\'s "limits".' in fleet.needs[0]["text"]
    add_judged_job(fleet, FAIL, "date +%N > value.txt", limits={"calls": 3})
    record = fleet.run(expect=1)
    assert (codes(record), steps(record)) == (["rejected"], ["build", "judge"])


def test_the_fleets_last_cents_start_no_build_that_needs_a_judge(fleet, bwrap):
    fleet.add_repo()
    add_fake_claude(fleet, "exit 1")
    fleet.settings["limits"] = {"day": {"usd": 10}}
    write_files(fleet.folder, {"state.json": {"spending": {"day": "2026-10-20", "in_day": {"usd": 9.9}}}})
    fleet.add_job(agent="claude", judge="claude:opus")
    record = fleet.run(now="2026-10-20T01:00Z")
    assert (codes(record), steps(record), fleet.needs) == (["fleet-budget"], [], [])


def test_a_patch_that_was_rejected_before_a_deferral_is_not_judged_again(fleet):
    shop = fleet.add_repo()
    add_judged_job(fleet, FAIL, f"grep -q 'Your last attempt failed' && exit 127; {GOOD_EDIT}")
    first = fleet.run(expect=1)
    assert (outcomes(first), steps(first)) == ([("shop", "deferred")], ["build", "judge", "build"])
    add_judged_job(fleet, PASS)
    second = fleet.run(expect=1)
    assert (codes(second), steps(second), shop.read("value.txt")) == (["rejected"], ["build", "build"], "old\n")
    assert "Too plain." in second["tasks"][0]["reasons"][0]["text"]


def test_a_task_that_has_ended_since_starts_with_no_verdicts():
    def record(outcome, patch, task="t"):
        evidence = TaskEvidence(attempts=(Attempt("j", Usage(), 1, patch=patch, judgement=Judgement(False, "No")),))
        now = datetime.now(UTC)
        return Record("polish", now, now, "failed", tasks=(TaskRecord(task, "acme/shop", outcome, evidence=evidence),))

    newest_first = [record("deferred", "x", "other"), record("deferred", "a"), record("refused", "b")]
    assert rejected_before(TASK, [*newest_first, record("deferred", "c")]) == {"a": "No"}
