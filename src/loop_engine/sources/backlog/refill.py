"""Asks for an inspection when a backlog runs low."""

from collections.abc import Iterator

from loop_engine.model import checklist, effects
from loop_engine.model.effects import Effect
from loop_engine.model.result import Result
from loop_engine.model.state import Seen
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.proposals import already_listed, as_backlog_items
from loop_engine.sources.source import Ending, Scene, Target

SOURCE = "refill"
SPARE_ITEMS = 2  # so that the next run need not refill it again

_GOAL = (
    "This repo's backlog is running low. Find real faults and gaps that are worth mending, each small enough for one "
    "tested change: wrong behaviour first, then missing tests of risky code, then docs that mislead."
)


def wanted(scene: Scene, target: Target, path: str, content: bytes | None) -> list[Task]:
    least, repo = scene.job.options.get("refill", 0), target.repo
    open_items = sum(not item.done for item in checklist.parse(content or b""))
    task = Task(
        id=fingerprint(repo.key, SOURCE, path),
        source=SOURCE,
        # Proposals that the owner has turned down are not made again while the list stays as it is.
        revision=fingerprint(repr(content)),
        repo=repo,
        title=f"Refill {path}",
        goal=_GOAL,
        context=already_listed(content),
        base=target.facts.head,
        lands="report",
        steps=("inspect",),
        most_findings=least + SPARE_ITEMS - open_items,
        why=f"The backlog had {open_items} open items.",
        memo={"path": path},
    )
    last = scene.control.state.job(scene.job.name).seen.get(task.id)
    found_nothing_here = last is not None and last.revision == target.facts.head
    is_due = open_items < least and scene.job.writes_prs and not found_nothing_here
    return [task] if is_due and scene.is_on_offer(task) else []


def sequel(task: Task, result: Result, target: Target) -> Task | None:
    return as_backlog_items(task, result, target, task.memo["path"]) if task.source == SOURCE else None


def finish(task: Task, ending: Ending) -> Iterator[Effect]:
    if task.source == SOURCE and ending.outcome == "delivered":
        yield effects.Mark(ending.job, task.id, Seen(task.base or "", ending.now))
