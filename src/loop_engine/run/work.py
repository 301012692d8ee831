"""Work: one task, from the hand-off to the hand-off. It has no credential for any repo."""

import logging
import math
import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from loop_engine.agents import secrets_in
from loop_engine.attempt.attendant import Attendant
from loop_engine.attempt.crew import Crew
from loop_engine.attempt.site import Site
from loop_engine.attempt.steps import Steps, Worked
from loop_engine.checks.bench import Bench
from loop_engine.gate.allowance import rests_after
from loop_engine.gate.leaks import redacted
from loop_engine.git import TAGS, Git, GitError
from loop_engine.git.trouble import trouble_in
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.task import Agent, Assignment
from loop_engine.model.times import iso
from loop_engine.run import logbook
from loop_engine.run.handoff import Handoff
from loop_engine.sandbox import Sandbox
from loop_engine.sandbox.scratch import scratch_folder

log = logging.getLogger(__name__)

FETCH_PAUSES = (1, 3)  # seconds between tries
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def work(
    handoff: Handoff,
    index: int,
    sandbox: Sandbox,
    scratch: Path | None = None,
    now: datetime | None = None,
    attendant: Attendant | None = None,
) -> Result:
    assignments, started, now = handoff.read_plan().assignments, time.monotonic(), now or datetime.now(UTC)
    assignment = assignments[index]
    label = f"[{index + 1}/{len(assignments)}] {assignment.task.repo.full_name}"
    log.info("%s: %s", label, assignment.task.title)
    secrets = secrets_in(os.environ, agents=assignment.crew)
    deadline = started + 60 * (assignment.budget.minutes or 0)
    window = (assignment.calls_until - now).total_seconds() if assignment.calls_until else math.inf
    with scratch_folder("loops-work-", scratch) as folder, logbook.on_task(index, len(assignments)):
        try:
            git = _clone(handoff, assignment, folder)
            site = Site(assignment, Bench(git, sandbox, folder, deadline, label))
            crew = Crew(site, dict(_known_out(handoff, assignments[:index], assignment.crew, now)), window, attendant)
            worked = Steps(site, crew, secrets).take()
            started += crew.seconds_waited
        except (GitError, OSError) as error:
            # An outage says nothing about the repo, and a task that is lost is owed again.
            reason = Reason("checkout-failed", str(error))
            worked = Worked(Result(assignment.task.id, "lost" if _may_pass(error) else "blocked", reason))
    timed = replace(worked.result, seconds=round(time.monotonic() - started, 1))
    result = msgspec.convert(_cleaned(msgspec.to_builtins(timed), secrets), Result)
    handoff.write_result(result, worked.patch)
    return result


def _known_out(
    handoff: Handoff, earlier: Sequence[Assignment], crew: Sequence[Agent], now: datetime
) -> Iterator[tuple[Agent, Reason]]:
    """Where tasks run one after another, a used-up quota or a refused key need not be paid for twice."""
    for each in earlier:
        result = handoff.read_result(each.task.id)[0]
        rests = rests_after(each, result, now)
        last_failures = {attempt.agent: attempt.failure for attempt in result.attempts}
        for agent in crew:
            if (until := rests.get(agent.account or "", now)) > now:
                yield agent, Reason("account-resting", f"The quota of {agent.account} is used up until {iso(until)}.")
            elif (failure := last_failures.get(agent.name)) and failure.code in ("agent-login", "agent-model"):
                # Its words may quote a repo whose text this task's record must not hold.
                plain = replace(failure, text=f"The provider refused the key or the model of {agent.name}.")
                yield agent, plain if each.secret else failure


def _clone(handoff: Handoff, assignment: Assignment, folder: Path) -> Git:
    git, task = Git.scratch(folder / "target.git"), assignment.task
    if task.base and assignment.origin:
        if os.path.isdir(assignment.origin):
            git.borrow_from(Path(assignment.origin))
        _fetch_patiently(git, assignment.origin, task.base, *filter(None, [task.merge_in, task.rules_from]), TAGS)
    elif task.base:
        (folder / "target.bundle").write_bytes(handoff.read_bundle(task.id))
        git.fetch(str(folder / "target.bundle"), "+refs/*:refs/*")
    return git


def _fetch_patiently(git: Git, origin: str, *refspecs: str) -> None:
    for pause in FETCH_PAUSES:
        try:
            return git.fetch(origin, *refspecs)
        except GitError as error:
            if not _may_pass(error):
                raise
            time.sleep(pause)
    return git.fetch(origin, *refspecs)


def _may_pass(error: Exception) -> bool:
    return trouble_in(str(error)) == "outage"


def _cleaned(value: Any, secrets: tuple[str, ...]) -> Any:
    """The result goes into a record and a PR: no secret, no control character and no half of a character."""
    if isinstance(value, dict):
        return {key: _cleaned(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(item, secrets) for item in value]
    if not isinstance(value, str):
        return value
    # A control character may split a secret, or be all that sets one apart from the word before it.
    plain = _CONTROL_CHARACTERS.sub("", redacted(value, secrets))
    return redacted(plain, secrets).encode(errors="replace").decode()
