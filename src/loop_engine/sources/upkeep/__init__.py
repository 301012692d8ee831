"""Nothing mergeable left waiting, and no red CI that a small fix would cure. A model is asked only for the fix."""

from collections.abc import Iterator

from loop_engine.model import effects
from loop_engine.model.config import REPAIRS_A_RUN
from loop_engine.model.effects import Effect
from loop_engine.model.result import Result, builds
from loop_engine.model.task import Task
from loop_engine.sources.source import Ending, Proposal, Scene, Source, starting_at
from loop_engine.sources.upkeep import adoption, default_branch, first_workflow, fixes, inherited
from loop_engine.sources.upkeep.settings import SETTINGS
from loop_engine.sources.upkeep.visit import Visit

STEPS = (adoption.adopt_bumps, inherited.adopt_old_pulls, default_branch.mend, fixes.fix_changes, first_workflow.add)


def plan(scene: Scene) -> Proposal:
    proposal = Proposal()
    # A different repo goes first each day, so that none is always past the limit.
    for repo in starting_at(scene.now.toordinal(), scene.repos):
        with scene.visit(repo) as target:
            if target:
                visit = Visit(scene, target, proposal, scene.most_tasks(REPAIRS_A_RUN))
                for step in (fixes.fix_changes,) if visit.is_a_vault else STEPS:
                    step(visit)
                visit.forget_what_has_passed()
    return proposal


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    if task.change and result.outcome == "failed":
        yield effects.CountFixes(task.change, task.memo["fixes"] + len(builds(result.attempts)))
    elif task.change and result.outcome == "done" and task.memo["red"]:
        # It may yet be red in CI. The count goes back to zero when it is seen green.
        yield effects.CountFixes(task.change, task.memo["fixes"] + 1)


SOURCE = Source(plan, finish=finish, settings=SETTINGS)
