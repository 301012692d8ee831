"""Signatures, early stops and lessons."""

from datetime import UTC, datetime

import pytest

from loop_engine.model.config import Repo
from loop_engine.model.reason import Reason
from loop_engine.model.record import Record, TaskEvidence, TaskRecord
from loop_engine.model.result import Attempt, CommandRun, Usage
from loop_engine.model.signature import signature
from loop_engine.model.task import Task
from loop_engine.views.lessons import lessons_for
from rig.fleet import BACKLOG, outcomes

NOW = datetime(2026, 10, 20, tzinfo=UTC)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1 failed in 0.12s", "1 failed in 13.40s"),
        ("2026-10-20T01:02:03.456Z timeout", "2026-11-01 23:59:59 timeout"),
        ("Tue Oct 20 01:02:03 UTC 2026", "Sun Nov  1 11:12:13 UTC 2026"),
        ('File "/tmp/pytest-3/a/tax.py", line 12', 'File "/var/x9/tax.py", line 340'),
        ("at run (src/a.js:10:5)", "at run (lib/b.js:99:17)"),
        ("<Rate at 0x7f2f5740ca10> in commit 1c52e86", "<Rate at 0x7f00aa> in commit 5d22108ab"),
        ("id 123e4567-e89b-12d3-a456-426614174000", "id 00000000-aaaa-4bbb-8ccc-426614174999"),
        ("request req_011CabcDEF12345xyz, pid 12", "request req_9zzzzzzzzzzzzzzz9, pid 9981"),
    ],
)
def test_times_paths_and_ids_make_no_difference(one, other):
    assert signature(one) == signature(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("assert 3 == 4", "assert 3 == 5"),
        ("1/5 tests passed", "4/5 tests passed"),
        ("assert 1234567 == 5", "assert 7654321 == 5"),
        ("3 failed in 1s", "1 failed in 1s"),
        ("FAILED tests/a.py::test_one", "FAILED tests/a.py::test_two"),
        ("KeyError: 'rate'", "KeyError: 'total'"),
    ],
)
def test_what_went_wrong_does(one, other):
    assert signature(one) != signature(other)


@pytest.mark.parametrize(
    ("check", "calls"),
    [("grep bad value.txt", 5), ("grep -q bad value.txt && date +%T.%N", 2)],
    ids=["each error is new", "the same error"],
)
def test_a_task_goes_on_only_while_its_tries_differ(fleet, check, calls):
    fleet.add_repo(files={"check.sh": f"if {check}; then exit 1; fi"})
    fleet.add_job("echo bad >> value.txt", limits={"attempts": 5})
    assert fleet.run(expect=1)["usage"]["agent_calls"] == calls


def test_what_mended_a_failure_reaches_the_next_task_in_that_repo_alone(fleet):
    check = "! grep -q bad value.txt || { echo Values need a full stop; exit 1; }"
    shop = fleet.add_repo(files={"check.sh": check, BACKLOG: "- [ ] Renew the value\n- [ ] Write the prompt down\n"})
    other = fleet.add_repo("other", {BACKLOG: "- [ ] Write the prompt down\n"})
    fleet.add_job(
        """prompt=$(cat); case $prompt in
        *'prompt down'*) echo "$prompt" > prompt.txt;;
        *'full stop'*) echo new. > value.txt; echo I ended the value with a dot;;
        *) echo bad > value.txt;; esac"""
    )
    assert outcomes(fleet.run("--repo", "shop")) == [("shop", "merged")]
    fleet.run()
    assert ("need a full stop" in shop.read("prompt.txt"), "with a dot" in shop.read("prompt.txt")) == (True, True)
    assert "full stop" not in other.read("prompt.txt")


def failed(number, output, code="verify-failed"):
    attempt = Attempt("a", Usage(), 1, Reason(code, "It failed."), (CommandRun("verify", "test", 1, 1, output),))
    task = TaskRecord(f"t{number}", "acme/shop", "failed", evidence=TaskEvidence(attempts=(attempt,)))
    return Record("polish", NOW, NOW, "failed", tasks=(task,))


def test_lessons_are_grouped_ranked_and_bounded():
    task = Task("t7", "test", Repo("acme", "shop"), "", "Cache the currency rates", None)
    records = [failed(number, f"{'noise ' * 900} number {number}") for number in range(100, 200)]
    records += [failed(number, f"flaky after {number} ms") for number in range(200, 204)]
    records += [failed(7, "its own"), failed(8, "currency rates missing"), failed(9, "currency rates", "rejected")]
    lessons = lessons_for(task, records)
    assert lessons.index("its own") < lessons.index("In 4 earlier tasks") < lessons.index("rates missing")
    assert (lessons.count("It failed."), len(lessons_for(task, records[:100])) < 3000) == (3, True)


def test_no_lesson_quotes_output_that_hidden_files_may_be_in():
    task = Task("t", "test", Repo("acme", "shop", hide_paths=("secret/",)), "", "", None)
    assert "salary" not in lessons_for(task, [failed(1, "salary: 100")])
