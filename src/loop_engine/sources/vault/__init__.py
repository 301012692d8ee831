"""Keeps an Obsidian vault navigable and writes its weekly journal, in one change that is the owner's to merge."""

from collections.abc import Iterator

import msgspec

from loop_engine.model import effects
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Effect
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.state import Seen
from loop_engine.model.task import Task
from loop_engine.sources.source import Ending, Proposal, Scene, Source
from loop_engine.sources.vault import filing, review, rules
from loop_engine.sources.vault.layout import Layout
from loop_engine.sources.vault.scan import Scan
from loop_engine.sources.vault.settings import SETTINGS
from loop_engine.sources.vault.visit import Visit


def plan(scene: Scene) -> Proposal:
    job, proposal = scene.job, Proposal()
    # The usual default, every repo in the rotation, would put a journal in each.
    if not (isinstance(job.repos, tuple) and job.repos):
        return Proposal(remarks=[f'name the vault in the "repos" of {job.name}, as a list'])
    for repo in scene.repos:
        with scene.visit(repo) as target:
            if target:
                Visit(scene, target, proposal).look()
    return proposal


def check(task: Task, diff: Diff) -> Iterator[Reason]:
    return rules.broken(msgspec.convert(task.memo["layout"], Layout), task.memo["hubs"], diff)


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    # The journal may have opened the change in this run, whatever became of the agent's patch.
    change = ending.change
    diff = ending.diff if change and change.head != task.base else None
    if not (diff or ending.outcome == "delivered"):
        return
    memo, repo = task.memo, task.repo.key
    asked, shape = memo["asked"], memo["shape"]
    if diff:
        after = Scan.of(msgspec.convert(memo["layout"], Layout), diff.after)
        left = (path for path in asked if path in after.untyped or path in after.orphans)
        asked, shape = {path: filing.question(after, path, memo["hubs"]) for path in left}, after.shape
    for path, question in asked.items():
        yield effects.Mark(ending.job, filing.key_of(repo, path), Seen(question, ending.now))
    if task.command or task.then:
        yield effects.Mark(ending.job, f"map:{repo}", Seen(shape, ending.now))
    if diff and change:
        if task.lands == "new-change":
            yield from review.asking(change, ())
        files = {*memo["files"], *diff.paths}
        yield review.comment(task.repo, change, review.account(memo["before"], after, files))


SOURCE = Source(plan, check, finish, settings=SETTINGS)
