"""The lab job: a frozen goal, a fresh judge, and a file for each experiment."""

import re
from datetime import UTC, datetime

import pytest

from loop_engine.model.config import Repo
from loop_engine.model.result import Finding, Frame, Inspection, Result
from loop_engine.model.task import Task
from loop_engine.model.telling import PROVISIONAL_TITLE
from loop_engine.run.clock import Clock
from loop_engine.run.jobs import run_job
from loop_engine.run.session import open_session
from loop_engine.run.wording import title_of, titled
from rig.fleet import codes, outcomes
from rig.shipped import add_shipped_job, by_step, say, told, written

FRAME = {
    "goal": "Greet the user by name. It needs no setting.",
    "checks": [{"text": "Greets", "command": "grep -q Hello greet.txt"}, "Is polite", "Keeps the value"],
}
RULINGS = [{"check": number, "verdict": "pass", "evidence": "greet.txt"} for number in (2, 3)]
PASS = say({"verdict": "pass", "reasons": ["It greets."], "checks": RULINGS})
FAIL = say({"verdict": "fail", "reasons": ["Too curt."]})
BUILD = "case $prompt in *'Too curt'*) echo Hello, friend;; *) echo Hello;; esac > greet.txt"


def add_lab(fleet, judge=PASS, build=BUILD, frame=""):
    add_shipped_job(fleet, "lab", by_step(frame=f"{frame}\n{say(FRAME)}", build=build, judge=judge))


def test_one_retry_with_a_fresh_judge_and_every_verdict_kept_with_its_patch(fleet):
    shop = fleet.add_repo()
    add_lab(fleet, f"if grep -q friend greet.txt; then {PASS}; else {FAIL}; fi", frame=told("three different ideas"))
    record = fleet.run(job="lab")
    assert (outcomes(record), shop.read("greet.txt")) == ([("shop", "merged")], "Hello, friend\n")
    [(name, text)] = written(fleet, "experiments").items()
    assert name == f"{record['started'][:10]}-shop-greet-the-user-by-name.md"
    headings = ["The goal, frozen before the build", "Verdict 1: fail", "Verdict 2: pass", "Overall: VERIFIED"]
    assert re.findall("(?m)^## (.*)", text) == headings
    first, second = re.findall(r"sha256:(\w+)", text)
    assert first != second == record["tasks"][0]["evidence"]["patch"]
    assert "`grep -q Hello greet.txt` failed before" in text
    assert shop.subjects()[0] == "Greet the user by name"


def test_twice_rejected_it_is_closed_with_its_branch_kept_and_the_repo_gets_another_turn(fleet, hub):
    shop = fleet.add_hosted()
    add_lab(fleet, FAIL)
    assert codes(fleet.run(job="lab", expect=1)) == ["rejected"]
    [pull], [text] = shop.pulls.values(), written(fleet, "experiments").values()
    assert (pull.state, len(shop.branches), "greet.txt" in shop.files()) == ("closed", 2, False)
    assert ("Verdict 2: fail" in text, "/pull/1 (closed" in text) == (True, True)
    assert text.endswith("## Overall: NOT VERIFIED\n")

    # A framed task may not find nothing to do. Its file stands beside the first, though the names would be the same.
    add_lab(fleet, build="echo Nothing is needed.", frame=told("An earlier run took this on"))
    assert codes(fleet.run(job="lab", expect=1)) == ["no-change"]
    files = written(fleet, "experiments")
    [later] = (each for each in files.values() if each != text)
    assert (len(files), "changed nothing" in later, later.endswith("NOT VERIFIED\n")) == (2, True, True)
    assert len(fleet.state["skips"]) == 1


def test_a_repo_gets_another_turn_though_its_last_two_ended_in_one_second(fleet, monkeypatch):
    fleet.add_repo()
    add_lab(fleet, build="echo Nothing is needed.")
    monkeypatch.setattr(Clock, "now", lambda clock: datetime(2026, 11, 1, 2, 15, tzinfo=UTC))
    turns = []
    for _ in range(3):
        with open_session(fleet.folder, Clock()) as session:
            turns += (task.outcome for task in run_job(session, "lab").tasks)
    assert turns == ["failed"] * 3


def test_a_public_control_repo_does_not_name_a_private_repos_experiment(fleet, hub):
    fleet.add_hosted(private=True)
    control = hub.add_repo("acme/control")
    add_lab(fleet)
    fleet.control.git("remote", "add", "origin", control.clone_url)
    fleet.control.git("push", "-qf", control.clone_url.replace("//", f"//x:{hub.token.value}@"), "main")
    assert fleet.run(job="lab")["prs_opened"] == 1
    kept = {path: control.read(path) for path in control.files() if path.startswith(("experiments", "runs", "state"))}
    assert ("greet the user" in str(kept).lower().replace("-", " "), "-shop-lab.md" in str(kept)) == (False, True)


@pytest.mark.parametrize(
    "history",
    [
        {"experiments/2026-10-24-shop-api-mail-preview.md": "# Under another name for the job"},
        {
            "experiments/2026-10-17-blog-older.md": "",
            "runs/20261024T005400Z-lab.json": {
                "loop": "lab",
                "started": "2026-10-24T00:54:00Z",
                "ended": "2026-10-24T00:52:37Z",
                "status": "success",
                "repos_touched": ["shop-api"],
            },
        },
        {"state.json": {"loops": {"lab": {"seen": {"acme/shop-api": {"revision": "", "at": "2026-10-24T00:54:00Z"}}}}}},
    ],
    ids=["an old experiment", "an old record", "the state"],
)
def test_it_picks_at_random_but_never_the_last_runs_repo(fleet, history, monkeypatch):
    for name in ("shop", "shop-api", "blog"):
        fleet.add_repo(name)
    fleet.control.commit(history)
    add_lab(fleet)
    monkeypatch.setattr(Clock, "now", lambda clock: moment)  # the pick follows from the run's id, to the second
    picks = []
    for day in *range(1, 7), 1:
        moment = datetime(2026, 11, day, 2, 15, tzinfo=UTC)
        with open_session(fleet.folder, Clock(), dry=True) as session:
            picks += (task.repo.name for task in run_job(session, "lab").tasks)
    assert (set(picks), picks[6:]) == ({"shop", "blog"}, picks[:1])


@pytest.mark.parametrize(
    ("keys", "title"),
    [
        (
            {"frame": Frame("Read v1.2 files, e.g. old ones. More.", ()), "text": "I did it"},
            "Read v1.2 files, e.g. old ones",
        ),
        ({"text": 'Done.\n\n- Round half up.\n{"fixes": []}'}, "Round half up"),
        (
            {"text": '{"a": "b c d"}', "inspection": Inspection((Finding("The port is wrong", ""),), "")},
            "The port is wrong",
        ),
        ({"text": "Fixes #7 [skip ci] for @ann"}, "Fixes, see #7 (skip ci) for \N{FULLWIDTH COMMERCIAL AT}ann"),
        ({"text": ""}, "Lab in shop"),
    ],
)
def test_a_title_says_what_was_done_and_commands_nothing(keys, title):
    task = Task("1", "repos", Repo("acme", "shop"), "Lab in shop", "", "0", memo={PROVISIONAL_TITLE: True})
    assert title_of(titled(task, Result("1", "done", patch="0" * 64, **keys))) == title
