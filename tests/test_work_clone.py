"""Work's own clone of a public target."""

import pytest

from loop_engine.model.budget import Budget
from loop_engine.model.config import Repo
from loop_engine.model.task import Assignment, Task
from loop_engine.run import work
from loop_engine.run.handoff import Handoff, Plan
from loop_engine.sandbox import Sandbox
from rig.fleet import git


@pytest.mark.parametrize(
    ("status", "times", "outcome"), [(502, 2, "done"), (502, 3, "lost"), (None, 99, "lost"), (404, 1, "blocked")]
)
def test_an_outage_is_waited_out_and_is_never_the_repos_fault(fleet, hub, monkeypatch, status, times, outcome):
    monkeypatch.setattr(work, "FETCH_PAUSES", (0, 0))
    fleet.add_hosted(private=False)
    origin, handoff = f"{hub.url}/acme/shop.git", Handoff(fleet.root / "handoff")
    base = git(fleet.root, "ls-remote", origin, "main").split()[0]
    task = Task("t", "test", Repo("acme", "shop", verify=("true",)), "Title", "Goal", base)
    handoff.write_plan(Plan("r", "j", "test", (Assignment(task, (), Budget(minutes=10), origin=origin),)))
    if status:
        hub.faults.fail("GET", "*/info/refs", status, times=times)
    else:
        hub.faults.drop("GET", "*/info/refs", times=times)
    assert work.work(handoff, 0, Sandbox(), fleet.root).outcome == outcome
