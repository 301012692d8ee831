"""One honest page on seven days, as data. `report` words it, and `message` makes it short."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from loop_engine.model.budget import ActionsMinutes
from loop_engine.model.control import Control
from loop_engine.model.record import Record
from loop_engine.model.scope import why_closed_to
from loop_engine.model.slots import SECOND
from loop_engine.store.files import Files
from loop_engine.store.records import records_between
from loop_engine.views.digest.verdicts import Streak, Trial, verdicts
from loop_engine.views.digest.week import Week
from loop_engine.views.outcomes import SlotOutcome, slot_outcomes
from loop_engine.views.status import Status, status
from loop_engine.views.titles import tasks_before

RECORDS_SEARCHED = 5000  # for the title of a change that was open for long
LONGEST_RUN = timedelta(days=31)  # a run that died ends only when another finds it


@dataclass(frozen=True)
class Shipped:
    job: str
    at: datetime
    repos: tuple[str, ...]
    title: str
    url: str | None = None
    merges: int = 1  # version 2 tells only how many a run made, and not which
    tests_added: int = 0
    judged: bool = False


@dataclass(frozen=True)
class Trouble:
    """Runs of one job that went wrong in the same way."""

    job: str
    status: str
    text: str
    runs: int
    first: datetime
    last_run: str | None


@dataclass(frozen=True)
class Spent:
    """`usd` and `tokens` are the known part."""

    runs: int
    agent_calls: int
    usd: float
    usd_unknown_in: int  # runs
    tokens: int
    tokens_unknown_in: int
    actions_minutes: ActionsMinutes | None  # None: not measured


@dataclass(frozen=True)
class Digest:
    week: Week
    merged: int
    opened: int
    shipped: list[Shipped]
    created: list[str]  # repos
    troubles: list[Trouble]
    slots: list[SlotOutcome]
    trials: list[Trial]
    streaks: list[Streak]
    spent: Spent
    spent_before: Spent
    next_repos: list[str]
    status: Status  # at the time of writing


def digest(control: Control, files: Files, week: Week, now: datetime) -> Digest:
    around = sorted(records_between(files, week.before.start - LONGEST_RUN, week.end), key=lambda each: each.started)
    records = list(filter(week.has, around))
    shipped = sorted(shipped_in(control, files, records), key=lambda each: each.at)
    trials, streaks = verdicts(control, files, week, records)
    return Digest(
        week=week,
        merged=sum(each.merges for each in shipped),
        opened=sum(record.prs_opened for record in records),
        shipped=shipped,
        created=sorted({e.repo for record in records for e in record.events if e.kind == "created" and e.repo}),
        troubles=list(_troubles(records)),
        slots=slot_outcomes(control, files, week.start, week.end, now),
        trials=trials,
        streaks=streaks,
        spent=spent_in(records),
        spent_before=spent_in(list(filter(week.before.has, around))),
        next_repos=_next_repos(control),
        status=status(control, files, now),
    )


def shipped_in(control: Control, files: Files, records: list[Record]) -> Iterator[Shipped]:
    """A merge is an event of the run that saw it, which need not be the run that made the change."""
    merges = {
        (event.repo, event.task, event.url): record
        for record in reversed(records)
        for event in record.events
        if event.kind == "merged"
    }
    # A task's id can come round again, so a title is looked for by the change's address first.
    ours = {(task.repo, task.id, task.url): task for record in records for task in record.tasks}
    wanted = {key[1]: record.ended + SECOND for key, record in merges.items() if key[1] and key not in ours}
    earlier = tasks_before(control, files, wanted, most_reads=RECORDS_SEARCHED)
    for (repo, task_id, url), record in merges.items():
        task = ours.get((repo or "", task_id or "", url)) or earlier.get(task_id or "")
        judged = bool(task and any(attempt.judgement for attempt in task.evidence.attempts))
        title, tests = (task.title, task.tests_added) if task else ("", 0)
        yield Shipped(record.loop, record.ended, (repo,) if repo else (), title, url, 1, tests, judged)
    for record in records:
        if record.prs_merged > 0 and not any(event.kind == "merged" for event in record.events):
            # Its links include PRs that were only looked at, and commits.
            is_plain = len(record.pr_urls) == record.prs_merged == 1 and "/pull/" in record.pr_urls[0]
            about = (record.loop, record.started, record.repos_touched, record.summary)
            yield Shipped(
                *about, record.pr_urls[0] if is_plain else record.run_url, record.prs_merged, record.tests_added
            )


def _troubles(records: list[Record]) -> Iterator[Trouble]:
    """Version 2's errors are remarks when it calls a run a success, or skipped."""
    alike = defaultdict(list)
    for record in records:
        if record.status == "failed" or (record.status == "partial" and record.errors):
            text = "; ".join(record.errors) or record.reason or record.summary
            alike[record.loop, record.status, text].append(record)
    for (job, ending, text), runs in sorted(alike.items(), key=lambda item: item[0][1] != "failed"):
        yield Trouble(job, ending, text, len(runs), runs[0].started, runs[-1].id)


def spent_in(records: list[Record]) -> Spent:
    def known(record: Record, unit: str) -> float:
        calls = (attempt.usage for task in record.tasks for attempt in task.evidence.attempts)
        whole: float | None = getattr(record.usage, unit)
        return sum(getattr(usage, unit) or 0 for usage in calls) if whole is None else whole

    counts = [vars(record.actions_minutes).values() for record in records if record.actions_minutes]
    return Spent(
        runs=len(records),
        agent_calls=sum(record.usage.agent_calls for record in records),
        usd=round(sum(known(record, "usd") for record in records), 6),
        usd_unknown_in=sum(record.usage.usd is None for record in records),
        tokens=int(sum(known(record, "tokens") for record in records)),
        tokens_unknown_in=sum(record.usage.tokens is None for record in records),
        actions_minutes=ActionsMinutes(*map(sum, zip(*counts, strict=True))) if counts else None,
    )


def _next_repos(control: Control) -> list[str]:
    order, registry = control.registry.rotation_order, control.registry
    job = next(
        (job for job in control.schedule.loops if job.traits.works_backlog and job.repos in (None, "rotation")), None
    )
    cursor = control.state.rotation_cursor % max(len(order), 1)
    turns = (repo for repo in (*order[cursor:], *order[:cursor]) if not (job and why_closed_to(job, repo, registry)))
    return [repo.full_name for repo in turns][: control.settings.rotation_policy.repos_per_run]
