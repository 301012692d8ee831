"""A repo's checklist as tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence

from loop_engine.model import effects
from loop_engine.model.checklist import Item
from loop_engine.model.markdown import inert
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.source import Proposal, Scene, Target


def as_tasks(scene: Scene, target: Target, path: str, items: Sequence[Item]) -> dict[Item, Task]:
    repo, bearers, today = target.repo, Counter(item.label for item in items), scene.today.isoformat()

    def task(item: Item) -> Task:
        heading = f"{item.label}: {item.title}" if item.label else item.title
        # An id such as A2 survives rewording. A label such as "Bug" is no id.
        name = item.label if item.label and any(map(str.isdigit, item.label)) and bearers[item.label] == 1 else heading
        return Task(
            id=fingerprint(repo.key, _source_of(path), name.lower()),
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

    return {item: task(item) for item in items}


def ready(scene: Scene, tasks: Mapping[Item, Task]) -> list[Item]:
    """Best first. Of items that say the same, only the first."""
    done, undone = (
        {item.label.lower() for item in tasks if item.label and item.done is each} for each in (True, False)
    )
    landed, by_id = done - undone, dict[str, Item]()
    for item, task in tasks.items():
        if not item.done and scene.is_on_offer(task) and landed.issuperset(map(str.lower, item.needs)):
            by_id.setdefault(task.id, item)
    return list(by_id.values())


def drop_stale_skips(scene: Scene, target: Target, path: str, tasks: Mapping[Item, Task], proposal: Proposal) -> None:
    if scene.is_reverting(target.repo):  # a reverted item stays ticked until its revert has merged
        return
    current = {(task.id, task.revision) for item, task in tasks.items() if not item.done}
    skips = scene.skips_in(target.repo, _source_of(path))
    proposal.effects += (effects.Unskip(task) for task, each in skips.items() if (task, each.revision) not in current)


def count_skipped(scene: Scene, target: Target, path: str, items: Sequence[Item]) -> int:
    skips = scene.control.state.skips
    tasks = (task for item, task in as_tasks(scene, target, path, items).items() if not item.done)
    return sum(task.id in skips and skips[task.id].revision == task.revision for task in tasks)


def _source_of(path: str) -> str:
    return f"backlog:{path}"
