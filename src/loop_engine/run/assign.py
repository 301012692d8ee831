"""Turns tasks into assignments: all that work needs, with no credential."""

from collections.abc import Sequence
from dataclasses import replace

from loop_engine.agents import chain_of
from loop_engine.checks.diff import TreeFiles
from loop_engine.checks.tools import tools_for
from loop_engine.forge.protocol import ForgeError
from loop_engine.gate.policy import policy_for
from loop_engine.git import GitError
from loop_engine.model.task import Assignment, Task
from loop_engine.run.claim import Run
from loop_engine.run.handoff import Handoff
from loop_engine.run.instructions import instructions_for
from loop_engine.run.session import Session


def assign(run: Run, tasks: Sequence[Task]) -> tuple[Assignment, ...]:
    if not tasks:
        return ()
    job, limits, count = run.job, run.job.limits, len(tasks)
    share = replace(
        limits,
        minutes=limits.minutes / count,
        usd=limits.usd and limits.usd / count,
        tokens=limits.tokens and max(limits.tokens // count, 1),
    )
    instructions = instructions_for(job, run.session.store.head(), "build")
    return tuple(
        Assignment(
            task=task,
            agents=chain_of(job, run.control.settings),
            instructions=instructions,
            allow_paths=policy_for(run.control, job.name, task.repo, run.now).allow_for(task),
            limits=share,
            proofs=job.proofs,
            secret=run.session.keeps_secret(task.repo),
        )
        for task in tasks
    )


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
    origin = forge.origin(task.repo)
    if origin and not session.on_actions:
        return replace(assignment, origin=origin)
    git = forge.mirror(task.repo)
    if origin is None:
        refs = {f"refs/task/{commit}": commit for commit in (task.base, task.merge_in, task.rules_from) if commit}
        for ref, commit in refs.items():
            git.run("update-ref", ref, commit)
        handoff.write_bundle(task.id, git.run("bundle", "create", "--quiet", "-", *refs, "--tags"))
    return replace(assignment, origin=origin, tools=tools_for(task.repo, TreeFiles(git, task.rules_from or task.base)))
