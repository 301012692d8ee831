"""Turns tasks into assignments: all that work needs, with no credential."""

import os
from collections.abc import Sequence
from dataclasses import replace

from loop_engine.agents import builders, judges, keys_present
from loop_engine.checks.diff import TreeFiles
from loop_engine.checks.tools import tools_for
from loop_engine.forge.protocol import ForgeError
from loop_engine.gate.allowance import share_of
from loop_engine.gate.policy import policy_for
from loop_engine.git import GitError
from loop_engine.model.task import Agent, Assignment, Task
from loop_engine.run.claim import Run
from loop_engine.run.handoff import Handoff
from loop_engine.run.instructions import instructions_for
from loop_engine.run.rejections import rejected_before
from loop_engine.run.session import Session
from loop_engine.run.specialists import NoSuchSkillError, choose, noting, skills_in, uses_in
from loop_engine.store.records import latest_records
from loop_engine.views.lessons import RECORDS_READ, lessons_for


def assign(run: Run, tasks: Sequence[Task]) -> tuple[Assignment, ...]:
    if not tasks:
        return ()
    job, settings, files, keys = run.job, run.control.settings, run.session.store.head(), keys_present(os.environ)
    records = latest_records(files, run.now, limit=RECORDS_READ)

    def assignment(task: Task) -> Assignment:
        steps = task.steps or job.steps
        own = replace(job, agent=task.agent or job.agent, steps=steps)
        agents, panel = builders(own, settings, keys), judges(own, settings, keys)
        agents = (Agent("command", "command", command=("sh", "-c", task.command)),) if task.command else agents
        # Each try of each step, a second chance for an answer, and each fallback.
        calls = (job.limits.attempts + 1) * len(steps) + len(agents) + len(panel)
        targets, history = targets_skills(run.session, task), uses_in(task.repo.key, records)
        chosen = {step: choose(step, job, files, targets, history) for step in steps}
        # The task's own command follows no skill.
        uses = [choice.use for step, choice in chosen.items() if step == "judge" or not task.command]
        return Assignment(
            task=noting(replace(task, checks=(*task.checks, *job.verify)), uses),
            agents=agents,
            judges=panel,
            budget=share_of(job, len(tasks), calls, settings.limits.day.usd),
            instructions={step: instructions_for(job, files, step, chosen[step].body) for step in steps},
            attempts=job.limits.attempts,
            allow_paths=policy_for(run.control, job.name, task.repo, run.now).allow_for(task),
            allow_hosts=(*settings.allow_hosts, *job.allow_hosts, *task.repo.allow_hosts),
            proofs=job.proofs,
            rubric=task.rubric or job.rubric,
            lessons=lessons_for(task, records),
            rejected=rejected_before(task, records),
            secret=run.session.keeps_secret(task.repo),
        )

    assigned, lacks_a_skill = [], False
    for task in tasks:
        try:
            assigned.append(assignment(task))
        except (ForgeError, GitError) as error:
            run.fail(task.repo, error)
            lacks_a_skill |= isinstance(error, NoSuchSkillError)
    if lacks_a_skill and not assigned:
        raise ForgeError("No task was started, for want of a pinned skill.")
    return tuple(assigned)


def targets_skills(session: Session, task: Task) -> dict[str, str]:
    """Never those of an open change, which could then write the instructions of its own judge."""
    if task.base is None:
        return {}
    forge = session.forge(task.repo)
    commit = task.rules_from or (forge.facts(task.repo).head if task.lands == "existing-change" else task.base)
    return skills_in(forge.mirror(task.repo), commit, task.repo.hide_paths)


def pack_all(run: Run, assignments: Sequence[Assignment], handoff: Handoff) -> tuple[Assignment, ...]:
    packed = []
    for assignment in assignments:
        try:
            packed.append(pack(run.session, assignment, handoff))
        except (ForgeError, GitError) as error:
            run.fail(assignment.task.repo, error)
    return tuple(packed)


def pack(session: Session, assignment: Assignment, handoff: Handoff) -> Assignment:
    """Say where the code is, shipping it as a bundle if a clone would take a credential."""
    task, forge = assignment.task, session.forge(assignment.task.repo)
    if task.base is None:
        return assignment
    git = forge.mirror(task.repo)
    if not session.on_actions:  # work is this very process
        return replace(assignment, origin=str(git.path))
    if (origin := forge.origin(task.repo)) is None:
        refs = {f"refs/task/{commit}": commit for commit in (task.base, task.merge_in, task.rules_from) if commit}
        for ref, commit in refs.items():
            git.run("update-ref", ref, commit)
        handoff.write_bundle(task.id, git.run("bundle", "create", "--quiet", "-", *refs, "--tags"))
    return replace(assignment, origin=origin, tools=tools_for(task.repo, TreeFiles(git, task.rules_from or task.base)))
