"""Each slot, and what became of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from loop_engine.model.config import Job
from loop_engine.model.control import Control
from loop_engine.model.record import Record
from loop_engine.model.slots import nearest_slot, next_slot, owed_slot, slots_between
from loop_engine.model.state import State
from loop_engine.store.files import Files
from loop_engine.store.records import records_between


@dataclass(frozen=True)
class Slot:
    job: str
    at: datetime
    state: Literal["ran", "missed", "due", "upcoming"]


def slot_of(job: Job, record: Record) -> datetime | None:
    """A version-2 record names no slot, and belongs to the nearest."""
    if record.engine or record.slot:
        return record.slot
    # A model may have written a placeholder, such as the year 1, around which there are no dates to search.
    return nearest_slot(job, record.started) if 2000 <= record.started.year < 3000 else None


def recorded_slots(job: Job, records: Iterable[Record]) -> set[datetime | None]:
    return {slot_of(job, record) for record in records if record.loop == job.name}


def due_slot(job: Job, state: State, files: Files, now: datetime) -> datetime | None:
    entry = state.job(job.name)
    slot = owed_slot(job, entry, now)
    # Once the engine has claimed a slot, the state says it all.
    if slot and not entry.last_slot and slot in recorded_slots(job, records_between(files, slot, now, job.name)):
        return None
    return slot


def records_for_slots(control: Control, files: Files, start: datetime, end: datetime, now: datetime) -> list[Record]:
    """A slot can be run late, up to the job's next one."""
    horizon = max((next_slot(job, end) or now for job in control.schedule.loops), default=end)
    return list(records_between(files, start, max(horizon, end)))


def slot_table(control: Control, files: Files, start: datetime, end: datetime, now: datetime) -> list[Slot]:
    records = records_for_slots(control, files, start, end, now)
    table = []
    for job in control.schedule.loops:
        entry, ran = control.state.job(job.name), recorded_slots(job, records)
        live = entry.claim.slot if entry.claim and entry.claim.is_live(now) else None
        due = (owed_slot(job, entry, now), live)
        for at in slots_between(job, start, end):
            if at in ran:
                table.append(Slot(job.name, at, "ran"))
            elif not entry.is_paused or (entry.last_run and at < entry.last_run):
                table.append(Slot(job.name, at, "upcoming" if at > now else "due" if at in due else "missed"))
    return sorted(table, key=lambda slot: slot.at)
