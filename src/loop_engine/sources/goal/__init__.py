"""A mission: a rough goal becomes a spec and a roadmap, the roadmap is worked as a backlog, and a hand-off ends it."""

import re
import unicodedata
from collections.abc import Iterator

from loop_engine.errors import CannotStartError
from loop_engine.model import effects, mission
from loop_engine.model.config import Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Effect
from loop_engine.model.paths import inside
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.task import Task, fingerprint
from loop_engine.model.wishes import Wishes
from loop_engine.sources.goal import closing, course, marks
from loop_engine.sources.goal.settings import FOLDER, SETTINGS
from loop_engine.sources.proposals import is_allowed
from loop_engine.sources.source import Ending, Proposal, Scene, Source, Target

LONGEST_GOAL = 20_000
_UNDER_WAY = "The mission {} is under way there. Leave out --goal to go on with it, or end it with --close."


def refusal(job: Job, control: Control, only: Repo | None, wishes: Wishes) -> str | None:
    under_way = only and marks.folder_of(control, job, only)
    if wishes.are_for_a_mission and only is None:
        return "Say which repo the mission is in, with --repo."
    if wishes.close and wishes.goal:
        return "Give --close or --goal, not both."
    if wishes.close:
        return None if under_way else f"{job.name} has no mission there to close."
    if wishes.are_for_a_mission and not 0 < len(wishes.goal) <= LONGEST_GOAL:
        return f"Say what the mission is to achieve, with --goal and in at most {LONGEST_GOAL} characters."
    roadmap = f"{job.options.get('folder', FOLDER)}/name/{mission.ROADMAP}"
    if wishes.goal and only and (inside([roadmap], only.hide_paths) or not is_allowed(job, only, roadmap)):
        return f'The path rules keep {job.name} from writing {roadmap}. Change them, or give the job "with.folder".'
    if wishes.goal and only and under_way and not _is_plan_only(job, wishes):
        is_sure = course.in_hand(control, job, only) or not marks.has(control, job, "unsure", only)
        return _UNDER_WAY.format(under_way) if is_sure else None
    return None


def _is_plan_only(job: Job, wishes: Wishes) -> bool:
    return wishes.plan_only or not job.writes_prs


def plan(scene: Scene) -> Proposal:
    proposal = Proposal()
    repos = [scene.only] if scene.only else marks.repos_with("mission", scene)
    for repo in repos:
        if marks.has(scene.control, scene.job, "attended", repo) and not (scene.only or scene.wishes.attended):
            proposal.remark(repo, "its mission is attended, and goes on when named with --repo")
            continue
        with scene.visit(repo) as target:
            if target:
                (_begin if scene.wishes.goal else course.go_on)(scene, target, proposal)
    if not repos:
        proposal.remarks.append("no mission is under way; start one with --repo and --goal")
    if scene.wishes.attended:
        del proposal.tasks[1:]  # so that a stop leaves no other task to be paid for
    proposal.effects += [*course.leftovers(scene, proposal.effects), marks.next_look(scene, proposal.effects)]
    return proposal


def _begin(scene: Scene, target: Target, proposal: Proposal) -> None:
    repo, task = target.repo, _first_task(scene, target)
    if task.lands == "report" and target.secret:
        raise CannotStartError(
            f"{repo.full_name} is private and the control repo is public, so its plan could not be kept here. "
            'Use a private control repo, or set its "public_records" in registry.json.'
        )
    proposal.tasks.append(task)
    if task.lands == "report":
        return
    if earlier := marks.folder_of(scene.control, scene.job, repo):
        if not course.is_over(scene, target, earlier):
            raise CannotStartError(_UNDER_WAY.format(earlier))
        proposal.effects += course.ending(scene, repo, earlier)
    # Written down first, so that no failure can leave a merged plan that nothing works on.
    proposal.effects += [
        marks.setting(scene, "mission", repo, folder=task.papers),
        marks.setting(scene, "unsure", repo),
        marks.setting(scene, "attended", repo, scene.wishes.attended),
    ]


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
        lands="report" if _is_plan_only(job, scene.wishes) else "new-change",
        steps=("frame", "spec"),
        papers=folder,
        allow_paths=mission.only_papers(folder, "*.md"),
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
    elif "spec" in (task.steps or ()) and ending.outcome == "merged":
        yield effects.Mark(ending.job, marks.key("unsure", task.repo), None)
    elif "handoff" in (task.steps or ()) and ending.url:
        yield closing.announcement(task, result.frame, ending.url)


SOURCE = Source(plan, check, finish, refusal=refusal, settings=SETTINGS)
