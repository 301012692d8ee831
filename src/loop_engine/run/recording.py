"""Ends a run: its record is written and its claim released, in one commit."""

from collections import Counter
from collections.abc import Sequence

from loop_engine import __version__
from loop_engine.agents.cli import PASSES_BY_ITSELF
from loop_engine.model.record import DONE, Record, Status, TaskRecord, record_path
from loop_engine.model.result import Usage, total_usage
from loop_engine.model.state import Claim
from loop_engine.run.claim import Run
from loop_engine.store.document import render
from loop_engine.store.draft import Draft
from loop_engine.store.records import record_json

_NOBODYS_FAULT = PASSES_BY_ITSELF | {"halted", "no-write-right", "change-moved"}


def end_run(
    run: Run, tasks: Sequence[TaskRecord] = (), remarks: Sequence[str] = (), ending: tuple[Status, str] | None = None
) -> Record:
    def change(draft: Draft, claim: Claim) -> Record:
        record = _record(run, claim, tasks, remarks, ending or _ending(run, claim, tasks))
        draft.put(record_path(claim.run), render(record_json(record)))
        entry = draft.state.loops[run.job.name]
        entry.claim, entry.last_run, entry.last_record = None, record.ended, claim.run
        entry.consecutive_failures = entry.consecutive_failures + 1 if record.status == "failed" else 0
        if not entry.is_paused:
            entry.status = "failed" if record.status == "failed" else "idle"
        if record.reason == "lost" and not claim.is_retry:
            entry.retry_slot = claim.slot or entry.retry_slot
        return record

    record = run.write(f"run {run.claim.run.partition('-')[0]}", change)
    run.session.handoff(run.claim.run).discard()
    run.session.report(record)
    return record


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
    return "skipped" if _NOBODYS_FAULT.issuperset(codes) else "failed", reason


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
        and task.reasons[0].code not in {*_NOBODYS_FAULT, "forge-error"}
    )
    usage = total_usage(task.usage for task in tasks)
    told = [f"{task.repo}: {task.outcome}" for task in tasks]
    told += [f"{event.repo}: an earlier change was {event.kind}" for event in touched if event.task not in claim.tasks]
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
        engine=__version__,
    )
