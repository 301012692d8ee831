"""One task for each file that matches a glob and is new, has changed or has aged."""

from collections.abc import Iterator
from itertools import islice, zip_longest

from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.markdown import inert
from loop_engine.model.result import Result
from loop_engine.model.task import Task
from loop_engine.model.telling import sections_of
from loop_engine.sources.files import memory, tasks
from loop_engine.sources.files.memory import Shelf
from loop_engine.sources.files.settings import SETTINGS
from loop_engine.sources.files.subjects import NOTHING, combined
from loop_engine.sources.source import Ending, Proposal, Scene, Source, Target

USUAL_TASKS = 3
_DONE = ("merged", "open", "held", "waiting", "delivered")


def plan(scene: Scene) -> Proposal:
    proposal = Proposal(effects=list(memory.of_repos_that_left(scene)))
    most, queues = scene.most_tasks(USUAL_TASKS), list[list[Task]]()
    for repo in _longest_waiting_first(scene):
        with scene.visit(repo) as target:
            if target and (queue := _queue_in(scene, target, most, proposal)):
                queues.append(queue)
        if len(queues) >= most:
            break
    # Each repo gives one task before any gives a second.
    proposal.tasks = [task for rank in zip_longest(*queues) for task in rank if task][:most]
    return proposal


def _longest_waiting_first(scene: Scene) -> list[Repo]:
    def last_turn(repo: Repo) -> float:
        turn = scene.marks.get(Shelf(scene.job.name, repo).turn)
        return turn.at.timestamp() if turn else 0

    return sorted(scene.repos, key=last_turn)


def _queue_in(scene: Scene, target: Target, most: int, proposal: Proposal) -> list[Task]:
    said, queue = len(proposal.remarks), list(islice(tasks.due(scene, target, proposal), most))
    if not queue and len(proposal.remarks) == said:
        proposal.remark(target.repo, "no matching file is due")
    if "build" in scene.job.steps:
        return scene.within_room(target.repo, queue, proposal)
    proposal.effects.append(scene.crowding(target.repo, False))
    return queue


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    shelf = Shelf(ending.job, task.repo)
    # Even a failure uses up the turn, or one broken repo would starve the rest.
    if ending.outcome not in ("deferred", "lost"):
        yield shelf.mark(shelf.turn, (), ending.now)
    if ending.outcome not in _DONE:
        return
    differences = tasks.selection_of(task.memo["options"], task.repo).differences(ending.diff) if ending.diff else {}
    # The revision from before our edit counts as done too: an owner who undoes the edit does not want it again.
    after = combined(task.revision, differences.pop(task.memo["name"], NOTHING))
    yield shelf.mark(task.id, (after, task.revision), ending.now)
    for name, difference in differences.items():
        yield shelf.mark(memory.edit_key(shelf.id_of(name), task.id), (difference,), ending.now)
    if task.lands == "report":
        yield _report(task, result, ending)


def _report(task: Task, result: Result, ending: Ending) -> Effect:
    """One for each task, written over each time, so that reports do not pile up."""
    head = f"# {inert(task.title)}\n\nIn {task.repo.full_name} at {task.base}, by the run {ending.run}."
    sections = (f"## {heading}\n\n{text}" for heading, text in sections_of(result))
    return effects.WriteReport(
        f"reports/{ending.job}/{task.id}.md", "\n\n".join((head, *sections)) + "\n", task.repo.key
    )


SOURCE = Source(plan, finish=finish, settings=SETTINGS)
