"""What follows from how a task ended: its record, the skip list and needs-you items."""

import re
from collections.abc import Iterator
from dataclasses import fields, replace
from datetime import datetime

from loop_engine.agents.cli import UNAVAILABLE
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.needs import Key
from loop_engine.model.reason import Reason
from loop_engine.model.record import Outcome, TaskEvidence, TaskRecord
from loop_engine.model.result import Result, builds, first_failure
from loop_engine.model.state import Event, Need, Skipped
from loop_engine.model.task import Task
from loop_engine.run.claim import Run
from loop_engine.run.recording import NOBODYS_FAULT
from loop_engine.run.specialists import noted
from loop_engine.run.wording import title_of

_TEST = rb"\s*(?:(?:async )?def test|func Test|(?:it|test)\s*[('\"]|#\[(?:\w+::)?test\]|@Test\b)"

Fate = tuple[Outcome, tuple[Reason, ...]]


def with_its_cause(run: Run, result: Result, others_worked: bool) -> Result:
    """What goes wrong in one repo alone is that repo's trouble. Otherwise it would keep its turn for good."""
    if result.outcome == "lost" and run.control.state.job(run.job.name).consecutive_failures:
        text = "Its work ended without a result, and the run before failed too. See the work job's log."
        return replace(result, outcome="blocked", reason=Reason("lost-again", text))
    is_missing_here = result.outcome == "deferred" and result.reason and result.reason.code == "agent-missing"
    return replace(result, outcome="blocked") if is_missing_here and others_worked else result


def record_of(task: Task, result: Result, patch: bytes, fate: Fate, landed: Event | None) -> TaskRecord:
    added, removed = (len(re.findall(b"(?m)^" + sign + _TEST, patch)) for sign in (rb"\+", b"-"))
    found = {each.name: getattr(result, each.name) for each in fields(TaskEvidence) if each.name != "base"}
    return TaskRecord(
        id=task.id,
        repo=task.repo.key,
        outcome=fate[0],
        title=title_of(task),
        reasons=fate[1],
        url=landed.url if landed else None,
        tests_added=max(added - removed, 0) if landed else 0,
        evidence=TaskEvidence(task.base, **found),
        usage=result.usage,
        text=result.text[-4000:],
        seconds=result.seconds,
        skills=tuple(replace(use, failed=has_failed(use.step, result, fate)) for use in noted(task)),
    )


def has_failed(step: str, result: Result, fate: Fate) -> bool | None:
    """Whether the step's own work fell short. None if it had no fair try."""
    own = (each for each in result.attempts if each.step == step)
    tries = [each for each in own if not (each.failure and each.failure.code in UNAVAILABLE)]
    if not tries or result.outcome not in ("done", "failed"):
        return None
    # A rejection counts against the builder. The judge has done its job.
    refused = fate[0] == "refused" and not any(reason.code in ("closed", "requeued") for reason in fate[1])
    if step == "build" and (refused or (result.judgement and not result.judgement.passed)):
        return True
    return tries[-1].failure is not None and tries[-1].judgement is None


def skipping(task: Task, reason: Reason, now: datetime) -> Effect:
    return effects.Skip(task.id, Skipped(task.repo.key, task.source, task.revision, reason.code, now))


def _shows_it_fit(result: Result, unfit: Need | None) -> bool:
    if unfit and unfit.code == "checkout-failed":
        return bool(result.attempts)
    return bool(builds(result.attempts)) and not first_failure(result.baseline)  # an inspection runs no baseline


def needs_after(run: Run, repo: Repo, result: Result) -> Iterator[Effect]:
    unfit, no_agent = Key.UNFIT.of(repo.key), Key.AGENT.of(run.job.name)
    if result.outcome == "blocked" and result.reason:
        red = first_failure(result.baseline)
        text = result.reason.text + (f"\n{red.output[-800:]}" if red and red.output else "")
        yield effects.Raise(Need(unfit, result.reason.code, text, repo.key))
    elif _shows_it_fit(result, run.control.state.needs_you.get(unfit)):
        yield effects.Clear(unfit)
    if result.outcome == "deferred" and result.reason and result.reason.code not in NOBODYS_FAULT:
        # An agent that never ran cannot have quoted the target.
        about = repo.key if result.attempts and run.session.keeps_secret(repo) else None
        yield effects.Raise(Need(no_agent, result.reason.code, result.reason.text, about))
    elif result.outcome in ("done", "failed"):
        yield effects.Clear(no_agent)
