"""A mission that is under way. Its papers on the default branch say how far it has come."""

from collections.abc import Iterator
from dataclasses import replace

from loop_engine.model import checklist, effects, mission
from loop_engine.model.config import Job, Repo, Rubric
from loop_engine.model.control import Control
from loop_engine.model.effects import Effect
from loop_engine.model.state import Seen
from loop_engine.model.task import fingerprint
from loop_engine.sources.backlog import lanes
from loop_engine.sources.goal import closing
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


def key_of(repo: Repo) -> str:
    return f"mission:{repo.key}"


def _closing_key(repo: Repo) -> str:
    return f"closing:{repo.key}"


def source_of(job: Job) -> str:
    return f"goal:{job.name}"


def task_id(repo: Repo, folder: str, step: str) -> str:
    return fingerprint(repo.key, folder, step)


def folder_of(control: Control, job: Job, repo: Repo) -> str | None:
    found = control.state.job(job.name).seen.get(key_of(repo))
    return found.revision if found else None


def go_on(scene: Scene, target: Target, proposal: Proposal) -> None:
    repo, state = target.repo, scene.control.state
    if (folder := folder_of(scene.control, scene.job, repo)) is None:
        proposal.remarks.append(f"{repo.full_name}: no mission is under way there; start one with --goal")
        return
    path, last = f"{folder}/{mission.ROADMAP}", task_id(repo, folder, "handoff")
    roadmap = target.read(path)
    in_hand = [each for each in state.changes.values() if (each.repo, each.job) == (repo.key, scene.job.name)]
    # A mission that is being closed takes no further item, even if its hand-off has to wait.
    is_closing = scene.wishes.close or _closing_key(repo) in state.job(scene.job.name).seen
    if scene.wishes.close:
        proposal.effects.append(effects.Mark(scene.job.name, _closing_key(repo), Seen("", scene.now)))
    is_turned_down = last in state.skips and state.skips[last].code == "closed-by-owner"
    if target.read(f"{folder}/{mission.HANDOFF}") is not None or is_turned_down or (roadmap is None and not in_hand):
        proposal.effects += _ending(scene, repo, path)
        how = "is over" if roadmap else "is dropped, as it has no roadmap on the default branch"
        proposal.remarks.append(f"{repo.full_name}: the mission {folder} {how}")
    elif is_closing and (unwanted := [each for each in in_hand if each.task != last]):
        for change in unwanted:
            proposal.effects += effects.closing(repo, change, "Its mission is being closed.")
        proposal.ask_again = True
    elif roadmap is None or last in state.changes:
        proposal.remarks.append(
            f"{repo.full_name}: the mission waits for its {'hand-off' if roadmap else 'plan'} to merge"
        )
    elif is_closing or not (_take_items(scene, target, folder, roadmap, proposal) or in_hand):
        task = closing.handoff(scene, target, folder, checklist.parse(roadmap), mission.frame_in(_goal(target, folder)))
        task = replace(task, id=last, source=source_of(scene.job))
        # If no agent could write it, the engine's own part is better than none.
        proposal.tasks.append(task if scene.is_on_offer(task) else closing.without_an_agent(task))


def _take_items(scene: Scene, target: Target, folder: str, roadmap: bytes, proposal: Proposal) -> bool:
    """False if no item is ready, and the owner is not being asked to mend the roadmap."""
    path, goal = f"{folder}/{mission.ROADMAP}", _goal(target, folder)
    most, before = scene.most_tasks(USUAL_TASKS) - len(proposal.tasks), len(proposal.effects)
    ready = lanes.side_by_side(scene, target, path, roadmap, proposal, max(most, 1))
    about = f"This is one item of a mission, whose spec is {folder}/{mission.SPEC}.\n\n{mission.frame_in(goal).text}"
    steps = tuple(step for step in scene.job.steps if step not in ("frame", "spec")) or ("build",)
    rubric = (scene.job.rubric or PROSE_RUBRIC) if mission.PROSE in goal else None
    proposal.tasks += (
        replace(
            task,
            steps=tuple(dict.fromkeys((*steps, *["judge"] * bool(rubric)))),
            context=f"{about[:LONGEST_CONTEXT]}\n\n{task.context}".strip(),
            checks=mission.commands_in(task.goal),
            rubric=rubric and replace(rubric, needs_sources=True),
        )
        for task in ready[: max(most, 0)]
    )
    return bool(ready) or any(isinstance(effect, effects.Raise) for effect in proposal.effects[before:])


def _goal(target: Target, folder: str) -> str:
    return (target.read(f"{folder}/{mission.GOAL}") or b"").decode(errors="replace")


def _ending(scene: Scene, repo: Repo, roadmap: str) -> Iterator[Effect]:
    state = scene.control.state
    # The keys of what the backlog keeps about a list end in its path.
    yield from (effects.Unskip(task) for task, each in state.skips.items() if each.source.endswith(f":{roadmap}"))
    yield from (effects.Clear(key) for key in state.needs_you if key.endswith(f":{roadmap}"))
    yield from lanes.forgetting(scene, repo, roadmap)
    yield from (effects.Mark(scene.job.name, key, None) for key in (key_of(repo), _closing_key(repo)))


def leftovers(scene: Scene) -> Iterator[Effect]:
    """Skips of plans and hand-offs whose mission is over, or never began."""
    for task, entry in scene.control.state.skips.items():
        repo = scene.control.registry.find(entry.repo)
        if entry.source == source_of(scene.job) and not (repo and folder_of(scene.control, scene.job, repo)):
            yield effects.Unskip(task)
