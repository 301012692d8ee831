"""How a mission ends: its hand-off, or for one that was only planned, its reports."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from loop_engine.model import checklist, effects, mission
from loop_engine.model.alerts import Bullet, Message
from loop_engine.model.checklist import Item
from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Effect
from loop_engine.model.markdown import fenced, inert
from loop_engine.model.result import Frame
from loop_engine.model.task import Task
from loop_engine.model.text import decoded
from loop_engine.sources.backlog import items as backlog
from loop_engine.sources.source import Scene, Target
from loop_engine.store.records import latest_records

RECORDS_READ = 100
LONGEST_ACCOUNT, LONGEST_FRAME = 600, 50_000
BY_THE_ENGINE = "by-the-engine"  # the revision of a hand-off that no agent wrote


def handoff(scene: Scene, target: Target, folder: str, items: list[Item], frame: Frame) -> Task:
    path, skips = f"{folder}/{mission.ROADMAP}", scene.control.state.skips
    ids = {item: task.id for item, task in backlog.as_tasks(scene, target, path, items).items()}
    records = reversed(latest_records(scene.files, scene.now, limit=RECORDS_READ, job=scene.job.name))
    tried = {task.id: task for record in records for task in record.tasks}

    def state_of(item: Item) -> str:
        if item.done:
            return "ticked" + (f", in {inert(task.url)}" if (task := tried.get(ids[item])) and task.url else "")
        return f"open: given up on ({skips[ids[item]].code})" if ids[item] in skips else "open"

    said = [(item, tried[ids[item]].text[-LONGEST_ACCOUNT:]) for item in items if ids[item] in tried]
    accounts = "".join(
        f"\n\nThe builder of {item.label or item.title} said:\n\n{fenced(text)}" for item, text in said if text
    )
    return Task(
        id="",
        source="",
        repo=target.repo,
        title=f"Hand off {PurePosixPath(folder).name}",
        goal=f"Write the hand-off of the mission in {folder}.\n\n{frame.text[:LONGEST_FRAME]}{accounts}",
        context=_facts([f"{_name(item)}: {state_of(item)}" for item in items]),
        base=target.facts.head,
        steps=("handoff",),
        papers=folder,
        done_when=frame.checks,
        allow_paths=mission.only_papers(folder, mission.HANDOFF),
        checked_by_source=True,
        why="It ends a mission.",
        memo={"items": len(items), "open": sum(not item.done for item in items)},
    )


def without_an_agent(task: Task) -> Task:
    text = (
        f"# Hand-off\n\nNo agent could write this, and the checks in {mission.GOAL} were not run.\n\n{task.context}\n"
    )
    return replace(task, revision=BY_THE_ENGINE, steps=(), writes={f"{task.papers}/{mission.HANDOFF}": text.encode()})


def announcement(task: Task, frame: Frame | None = None, url: str | None = None) -> Effect:
    """In figures alone, which any control repo may hold. Without a frame, the final checks were not run."""
    failing = sum(check.passed_before is False for check in frame.checks) if frame else None
    total, left = task.memo["items"], task.memo["open"]
    checks = "its final checks were not run" if failing is None else f"{failing} of its final checks fail"
    told = Bullet(f"{total - left} of {total} items are done, and {checks}. The hand-off says more.", url)
    title, advice = f"The mission in {task.repo.full_name} has ended", "Read the hand-off."
    return effects.Announce(
        Message(f"mission:{task.id}", "NEEDS YOU" if left or failing != 0 else "OK", title, (told,), advice)
    )


def dropping(repo: Repo, plan: str) -> Effect:
    title = f"The mission in {repo.full_name} was dropped"
    told = "It has no roadmap on the default branch. Its plan may have been put off, lost or closed."
    return effects.Announce(Message(f"mission:{plan}", "NEEDS YOU", title, (Bullet(told),), "Give the goal again."))


def plan_reports(task: Task, diff: Diff) -> Iterator[Effect]:
    papers = {PurePosixPath(path).name: decoded(diff.after.get(path)) + "\n" for path in diff.paths}
    items = checklist.parse(papers.get(mission.ROADMAP, "").encode())
    papers[mission.HANDOFF] = (
        f"# Hand-off\n\nThis mission was only planned, at {task.base}. Nothing was built, and nothing was sent to "
        f"{task.repo.full_name}. What was decided is in {mission.GOAL} and {mission.SPEC}. To have it built, commit "
        f"{mission.ROADMAP} there as a backlog.\n\n{_facts([f'{_name(item)}: open' for item in items])}\n"
    )
    for name, text in papers.items():
        yield effects.WriteReport(f"reports/missions/{PurePosixPath(task.papers).name}/{name}", text, task.repo.key)


def _name(item: Item) -> str:
    return inert(f"{item.label or ''} {item.title.partition(' (done ')[0]}")


def _facts(lines: list[str]) -> str:
    return "## What the engine found\n\n### The roadmap\n\n" + "\n".join(f"- {line}" for line in lines)
