"""What a job makes of how its run went: it pauses itself, or says that it has stalled."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from loop_engine.gate.allowance import budget_of_run
from loop_engine.model import effects, mission
from loop_engine.model.budget import UNIT_NAMES, UNITS
from loop_engine.model.config import Job
from loop_engine.model.effects import Inward
from loop_engine.model.needs import Key
from loop_engine.model.record import NOT_TRIED, Record
from loop_engine.model.result import spend_of
from loop_engine.model.signature import error_of, signature
from loop_engine.model.state import JobState, Need
from loop_engine.model.task import fingerprint

TOLERANCE = 1.2
SAME_ERRORS = 3
STALLED_RUNS = 2
AFTER_A_HOLD_UP = timedelta(hours=1)


def overspending(job: Job, record: Record) -> str | None:
    # What a call did not report counts against the fleet's budget, but proves no overspending.
    calls = (each for task in record.tasks for each in task.evidence.attempts if each.usage.tokens is not None)
    calls = (replace(each, usage=replace(each.usage, usd=each.usage.usd or 0)) for each in calls)
    spent, budget = spend_of(calls, sum(task.seconds for task in record.tasks)), budget_of_run(job, len(record.tasks))
    for unit in UNITS:
        used, limit = getattr(spent, unit), getattr(budget, unit)
        # Ending a process takes a moment, which says nothing of a job with a very short limit.
        if limit and used > TOLERANCE * limit + (unit == "minutes"):
            return f"It used {used:g} {UNIT_NAMES.get(unit, unit)} of a budget of {limit:g}."
    return None


def counted(entry: JobState, record: Record) -> JobState:
    """A run that was stopped says nothing about the job."""
    if record.reason == "halted":
        return entry
    error = _signature_of(record) if record.status == "failed" else None
    same = entry.same_errors + 1 if error == entry.last_error else 1
    advanced = any(
        task.url or task.outcome in ("merged", "delivered") for task in record.tasks if task.outcome != "refused"
    )
    # A repo that is not fit to work in has an item of its own.
    had_work = any(task.outcome != "blocked" for task in record.tasks)
    stalled = entry.stalled_runs + 1 if had_work and not advanced else 0
    return replace(entry, last_error=error, same_errors=same if error else 0, stalled_runs=stalled)


def _signature_of(record: Record) -> str:
    tries = (attempt for task in record.tasks for attempt in task.evidence.attempts)
    errors = {signature(error) for error in (*record.errors, *map(error_of, tries))}
    return fingerprint(record.reason or "", *sorted(errors))


def why_pause(job: Job, entry: JobState, record: Record) -> str | None:
    """A job with no agent spends nothing, and may be the one that sends the alarms."""
    repeated = f"It failed with the same error {SAME_ERRORS} runs in a row ({record.reason})."
    return overspending(job, record) or (repeated if entry.same_errors >= SAME_ERRORS and job.needs_agent else None)


def alarms(entry: JobState, record: Record, pause: str | None) -> Iterator[Inward]:
    job = record.loop
    if pause:
        text = f"{job} has paused itself. {pause} See `loops status {record.id}`, then run `loops resume {job}`."
        yield effects.Raise(Need(Key.PAUSED.of(job), "self-paused", text, url=record.run_url))
    elif not entry.is_paused:
        yield effects.Clear(Key.PAUSED.of(job))
    if entry.stalled_runs >= STALLED_RUNS:
        codes = ", ".join(dict.fromkeys(task.reasons[0].code for task in record.tasks if task.reasons))
        text = f"{job} had work in {entry.stalled_runs} runs in a row and advanced none ({codes})."
        yield effects.Raise(
            Need(Key.STALL.of(job), "stalled", f"{text} See `loops status {record.id}`.", url=record.run_url)
        )
    else:
        yield effects.Clear(Key.STALL.of(job))


def made_progress(record: Record) -> bool:
    """A task that is given up on moves the queue too. A mission's plan that failed has no queue behind it."""
    return record.reason != "halted" and any(
        task.outcome == "merged"
        or (task.outcome in ("failed", "refused") and not any(use.step == "spec" for use in task.skills))
        for task in record.tasks
    )


def next_run(entry: JobState, record: Record, has_met_outage: bool) -> datetime | None:
    """For a job that continues. A change that is still open sets it when it ends, be that during this run."""
    if made_progress(record):
        return record.ended
    # An error is tried again once, as three in a row would pause the job.
    may_pass = record.reason == "error" and entry.consecutive_failures == 1
    may_pass |= has_met_outage and record.status != "failed"
    if may_pass or record.reason in ("halted", "lost") or any(task.outcome in NOT_TRIED for task in record.tasks):
        return record.ended + AFTER_A_HOLD_UP
    # A time that had passed before this run would start one run after another.
    look = entry.seen.get(mission.NEXT_LOOK)
    return entry.next_run or (look.at if look and look.at >= record.started else None)
