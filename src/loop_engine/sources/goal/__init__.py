"""A mission: a rough goal becomes a spec and a roadmap, the roadmap is worked as a backlog, and a hand-off ends it."""

import re
import unicodedata
from collections.abc import Iterator

from loop_engine.model import effects, mission
from loop_engine.model.config import Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Effect
from loop_engine.model.paths import inside
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.state import Seen
from loop_engine.model.task import Task, fingerprint
from loop_engine.model.wishes import Wishes
from loop_engine.sources.goal import closing, course
from loop_engine.sources.proposals import is_allowed
from loop_engine.sources.source import Ending, Proposal, Scene, Source, Target

FOLDER = "docs/missions"
LONGEST_GOAL = 20_000


def refusal(job: Job, control: Control, only: Repo | None, wishes: Wishes) -> str | None:
    under_way = only and course.folder_of(control, job, only)
    if wishes.are_for_a_mission and only is None:
        return "Say which repo the mission is in, with --repo."
    if wishes.close:
        return (
            "Give --close or --goal, not both."
            if wishes.goal
            else None
            if under_way
            else f"{job.name} has no mission there to close."
        )
    if wishes.are_for_a_mission and not 0 < len(wishes.goal) <= LONGEST_GOAL:
        return f"Say what the mission is to achieve, with --goal and in at most {LONGEST_GOAL} characters."
    roadmap = f"{job.options.get('folder', FOLDER)}/name/{mission.ROADMAP}"
    if wishes.goal and only and (inside([roadmap], only.hide_paths) or not is_allowed(job, only, roadmap)):
        return f'The path rules keep {job.name} from writing {roadmap}. Change them, or give the job "with.folder".'
    if wishes.goal and under_way and job.writes_prs and not wishes.plan_only:
        return f"The mission {under_way} is under way there. Leave out --goal to go on with it, or end it with --close."
    return None


def plan(scene: Scene) -> Proposal:
    proposal = Proposal()
    repos = (
        [scene.only]
        if scene.only
        else [repo for repo in scene.control.registry.repos if course.folder_of(scene.control, scene.job, repo)]
    )
    for repo in repos:
        with scene.visit(repo) as target:
            if target and scene.wishes.goal:
                proposal.tasks.append(_first_task(scene, target))
            elif target:
                course.go_on(scene, target, proposal)
    if not repos:
        proposal.remarks.append("no mission is under way; start one with --repo and --goal")
    proposal.effects += course.leftovers(scene)
    return proposal


def _first_task(scene: Scene, target: Target) -> Task:
    goal, job = scene.wishes.goal, scene.job
    # The folder's name goes in the state, so a secret repo's says nothing.
    letters = "" if target.secret else unicodedata.normalize("NFKD", goal).encode("ascii", "ignore").decode().lower()
    name = "-".join((*(word[:15] for word in re.findall(r"[a-z0-9]+", letters)[:5]), fingerprint(scene.run)[:6]))
    folder = f"{job.options.get('folder', FOLDER)}/{name}"
    return Task(
        id=course.task_id(target.repo, folder, "spec"),
        source=course.source_of(job),
        repo=target.repo,
        title=f"Plan: {goal.splitlines()[0]}",
        goal=goal,
        base=target.facts.head,
        lands="new-change" if job.writes_prs and not scene.wishes.plan_only else "report",
        steps=("frame", "spec"),
        papers=folder,
        allow_paths=(f"/{folder}/*.md",),
        checked_by_source=True,
        rubric=course.PROSE_RUBRIC if scene.wishes.prose else None,
        why="It is the plan of a mission. Once it has merged, its roadmap is worked item by item.",
    )


def check(task: Task, diff: Diff) -> Iterator[Reason]:
    if "spec" in (task.steps or ()):
        yield from (Reason("bad-papers", fault) for fault in mission.faults(diff.after, task.papers))


def finish(task: Task, result: Result, ending: Ending) -> Iterator[Effect]:
    if "spec" in (task.steps or ()) and ending.diff and task.lands == "report":
        yield from closing.plan_reports(task, ending.diff)
    elif "spec" in (task.steps or ()) and ending.url:
        yield effects.Mark(ending.job, course.key_of(task.repo), Seen(task.papers, ending.now))
    elif "handoff" in (task.steps or ()) and ending.url:
        yield closing.announcement(task, result, ending)


SOURCE = Source(plan, check, finish, refusal=refusal)
