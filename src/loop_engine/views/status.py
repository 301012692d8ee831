"""How things stand now. Its cost does not grow with the number of records."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from loop_engine.gate.allowance import fleet_day
from loop_engine.model.alerts import Message
from loop_engine.model.budget import Budget, Spend
from loop_engine.model.config import Job
from loop_engine.model.control import Control
from loop_engine.model.reason import Reason
from loop_engine.model.record import Record
from loop_engine.model.slots import next_slot, owed_slot, why_paused
from loop_engine.model.state import Change, Grant, Need
from loop_engine.store.files import KILLSWITCH, Files
from loop_engine.store.records import find_record, last_runs
from loop_engine.views import watchdog
from loop_engine.views.graph import Roadmap, roadmaps
from loop_engine.views.slots import slot_of
from loop_engine.views.titles import tasks_before

RECORDS_SEARCHED = 400  # for the titles of skipped tasks


@dataclass(frozen=True)
class NeedsYou:
    key: str
    code: str
    text: str
    repo: str | None
    url: str | None
    since: datetime | None
    command: str | None  # that clears it


@dataclass(frozen=True)
class Failing:
    """A failure that was told, and has not been seen to clear."""

    job: str
    code: str
    text: str
    repo: str | None
    url: str | None
    seen: datetime  # last


@dataclass(frozen=True)
class LastRun:
    id: str | None
    started: datetime
    status: str
    reason: str | None


@dataclass(frozen=True)
class JobStatus:
    name: str
    last: LastRun | None
    due: datetime | None  # a slot that it owes
    next: datetime | None
    paused: str | None  # why
    command: str | None  # that resumes it


@dataclass(frozen=True)
class Running:
    job: str
    run: str
    started: datetime
    slot: datetime | None
    tasks: int
    url: str | None
    halted: bool
    expired: bool  # so it has died, and the next run of any job writes its record
    put_aside: bool = False  # its finished work waits to be published


@dataclass(frozen=True)
class OpenChange:
    task: str
    repo: str
    job: str
    kind: str
    title: str | None
    url: str | None
    since: datetime
    decision: str
    reasons: tuple[Reason, ...]


@dataclass(frozen=True)
class Skip:
    id: str
    repo: str
    title: str | None
    code: str
    since: datetime
    url: str | None
    command: str


@dataclass(frozen=True)
class Period:
    spent: Spend  # as the budget counts it: a figure that an agent did not report is assumed to be high
    limit: Budget


@dataclass(frozen=True)
class FleetSpend:
    today: Period
    month: Period
    reserved: Spend  # by the runs under way


@dataclass(frozen=True)
class Status:
    now: datetime
    timezone: str
    needs_you: list[NeedsYou]
    failing: list[Failing]
    killswitch: str | None  # what the file says
    running: list[Running]
    jobs: list[JobStatus]
    unconverted: list[str]  # jobs with no source
    changes: list[OpenChange]
    roadmaps: list[Roadmap]  # checklists that have needs
    skips: list[Skip]
    grants: list[Grant]
    resting: dict[str, datetime]
    undelivered: list[Message]
    broken_channels: dict[str, str]  # the last error of each
    spend: FleetSpend


def status(control: Control, files: Files, now: datetime) -> Status:
    state, limits = control.state, control.settings.limits
    jobs = [job for job in control.schedule.loops if not job.is_dispatcher]
    last, stop = _last_runs(control, files, jobs, now), files.read(KILLSWITCH)
    spending = state.spending.on(fleet_day(control, now))
    reserved = sum((claim.reserved or Spend() for claim in state.claims.values() if claim.is_live(now)), Spend())
    return Status(
        now=now,
        timezone=control.schedule.timezone_default,
        needs_you=sorted((_needs_you(need, control) for need in _needs(control, now)), key=lambda n: n.since or now),
        failing=[
            Failing(sign.job, sign.code, sign.text, sign.repo, sign.url, sign.seen)
            for sign in state.alerts.signs.values()
            if sign.job and not sign.waits
        ],
        killswitch=None if stop is None else stop.decode("utf-8-sig", errors="replace").strip()[:300],
        running=[
            Running(job, c.run, c.started, c.slot, len(c.tasks), c.run_url, c.halted, not c.is_live(now), c.is_unheld)
            for job, c in state.claims.items()
        ],
        jobs=[_job(job, control, last.get(job.name), now) for job in jobs],
        unconverted=[job.name for job in jobs if job.source is None],
        changes=sorted((_change(change, files) for change in state.changes.values()), key=lambda each: each.since),
        roadmaps=roadmaps(control, files, now),
        skips=sorted(_skips(control, files), key=lambda skip: skip.since, reverse=True),
        grants=[grant for grant in state.grants if grant.until > now],
        resting={account: until for account, until in state.rests.items() if until > now},
        undelivered=list(state.alerts.outbox),
        broken_channels=dict(state.alerts.broken),
        spend=FleetSpend(Period(spending.in_day, limits.day), Period(spending.in_month, limits.month), reserved),
    )


def _last_runs(control: Control, files: Files, jobs: list[Job], now: datetime) -> dict[str, Record]:
    named = (find_record(files, control.state.job(job.name).last_record or "") for job in jobs)
    known = {record.loop: record for record in named if record and record.started <= now}
    return known | last_runs(files, now, {job.name for job in jobs} - known.keys())


def _job(job: Job, control: Control, record: Record | None, now: datetime) -> JobStatus:
    entry = control.state.job(job.name)
    last = LastRun(record.id, record.started, record.status, record.reason) if record else None
    if last is None and entry.last_run and entry.last_run <= now:
        last = LastRun(None, entry.last_run, "no record", None)  # version 2 may have run it under another name
    due = owed_slot(job, entry, now)
    if record and not entry.last_slot and slot_of(job, record) == due:
        due = None
    upcoming = None if entry.is_paused else next_slot(job, now)
    command = _loops("resume", job.name) if entry.is_paused and job.enabled else None
    return JobStatus(job.name, last, due, upcoming, why_paused(job, entry, now), command)


def _needs(control: Control, now: datetime) -> Iterator[Need]:
    """If nothing runs at all, nothing is there to raise an item. A stop has a line of its own."""
    standing = control.state.needs_you
    yield from (need for key, need in standing.items() if key != watchdog.STILL_STOPPED)
    if watchdog.KEY not in standing and (gap := watchdog.gap(control, now)) and gap.slots >= watchdog.LONG_GAP:
        yield replace(
            gap.need("See that Actions runs its workflow, or that something calls `loops tick`"), since=gap.since
        )


def _needs_you(need: Need, control: Control) -> NeedsYou:
    return NeedsYou(need.key, need.code, need.text, need.repo, need.url, need.since, _clearing(need, control))


def _clearing(need: Need, control: Control) -> str | None:
    """From the code and the key. The text may quote a repo, so no command is taken from it."""
    approvals, about = control.state.approvals, need.key.partition(":")[2]
    match need.code, about.split(":"):
        case "self-paused" | "stalled", [job]:
            return _loops("resume", job)
        case "needs-approval", _ if approval := approvals.get(about):
            is_shared = sum(each.patch == approval.patch for each in approvals.values()) > 1
            return _loops("approve", approval.patch[:12], *("--repo", approval.repo) * is_shared)
        case "grant-expiring", [job, right, repo]:
            return _loops("grant", job, right, "--repo", repo, "--for", "7d")
        case "token-expiring", _:
            return _loops("init", "--replace-secrets")
        case "slot-overdue", _:
            return _loops("tick")
        case "watchdog-overdue", _:
            return next((_loops("run", job.name) for job in control.schedule.loops if job.is_watchdog), None)
    return None


def _loops(*words: str) -> str:
    return shlex.join(("loops", *words))


def _change(change: Change, files: Files) -> OpenChange:
    record = find_record(files, change.run)
    title = next((task.title for task in record.tasks if task.id == change.task), None) if record else None
    about = (change.task, change.repo, change.job, change.kind, title or None, change.url)
    return OpenChange(*about, change.since, change.decision, change.reasons)


def _skips(control: Control, files: Files) -> Iterator[Skip]:
    skips = control.state.skips
    found = tasks_before(
        control, files, {task: each.since for task, each in skips.items()}, most_reads=RECORDS_SEARCHED
    )
    for task, each in skips.items():
        title = found[task].title if task in found else None
        yield Skip(task, each.repo, title or None, each.code, each.since, each.url, _loops("unskip", task))
