"""Ends a run: its record is written, its claim released and its alerts queued, in one commit."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from loop_engine import __version__
from loop_engine.agents.cli import PASSES_BY_ITSELF
from loop_engine.forge.protocol import ForgeError
from loop_engine.gate import conduct
from loop_engine.gate.allowance import PUT_OFF, fleet_day
from loop_engine.gate.announcing import announce
from loop_engine.gate.causes import Ended
from loop_engine.model import effects
from loop_engine.model.budget import Spend
from loop_engine.model.effects import Inward
from loop_engine.model.needs import Key
from loop_engine.model.record import DONE, Record, Status, TaskRecord, record_path
from loop_engine.model.result import Usage, spend_of, total_usage
from loop_engine.model.slots import is_to_go_on
from loop_engine.model.state import Claim, Spending, State
from loop_engine.run.alerts.courier import Courier
from loop_engine.run.alerts.ping import ping
from loop_engine.run.bookkeeping import apply
from loop_engine.run.claim import Run
from loop_engine.sources import source_named
from loop_engine.store.document import render
from loop_engine.store.draft import Draft
from loop_engine.store.records import record_json

NOBODYS_FAULT = PASSES_BY_ITSELF | PUT_OFF | {"halted", "no-write-right", "change-moved"}
_SUBJECTS = {"opened": "a change", "created": "the repo"}


def end_run(
    run: Run, tasks: Sequence[TaskRecord] = (), remarks: Sequence[str] = (), ending: tuple[Status, str] | None = None
) -> Record:
    settings = run.control.settings.alerts
    courier = Courier(run.session, settings)

    def change(draft: Draft, claim: Claim) -> Record:
        record = _record(run, claim, tasks, remarks, ending or _ending(run, claim, tasks))
        _charge(draft.state, record, fleet_day(run.control, run.now))
        for effect in _take_stock(run, draft.state, claim, record):
            apply(effect, draft, claim, run.now)
        record = replace(record, needs_you=tuple(claim.raised), events=tuple(claim.events))
        announce(draft.state, Ended(run.job, record, _link(run), run.errors, bool(claim.tasks)), settings)
        courier.collect(draft.state.alerts)
        draft.put(record_path(claim.run), render(record_json(record)))
        return record

    run.is_ending = True
    record = run.write(f"run {run.claim.run.partition('-')[0]}", change)
    run.session.handoff(run.claim.run).discard()
    record = courier.deliver(record)
    run.session.report(record)
    if not courier.is_unheard:  # or the monitor would vouch for a silence that hides something
        ping(run.job, record)
    _start_the_next(run)
    return record


def _start_the_next(run: Run) -> None:
    """On this machine the caller does it. If this fails, the watchdog will."""
    home, job = run.session.home, run.job
    if (
        run.session.on_actions
        and home
        and job.has_workflow
        and is_to_go_on(job, run.control.state.job(job.name), run.now)
    ):
        with suppress(ForgeError):
            home.catch_up(job.workflow)


def _link(run: Run) -> str:
    if run.claim.run_url:
        return run.claim.run_url
    path, home = record_path(run.claim.run), run.session.home
    return f"{home.api.host.server}/{home.name}/blob/{run.session.store.branch}/{path}" if home else path


def _charge(state: State, record: Record, today: date) -> None:
    """Its reservation ends with its claim, so a lost run gives its share back."""
    spent = sum((spend_of(task.evidence.attempts, task.seconds) for task in record.tasks), Spend())
    if spent != Spend():
        before = state.spending.on(today)
        state.spending = Spending(before.day, before.in_day + spent, before.in_month + spent)
    state.rests = {account: until for account, until in state.rests.items() if until > record.ended}


def _take_stock(run: Run, state: State, claim: Claim, record: Record) -> Iterator[Inward]:
    job = run.job
    entry = state.loops[job.name] = conduct.counted(state.loops[job.name], record)
    entry.claim, entry.last_run, entry.last_record = None, record.ended, claim.run
    entry.consecutive_failures = entry.consecutive_failures + 1 if record.status == "failed" else 0
    entry.next_run = conduct.next_run(entry, record, run.has_met_outage) if claim.goes_on else entry.next_run
    if claim.halted:  # what it had only pushed must not be opened after a resume
        state.changes = {task: each for task, each in state.changes.items() if each.url or each.run != claim.run}
    pause = None if entry.is_paused else conduct.why_pause(job, entry, record)
    if not entry.is_paused:
        entry.status = "paused" if pause else "failed" if record.status == "failed" else "idle"
    if record.reason == "lost" or (run.has_met_outage and not record.tasks):
        yield effects.OweSlot(job.name)
    yield effects.Clear(Key.UNPUBLISHED.of(job.name))
    yield from conduct.alarms(entry, record, pause)
    if job.source and record.reason == "halted":
        yield from source_named(job.source).while_stopped(job, entry, record.ended)


def _ending(run: Run, claim: Claim, tasks: Sequence[TaskRecord]) -> tuple[Status, str]:
    undone = sorted((task for task in tasks if task.outcome not in DONE), key=lambda task: task.outcome != "lost")
    if not undone:
        if run.errors:
            return "partial", "error"
        return ("success", "done") if tasks or any(e.kind != "cleared" for e in claim.events) else ("skipped", "idle")
    codes = [task.reasons[0].code if task.reasons else task.outcome for task in undone]
    reason = codes[0] if undone[0].outcome in ("failed", "blocked", "refused") else undone[0].outcome
    reason = "halted" if "halted" in codes else reason
    if len(undone) < len(tasks) or any(task.outcome in ("held", "waiting") for task in undone):
        return "partial", reason
    return "skipped" if NOBODYS_FAULT.issuperset(codes) else "failed", reason


def _record(
    run: Run, claim: Claim, tasks: Sequence[TaskRecord], remarks: Sequence[str], ending: tuple[Status, str]
) -> Record:
    counts = Counter(event.kind for event in claim.events)
    touched = [event for event in claim.events if event.kind != "cleared" and event.repo]
    repos = (run.control.registry.find(event.repo or "") for event in touched)
    failures = (
        f"{task.repo}: {task.reasons[0].text or task.reasons[0].code}"
        for task in tasks
        if task.outcome not in (*DONE, "held", "waiting")
        and task.reasons
        and task.reasons[0].code not in {*NOBODYS_FAULT, "forge-error"}
    )
    usage = total_usage(task.usage for task in tasks)
    told = [f"{task.repo}: {task.outcome}" for task in tasks]
    for event in (event for event in touched if event.task not in claim.tasks):
        told.append(f"{event.repo}: {_SUBJECTS.get(event.kind, 'an earlier change')} was {event.kind}")
    return Record(
        loop=run.job.name,
        id=claim.run,
        started=claim.started,
        ended=max(run.now, claim.started),
        status=ending[0],
        reason=ending[1],
        slot=claim.slot,
        run_url=claim.run_url,
        prs_opened=counts["opened"],
        prs_merged=counts["merged"],
        prs_closed=counts["closed"],
        tests_added=sum(task.tests_added for task in tasks),
        repos_touched=tuple(dict.fromkeys(repo.name for repo in repos if repo)),
        pr_urls=tuple(dict.fromkeys(event.url for event in touched if event.url and event.url.startswith("http"))),
        summary="".join(f"{line}. " for line in dict.fromkeys((*told, *remarks)))[:2000].strip(),
        errors=tuple(dict.fromkeys((*run.errors, *failures))),
        tasks=tuple(tasks),
        events=tuple(claim.events),
        # What a run spent is unknown if its tasks' results are gone.
        usage=Usage(0, None, None) if claim.tasks and not tasks else usage,
        needs_you=tuple(claim.raised),
        actions_minutes=claim.actions_minutes,
        engine=__version__,
    )
