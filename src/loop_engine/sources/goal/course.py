"""A mission that is under way. Its papers on the default branch say how far it has come."""

from collections.abc import Iterator
from dataclasses import replace

from loop_engine.gate.codes import TAKEN_OVER
from loop_engine.model import checklist, effects, mission
from loop_engine.model.config import Job, Repo, Rubric
from loop_engine.model.control import Control
from loop_engine.model.effects import Effect
from loop_engine.model.state import Change
from loop_engine.model.task import fingerprint
from loop_engine.model.text import decoded
from loop_engine.sources.backlog import lanes
from loop_engine.sources.goal import closing, marks
from loop_engine.sources.retrying import is_a_failure
from loop_engine.sources.source import Proposal, Scene, Target

USUAL_TASKS = 1
LONGEST_CONTEXT = 8000
PROSE_RUBRIC = Rubric(
    (
        "Every factual claim names a source that a reader could look up.",
        "It gives its reader what the item asks for, in an order that is easy to follow.",
        "It is plain, exact, and no longer than it needs to be.",
    ),
    needs_sources=True,
)


def source_of(job: Job) -> str:
    return f"goal:{job.name}"


def task_id(repo: Repo, folder: str, step: str) -> str:
    return fingerprint(repo.key, folder, step)


def in_hand(control: Control, job: Job, repo: Repo) -> list[Change]:
    return [each for each in control.state.changes.values() if (each.repo, each.job) == (repo.key, job.name)]


def is_over(scene: Scene, target: Target, folder: str) -> bool:
    skipped = scene.control.state.skips.get(task_id(target.repo, folder, "handoff"))
    # The owner wants no hand-off, or not even the engine's own could land.
    if skipped and (not is_a_failure(skipped) or skipped.revision == closing.BY_THE_ENGINE):
        return True
    if target.read(f"{folder}/{mission.HANDOFF}") is not None:
        return True
    return target.read(f"{folder}/{mission.ROADMAP}") is None and not in_hand(scene.control, scene.job, target.repo)


def go_on(scene: Scene, target: Target, proposal: Proposal) -> None:
    repo, control, job = target.repo, scene.control, scene.job
    if (folder := marks.folder_of(control, job, repo)) is None:
        proposal.remark(repo, "no mission is under way there; start one with --goal")
        return
    if is_over(scene, target, folder):
        _end(scene, target, folder, proposal)
        return
    first, last = task_id(repo, folder, "spec"), task_id(repo, folder, "handoff")
    roadmap, changes = target.read(f"{folder}/{mission.ROADMAP}"), in_hand(control, job, repo)
    # A mission that is being closed takes no further item, even if its hand-off has to wait.
    is_closing = scene.wishes.close or marks.has(control, job, "closing", repo)
    proposal.effects += [
        marks.setting(scene, "closing", repo, is_closing),
        marks.setting(scene, "attended", repo, scene.wishes.attended),
    ]
    ours_alone = [each for each in changes if not any(reason.code in TAKEN_OVER for reason in each.reasons)]
    if is_closing and (unwanted := [each for each in changes if each.task != last]):
        _close(repo, unwanted, "Its mission is being closed.", proposal)
    elif roadmap is None and (unwanted := [each for each in ours_alone if each.task != first]):
        _close(repo, unwanted, "Its mission's roadmap is gone.", proposal)
    elif roadmap is None or last in control.state.changes:
        what = {first: "plan", last: "hand-off"}.get(changes[0].task, "open change")
        proposal.remark(repo, f"the mission waits for its {what} to merge")
    elif is_closing or not (_take_items(scene, target, folder, roadmap, proposal) or _waits(scene, repo, proposal)):
        _hand_off(scene, target, folder, roadmap, proposal)
    else:
        proposal.effects.append(marks.setting(scene, "unsure", repo, False))


def _close(repo: Repo, changes: list[Change], why: str, proposal: Proposal) -> None:
    proposal.effects += (effect for change in changes for effect in effects.closing(repo, change, why))
    proposal.ask_again = True


def _waits(scene: Scene, repo: Repo, proposal: Proposal) -> bool:
    """For a change, for the owner to approve a patch, or for a revert that may take a tick away."""
    state = scene.control.state
    outdated = {effect.task for effect in proposal.effects if isinstance(effect, effects.Unskip)}
    patches = (each for task, each in state.approvals.items() if task not in outdated)
    return (
        bool(in_hand(scene.control, scene.job, repo))
        or any((each.repo, each.job) == (repo.key, scene.job.name) for each in patches)
        or scene.is_reverting(repo)
    )


