"""`doctor --repos`: each repo's set-up and verify in a real work leg, with no agent and no write."""

import uuid
from collections.abc import Iterator

from loop_engine.forge.protocol import ForgeError
from loop_engine.git import GitError
from loop_engine.model.budget import Budget
from loop_engine.model.config import REHEARSAL
from loop_engine.model.control import Control
from loop_engine.model.result import Result
from loop_engine.model.task import Assignment, Task, fingerprint
from loop_engine.run.assign import pack
from loop_engine.run.handoff import Handoff, Plan
from loop_engine.run.privacy import WITHHELD
from loop_engine.run.session import NO_HANDOFF_KEY, Session

MINUTES = 60
MOST_LEGS = 256  # in a matrix


def plan_rehearsal(session: Session, control: Control, handoff: Handoff) -> Plan:
    assignments, errors = [], []
    repos = [repo for repo in control.registry.repos if repo.role != "read-only" and not repo.is_archived]
    for repo in repos[:MOST_LEGS]:
        secret = session.on_actions and session.keeps_secret(repo)
        try:
            base = session.forge(repo).facts(repo).head
            if secret and not handoff.key:
                raise ForgeError(NO_HANDOFF_KEY)
            task = Task(fingerprint(repo.key), REHEARSAL, repo, "Set-up and verify", "", base)
            assignments.append(pack(session, Assignment(task, (), Budget(minutes=MINUTES), secret=secret), handoff))
        except (ForgeError, GitError) as error:
            errors.append(f"{repo.full_name}: {session.words_for(repo, error) if secret else error}")
    remarks = [f"Only the first {MOST_LEGS} repos are rehearsed"] * (len(repos) > MOST_LEGS)
    run = f"{REHEARSAL}-{uuid.uuid4().hex[:8]}"
    plan = Plan(run, REHEARSAL, REHEARSAL, tuple(assignments), tuple(errors), tuple(remarks))
    handoff.write_plan(plan)
    return plan


def findings(assignment: Assignment, result: Result) -> Iterator[str]:
    minutes = sum(run.seconds for run in result.baseline) / 60
    verdict = "ready" if result.outcome == "done" else f"not ready ({result.reason.code if result.reason else '?'})"
    yield f"{assignment.task.repo.full_name}: {verdict}, {minutes:.1f} minutes"
    for run in result.baseline:
        ending = "ok" if run.passed else "timed out" if run.exit_code is None else f"exit {run.exit_code}"
        yield f"    {run.phase}: {'(withheld)' if assignment.secret else run.command}: {ending}, {run.seconds:.0f} s"
        if not assignment.secret:
            yield from (f"    | {line}" for line in run.output.splitlines()[-15:])
    if result.reason:
        yield f"    {WITHHELD if assignment.secret else result.reason.text}"
    elif assignment.task.repo.verify == "ci":
        yield "    Checking is left to its CI."
