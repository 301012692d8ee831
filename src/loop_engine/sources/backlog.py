"""Works through each repo's checklist, top item first, taking the repos in rotation."""

import graphlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from loop_engine.model import effects
from loop_engine.model.config import ORDINARY_LANE, Job
from loop_engine.model.control import Control
from loop_engine.model.effects import Effect
from loop_engine.model.markdown import inert
from loop_engine.model.result import Result
from loop_engine.model.scope import candidates
from loop_engine.model.state import Need
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources import checklist
from loop_engine.sources.checklist import Item
from loop_engine.sources.source import Ending, Proposal, Scene, Target

NAME = "backlog"
DEFAULT_FILE = "docs/IMPROVEMENTS.md"


def plan(scene: Scene) -> Proposal:
    job, control, proposal = scene.job, scene.control, Proposal()
    policy = control.settings.rotation_policy
    limit = scene.most_tasks(policy.repos_per_run * policy.items_per_repo)
    repos = (scene.only,) if scene.only else candidates(job, control.registry)
    owner = None if _moves_the_fleets_cursor(job, control) else job.name
    start = cursor = control.state.rotation_cursor if owner is None else control.state.job(owner).cursor or 0
    for step in range(len(repos)):
        repo, after = repos[(start + step) % len(repos)], (start + step + 1) % len(repos)
        wanted = min(policy.items_per_repo, limit - len(proposal.tasks))
        with scene.visit(repo) as target:
            for task in _tasks_in(scene, target, proposal)[:wanted] if target else ():
                proposal.tasks.append(replace(task, memo={"cursor": [owner, cursor, after]}))
                cursor = after
        if len(proposal.tasks) >= limit and not scene.only:
            return proposal
    # Every repo had its turn, so the last task brings the cursor back. It may stop short of that.
    for task in proposal.tasks[-1:]:
        proposal.tasks[-1] = replace(task, memo={"cursor": [*task.memo["cursor"][:2], start]})
    return replace(proposal, tasks=[replace(task, memo={}) for task in proposal.tasks]) if scene.only else proposal


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    if "cursor" in task.memo and result.outcome not in ("deferred", "lost"):
        yield effects.MoveCursor(*task.memo["cursor"])


def _moves_the_fleets_cursor(job: Job, control: Control) -> bool:
    """rotation_cursor belongs to the first ordinary backlog job. Any other keeps a cursor of its own."""
    sharers = (
        each
        for each in control.schedule.loops
        if each.source == NAME and each.repos in (None, "rotation") and each.worked_by == ORDINARY_LANE
    )
    return next(sharers, None) == job


def _tasks_in(scene: Scene, target: Target, proposal: Proposal) -> list[Task]:
    """The repo's tasks that are ready, best first. What else there is to say goes into `proposal`."""
    repo, state, name = target.repo, scene.control.state, scene.job.options.get("file", DEFAULT_FILE)
    places = dict.fromkeys((name, str(PurePosixPath(repo.dir, name))))
    path, content = next(((path, found) for path in places if (found := target.read(path)) is not None), (name, None))
    items = checklist.parse(content or b"")
    tasks = {item: _task(scene, target, path, item, items) for item in items if not item.done}
    done = {item.label.lower() for item in items if item.done and item.label}
    ready = [task for item, task in tasks.items() if done.issuperset(map(str.lower, item.needs))]
    offered = list({task.id: task for task in reversed(ready) if scene.is_on_offer(task)}.values())[::-1]

    current = {(task.id, task.revision) for task in tasks.values()}
    # A reverted item stays ticked until its revert has merged.
    reverting = any(change.repo == repo.key and change.kind == "revert" for change in state.changes.values())
    for task_id, entry in () if reverting else state.skips.items():
        if (entry.repo, entry.source) == (repo.key, _source_of(path)) and (task_id, entry.revision) not in current:
            proposal.effects.append(effects.Unskip(task_id))

    limit, room = scene.job.limits.open_prs, scene.room_in(repo)
    full = f"{scene.job.name} has {limit} open changes here and starts no more. Merge or close one."
    for key, code, text in (
        (f"backlog:{repo.key}:{path}", "backlog-invalid", _fault(items, path)),
        (f"open-prs:{repo.key}:{scene.job.name}", "open-prs", full if offered and room <= 0 else None),
    ):
        proposal.effects.append(effects.Raise(Need(key, code, text, repo.key)) if text else effects.Clear(key))
    if remark := _remark(content is not None, len(tasks), len(offered), room):
        proposal.remarks.append(f"{repo.full_name}: {remark.format(path=path)}")
    return offered[: max(room, 0)]


def _remark(has_file: bool, open_items: int, offered: int, room: int) -> str | None:
    if not has_file:
        return "it has no {path}"
    if not open_items:
        return "{path} has no open item"
    if not offered:
        return "each open item is in a change, on the skip list or waiting for another"
    return "it has as many open changes as limits.open_prs allows" if room <= 0 else None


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
        revision=fingerprint(item.title, *item.detail.split(), *(item.paths or ())),
        repo=repo,
        title=heading,
        goal=f"{heading}\n\n{item.detail}".strip(),
        base=target.facts.head,
        why=f"It was the first item ready in {inert(path)}, at line {item.line}.",
        allow_paths=item.paths,
        edits=(item.tick(path, today),),
    )


def _fault(items: list[Item], path: str) -> str | None:
    labels = {item.label.lower() for item in items if item.label}
    waiting = [item for item in items if not item.done]
    for item in waiting:
        if unknown := [need for need in item.needs if need.lower() not in labels]:
            return f"{path}, line {item.line}, needs {unknown[0]}, but no item has that id. Correct or remove it."
    try:
        graph = {item.label.lower(): [need.lower() for need in item.needs] for item in waiting if item.label}
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return f"In {path}, items need each other: {' -> '.join(error.args[1]).upper()}. Remove one of those needs."
    return None
