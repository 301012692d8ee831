"""A repo's checklist as tasks."""

import posixpath
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from loop_engine.model import checklist, effects
from loop_engine.model.checklist import Item
from loop_engine.model.config import Job
from loop_engine.model.markdown import inert
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.proposals import BACKLOG
from loop_engine.sources.source import Proposal, Scene, Target

NAME = "backlog"


def read_list(job: Job, target: Target) -> tuple[str, bytes | None]:
    """Its path and content. It lies at the root, or else under the repo's `dir`."""
    name = posixpath.normpath(job.options.get("file", BACKLOG))  # git knows no ./TODO.md
    places = dict.fromkeys((name, str(PurePosixPath(target.repo.dir, name))))
    return next(((path, found) for path in places if (found := target.read(path)) is not None), (name, None))


def offered(scene: Scene, target: Target, path: str, content: bytes | None, proposal: Proposal) -> list[Task]:
    """The tasks that are ready, best first. What else there is to say goes into `proposal`."""
    repo, state = target.repo, scene.control.state
    items = checklist.parse(content or b"")
    tasks = {item: _task(scene, target, path, item, items) for item in items if not item.done}
    done = {item.label.lower() for item in items if item.done and item.label}
    free = (
        task for item, task in tasks.items() if scene.is_on_offer(task) and done.issuperset(map(str.lower, item.needs))
    )
    ready = list({task.id: task for task in reversed(list(free))}.values())[::-1]

    current = {(task.id, task.revision) for task in tasks.values()}
    # A reverted item stays ticked until its revert has merged.
    reverting = any(change.repo == repo.key and change.kind == "revert" for change in state.changes.values())
    for task_id, entry in () if reverting else state.skips.items():
        if (entry.repo, entry.source) == (repo.key, _source_of(path)) and (task_id, entry.revision) not in current:
            proposal.effects.append(effects.Unskip(task_id))

    if not ready:
        proposal.remarks.append(f"{repo.full_name}: {_why_none(path, content is not None, bool(tasks))}")
    return ready


def count_skipped(scene: Scene, target: Target, path: str, items: list[Item]) -> int:
    skips = scene.control.state.skips
    tasks = (task for item, task in as_tasks(scene, target, path, items).items() if not item.done)
    return sum(task.id in skips and skips[task.id].revision == task.revision for task in tasks)


def _why_none(path: str, has_file: bool, has_open_items: bool) -> str:
    if has_open_items:
        return "each open item is in a change, on the skip list or waiting for another"
    return f"{path} has no open item" if has_file else f"it has no {path}"


def _source_of(path: str) -> str:
    return f"{NAME}:{path}"


def _task(scene: Scene, target: Target, path: str, item: Item, items: list[Item]) -> Task:
    repo = target.repo
    # An id such as A2 survives rewording. A label such as "Bug" is no id.
    is_id = item.label and any(map(str.isdigit, item.label)) and sum(each.label == item.label for each in items) == 1
    heading = f"{item.label}: {item.title}" if item.label else item.title
    today = scene.now.astimezone(ZoneInfo(scene.job.timezone)).date().isoformat()
    return Task(
        id=fingerprint(repo.key, _source_of(path), (item.label if is_id and item.label else heading).lower()),
        source=_source_of(path),
        revision=fingerprint(item.title, *item.detail.split(), *(item.paths or ()), *filter(None, [item.agent])),
        repo=repo,
        title=heading,
        goal=f"{heading}\n\n{item.detail}".strip(),
        base=target.facts.head,
        why=f"It was the first item ready in {inert(path)}, at line {item.line}.",
        allow_paths=item.paths,
        edits=(item.tick(path, today),),
    )


def as_tasks(scene: Scene, target: Target, path: str, items: list[Item]) -> dict[Item, Task]:
    return {item: _task(scene, target, path, item, items) for item in items}