def _hand_off(scene: Scene, target: Target, folder: str, roadmap: bytes, proposal: Proposal) -> None:
    task = closing.handoff(scene, target, folder, checklist.parse(roadmap), mission.frame_in(_goal(target, folder)))
    task = replace(task, id=task_id(target.repo, folder, "handoff"), source=source_of(scene.job))
    proposal.effects.append(marks.setting(scene, "unsure", target.repo))
    if not scene.is_on_offer(task):
        # No agent could write it, and the engine's own part is better than none.
        task, proposal.ask_again = closing.without_an_agent(task), True
        proposal.effects.append(closing.announcement(task))
    proposal.tasks.append(task)


def _take_items(scene: Scene, target: Target, folder: str, roadmap: bytes, proposal: Proposal) -> bool:
    """False if no item is ready, and the owner is not being asked to mend the roadmap."""
    path, goal = f"{folder}/{mission.ROADMAP}", _goal(target, folder)
    if lanes.is_unusable(scene, target.repo, path, roadmap, proposal):
        return True
    most, before = scene.most_tasks(USUAL_TASKS) - len(proposal.tasks), len(proposal.effects)
    ready = lanes.side_by_side(scene, target, path, roadmap, proposal, max(most, 1))
    ready = scene.within_room(target.repo, ready, proposal)
    about = f"This is one item of a mission, whose spec is {folder}/{mission.SPEC}."
    about += f" Leave its papers as they are.\n\n{mission.frame_in(goal).text}"
    steps = tuple(step for step in scene.job.steps if step not in ("frame", "spec")) or ("build",)
    rubric = (scene.job.rubric or PROSE_RUBRIC) if mission.PROSE in goal else None
    proposal.tasks += (
        replace(
            task,
            steps=tuple(dict.fromkeys((*steps, *["judge"] * bool(rubric)))),
            context=f"{about[:LONGEST_CONTEXT]}\n\n{task.context}".strip(),
            allow_paths=mission.but_papers(folder, task.allow_paths),
            checks=mission.commands_in(task.goal),
            rubric=rubric and replace(rubric, needs_sources=True),
        )
        for task in ready[: max(most, 0)]
    )
    return bool(ready) or any(isinstance(effect, effects.Raise) for effect in proposal.effects[before:])


def _goal(target: Target, folder: str) -> str:
    return decoded(target.read(f"{folder}/{mission.GOAL}"))


def _end(scene: Scene, target: Target, folder: str, proposal: Proposal) -> None:
    repo, control, job = target.repo, scene.control, scene.job
    is_dropped = target.read(f"{folder}/{mission.ROADMAP}") is None
    how = "is dropped, as it has no roadmap on the default branch" if is_dropped else "is over"
    proposal.remark(repo, f"the mission {folder} {how}")
    # The owner has heard of a plan that failed, and knows of one that they stopped or closed.
    skipped = control.state.skips.get(first := task_id(repo, folder, "spec"))
    is_known = scene.wishes.close or any(marks.has(control, job, kind, repo) for kind in ("closing", "attended"))
    is_known |= bool(skipped and not (skipped.url and is_a_failure(skipped)))
    if is_dropped and marks.has(control, job, "unsure", repo) and not is_known:
        proposal.effects.append(closing.dropping(repo, first))
    proposal.effects += ending(scene, repo, folder)


def ending(scene: Scene, repo: Repo, folder: str) -> Iterator[Effect]:
    # The keys of what the backlog keeps about a list end in its path.
    state, roadmap = scene.control.state, f"{folder}/{mission.ROADMAP}"
    yield from (effects.Unskip(task) for task, each in state.skips.items() if each.source.endswith(f":{roadmap}"))
    yield from (effects.Clear(key) for key in state.needs_you if key.endswith(f":{roadmap}"))
    yield from lanes.forgetting(scene, repo, roadmap)
    yield from marks.forgetting(scene, repo)


def leftovers(scene: Scene, todo: list[Effect]) -> list[Effect]:
    """Skips of plans and hand-offs whose mission is over, or never began."""
    under_way = {repo.key for repo in marks.repos_with("mission", scene, todo)}
    return [
        effects.Unskip(task)
        for task, entry in scene.control.state.skips.items()
        if entry.source == source_of(scene.job) and entry.repo not in under_way
    ]
