"""The merges that upkeep took back. What a person reverts is in no record."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from loop_engine.model.config import Schedule
from loop_engine.model.record import Record
from loop_engine.model.task import fingerprint


@dataclass(frozen=True)
class Reverts:
    merges: int  # this engine's, without the reverts themselves
    by_repo: Counter[str]


def reverts(schedule: Schedule, oldest_first: Sequence[Record]) -> Reverts:
    """A revert counts once it has merged, and only if what it undid is among these records too."""
    reverting = _opened_reverts(schedule, oldest_first)
    merged = dict.fromkeys(event for record in oldest_first for event in record.events if event.kind == "merged")
    merges, undone, revertible = 0, Counter[str](), set()
    for event in merged:
        if event.task not in reverting:
            merges += 1
            revertible.add(event.repo)
        elif event.repo and event.repo in revertible:  # upkeep reverts only its last merge in a repo
            undone[event.repo] += 1
            revertible.remove(event.repo)
    return Reverts(merges, undone)


def _opened_reverts(schedule: Schedule, records: Sequence[Record]) -> set[str | None]:
    """No record names a revert as such. But upkeep opens only two kinds of change without giving an agent a task."""
    upkeep = {job.name for job in schedule.loops if job.traits.mends_changes}
    worked = {task.id for record in records for task in record.tasks}
    return {
        event.task
        for record in records
        # With no tasks and no known cost, a run had tasks and their results are gone.
        if record.loop in upkeep and (record.tasks or record.usage.usd is not None)
        for event in record.events
        if event.kind == "opened" and event.task != fingerprint(event.repo or "", "first workflow")
    } - worked
