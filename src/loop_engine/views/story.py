"""One run, in words."""

import re
from collections.abc import Iterator

from loop_engine.model.record import DONE, NOT_TRIED, Record, TaskRecord, record_path
from loop_engine.model.result import builds, first_failure
from loop_engine.model.state import Need

_OUTCOMES = {"failed": "dropped", "blocked": "not started", "open": "open, for you to merge"}
_WHY_THAT_SKILL = {"pinned": "the job pins it", "declared": "the repo declares it", "bundled": "the bundled one"}


def closing_line(record: Record) -> str:
    done = sum(task.outcome in DONE for task in record.tasks)
    skipped = sum(task.outcome in NOT_TRIED for task in record.tasks)
    seconds = int((record.ended - record.started).total_seconds())
    return (
        f"{record.loop}: {done}/{len(record.tasks)} tasks done, duration {seconds}s, "
        f"errors {len(record.errors)}, skipped {skipped}, result {record.status} ({record.reason})"
    )


def story(record: Record) -> Iterator[str]:
    for task in record.tasks:
        yield from _task(task)
    own = {f"{task.repo}: {task.outcome}." for task in record.tasks}
    yield from (line for line in re.split(r"(?<=\.) (?=\S+/\S+: )", record.summary) if line and line not in own)
    told = {f"{task.repo}: {reason.text or reason.code}" for task in record.tasks for reason in task.reasons}
    yield from (f"error: {error}" for error in record.errors if error not in told)
    yield from map(need_line, record.needs_you)
    yield f"record: {record_path(record.id or '')}"
    yield closing_line(record)


def need_line(need: Need) -> str:
    where = " ".join(filter(None, (need.repo and f"{need.repo}:", need.text.partition("\n")[0], need.url)))
    return f"needs you: {where}"


def _skills(task: TaskRecord) -> Iterator[str]:
    """Nothing when every step had the bundled skill as a matter of course."""
    for use in task.skills:
        for each in use.passed_over:
            yield f"passed over {each.file or 'a skill'}: {each.code}. {each.text}".strip()
        if use.reason != "bundled" or use.passed_over:
            named = f" {use.title}" if use.title else ""
            yield f"{use.step} skill:{named} ({_WHY_THAT_SKILL[use.reason]})"


def _task(task: TaskRecord) -> Iterator[str]:
    yield f"{task.repo}: {_OUTCOMES.get(task.outcome, task.outcome)}: {task.title}"
    yield from (f"    {reason.code}: {reason.text}" for reason in task.reasons)
    yield from (f"    {line}" for line in dict.fromkeys(_skills(task)))
    evidence = task.evidence
    notes = dict.fromkeys(note for attempt in evidence.attempts for note in attempt.notes)
    yield from (f"    {note.code}: {note.text}" for note in notes)
    checked = [attempt.checks for attempt in evidence.attempts if attempt.checks]
    red = first_failure(checked[-1] if checked else () if evidence.attempts else evidence.baseline)
    if red and task.outcome in ("failed", "blocked"):
        lines = [line for line in red.output.splitlines() if any(map(str.isalnum, line))]
        yield from (f"    | {line[:200]}" for line in lines[-6:])
    if task.outcome == "failed":
        yield f"    Tries: {len(builds(evidence.attempts))}. Reword it, or run `loops unskip {task.id}`."
    if task.url and task.outcome != "merged":
        yield f"    see {task.url}"
