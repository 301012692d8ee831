"""Slots, by job and day."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from loop_engine.views.outcomes import Outcome, SlotOutcome
from loop_engine.views.status import Status

MOST_MARKS = 8  # in a cell; a busier day gets one for each outcome


@dataclass(frozen=True)
class Mark:
    slot: SlotOutcome  # the last of those that it stands for
    count: int = 1


@dataclass(frozen=True)
class Row:
    job: str
    note: str
    cells: list[list[Mark]]
    missed: int


def rows(status: Status, slots_by_day: Sequence[Sequence[SlotOutcome]]) -> list[Row]:
    notes = {job.name: "paused" if job.paused else "" if job.next else "by hand" for job in status.jobs}
    notes |= {run.job: "running" for run in status.running if not run.expired}
    gone = sorted({slot.job for day in slots_by_day for slot in day} - notes.keys())
    found = []
    for job, note in (notes | dict.fromkeys(gone, "removed")).items():
        days = [[slot for slot in day if slot.job == job] for day in slots_by_day]
        missed = sum(slot.outcome == "missed" for day in days for slot in day)
        found.append(Row(job, note, list(map(_marks, days)), missed))
    return found


def _marks(slots: list[SlotOutcome]) -> list[Mark]:
    if len(slots) <= MOST_MARKS:
        return list(map(Mark, slots))
    alike = ([slot for slot in slots if slot.outcome == outcome] for outcome in get_args(Outcome))
    return [Mark(group[-1], len(group)) for group in alike if group]
