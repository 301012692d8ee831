"""Each place that a task can land, and the hooks of a source, through a source of the test's own."""

import json
from dataclasses import replace

from loop_engine.model import effects
from loop_engine.model.reason import Reason
from loop_engine.model.task import Task
from loop_engine.run import jobs
from loop_engine.run.clock import Clock
from loop_engine.run.session import open_session
from loop_engine.sources import backlog
from loop_engine.sources.source import Proposal, Source
from rig.fleet import BACKLOG, git


def run_source(fleet, monkeypatch, task_for, **hooks):
    """Runs the job with a source of the test's own."""
    monkeypatch.setattr(backlog, "SOURCE", Source(lambda scene: Proposal([task_for(scene)]), **hooks))
    with open_session(fleet.folder, Clock()) as session:
        return jobs.run_job(session, "polish")


def task_in_shop(scene, **keys):
    repo = scene.control.registry.find("shop")
    with scene.visit(repo) as target:
        return replace(Task("t", "test", repo, "Title", "Goal", target.facts.head), **keys)


def test_only_a_repair_starts_from_red_and_a_tasks_own_checks_count(fleet, monkeypatch):
    shop = fleet.add_repo(files={"value.txt": "bad\n"})
    fleet.add_job("grep -q 'test -e extra. exited' && touch extra; echo new > value.txt")
    record = run_source(fleet, monkeypatch, lambda scene: task_in_shop(scene, repairs=True, checks=("test -e extra",)))
    assert (record.prs_merged, record.usage.agent_calls, "extra" in shop.files()) == (1, 2, True)


def test_a_task_can_resolve_a_conflict_in_an_existing_change(fleet, monkeypatch):
    shop = fleet.add_repo(files={"check.sh": "! grep '^<<<<<<<' value.txt"})  # markers break most real builds
    fleet.add_job(merges=False)
    fleet.run()
    shop.commit({"value.txt": "theirs\n"})
    fleet.add_job("grep -q 'still has conflict markers' && echo both > value.txt; touch note")

    def resolve(scene):
        [change] = scene.control.state.changes.values()
        return task_in_shop(scene, lands="existing-change", change=change.task, base=change.head, merge_in=shop.head)

    assert run_source(fleet, monkeypatch, resolve).tasks[0].outcome == "merged"
    assert (shop.read("value.txt"), shop.read(BACKLOG)[:5]) == ("both\n", "- [x]")


def test_a_report_task_changes_no_target(fleet, monkeypatch):
    shop = fleet.add_repo()
    fleet.add_job("echo new > value.txt; echo All is well")
    finish = lambda task, result, ending: [effects.WriteReport("reports/a.md", result.text)]  # noqa: E731
    record = run_source(fleet, monkeypatch, lambda scene: task_in_shop(scene, lands="report"), finish=finish)
    assert (record.status, fleet.control.read("reports/a.md"), len(shop.subjects())) == ("success", "All is well", 1)


def test_a_task_can_start_a_new_repo_but_not_with_an_agents_workflow(fleet, monkeypatch):
    fleet.add_repo()
    fleet.add_job("echo true > check.sh; mkdir .github; touch .github/own.yml")

    def new_repo(scene):
        task = task_in_shop(scene, lands="new-repo", base=None)
        return replace(task, repo=replace(task.repo, name="new", path="../new.git"))

    assert run_source(fleet, monkeypatch, new_repo).reason == "needs-approval"
    assert ((fleet.root / "new.git").exists(), fleet.state.get("skips", {})) == (False, {})
    fleet.add_job("echo true > check.sh")
    assert run_source(fleet, monkeypatch, new_repo).status == "success"
    assert git(fleet.root / "new.git", "ls-tree", "--name-only", "main") == "check.sh"


def test_a_sources_check_can_refuse_a_patch(fleet, monkeypatch):
    shop = fleet.add_repo()
    fleet.add_job()

    def check(task, diff):
        return [Reason("rewritten", f"{diff.before['value.txt']} became {diff.after['value.txt']}")]

    [task] = run_source(fleet, monkeypatch, task_in_shop, check=check).tasks
    assert (task.outcome, task.reasons[0].text, shop.branches) == ("refused", "b'old\\n' became b'new\\n'", [])
    assert json.dumps(fleet.state["skips"]).count("rewritten") == 1
