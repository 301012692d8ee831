"""How each slot turned out, and by which run. Unlike `slot_table`, it calls a slot missed only if it was owed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from loop_engine.model.config import Job
from loop_engine.model.control import Control
from loop_engine.model.record import Record, Status
from loop_engine.model.slots import SECOND, owed_slot, slots_between
from loop_engine.store.files import Files
from loop_engine.store.history import History
from loop_engine.store.records import latest_records
from loop_engine.views.slots import records_for_slots, slot_of

Outcome = Literal["ran", "skipped", "failed", "missed", "due", "upcoming"]

OUTCOME_OF: dict[Status, Outcome] = {"success": "ran", "partial": "ran", "skipped": "skipped", "failed": "failed"}
_BETTER_LAST = ("skipped", "failed", "partial", "success")


@dataclass(frozen=True)
class SlotOutcome:
    job: str
    at: datetime
    outcome: Outcome
    run: str | None = None  # for `find_record`; a slot that is due has one while it runs, but no record yet
    reason: str | None = None  # the record's


def slot_outcomes(control: Control, files: Files, start: datetime, end: datetime, now: datetime) -> list[SlotOutcome]:
    """From `start` up to, but not including, `end`, in order. With the files of a commit it knows of past pauses."""
    records = [each for each in records_for_slots(control, files, start, end, now) if each.started <= now]
    slots = _Slots(control, files, History(files, start), records, start, end, now)
    # A job that has left the schedule keeps the slots that its records name.
    gone = sorted({record.loop for record in records} - {job.name for job in control.schedule.loops})
    jobs = (*control.schedule.loops, *(Job(name, "manual") for name in gone))
    return sorted((slot for job in jobs for slot in slots.of(job)), key=lambda slot: slot.at)


@dataclass(frozen=True)
class _Slots:
    control: Control
    files: Files
    history: History
    records: Sequence[Record]
    start: datetime
    end: datetime
    now: datetime

    def of(self, job: Job) -> Iterator[SlotOutcome]:
        entry, own = self.control.state.job(job.name), [each for each in self.records if each.loop == job.name]
        ran = {slot_of(job, record): record for record in sorted(own, key=_weight)}
        for at, record in ran.items():
            if at and self.start <= at < self.end:
                yield SlotOutcome(job.name, at, OUTCOME_OF[record.status], record.id, record.reason)
        claim = entry.claim if entry.claim and entry.claim.is_live(self.now) else None
        owed, unrun = owed_slot(job, entry, self.now), []
        for at in (at for at in slots_between(job, self.start, self.end) if at not in ran):
            if claim and at == claim.slot:
                yield SlotOutcome(job.name, at, "due", claim.run)
            elif at == owed or (at > self.now and not entry.is_paused):
                yield SlotOutcome(job.name, at, "due" if at == owed else "upcoming")
            elif at <= self.now:
                unrun.append(at)
        # The job may have been changed or turned off since.
        if (then := self.history.at(self.start)) and (before := then.schedule.find(job.name)) and before != job:
            past = slots_between(before, self.start, min(self.end, self.now))
            unrun = [at for at in sorted({*unrun, *past}) if at not in (*ran, owed, claim and claim.slot)]
        if unrun:
            known_since = self._known_since(job, own)
            yield from (SlotOutcome(job.name, at, "missed") for at in unrun if self._was_owed(job, at, known_since))

    def _was_owed(self, job: Job, at: datetime, known_since: datetime | None) -> bool:
        had_begun = known_since is not None and known_since <= at
        if then := self.history.at(at):
            as_it_was = then.schedule.find(job.name)
            is_on = as_it_was and slots_between(as_it_was, at, at + SECOND) and not then.state.job(job.name).is_paused
            # A fork's history has the shipped jobs in it, from before anyone ran them.
            return bool(is_on and (had_begun or then.registry.repos))
        entry = self.control.state.job(job.name)
        return had_begun and (not entry.is_paused or (entry.last_run is not None and at < entry.last_run))

    def _known_since(self, job: Job, own: Sequence[Record]) -> datetime | None:
        """The earliest sign that the job existed."""
        entry = self.control.state.job(job.name)
        # Version 2 renamed jobs but not their records, so its jobs may be older than their first.
        is_from_version_2 = job.source is None or (entry.last_run is not None and entry.last_record is None)
        if is_from_version_2 or any(not record.engine for record in own):
            if latest_records(self.files, self.start, limit=1):
                return self.start
            own = self.records
        elif latest_records(self.files, self.start, limit=1, job=job.name):
            return self.start
        claimed = [entry.claim.slot or entry.claim.started] if entry.claim else []
        signs = [*claimed, *filter(None, [entry.last_run]), *(record.slot or record.started for record in own)]
        return min(signs, default=None)


def _weight(record: Record) -> tuple[int, datetime]:
    """Of two runs for one slot, a retry has the last word. Version 2's second fire only found the work done."""
    return len(_BETTER_LAST) if record.engine else _BETTER_LAST.index(record.status), record.started
