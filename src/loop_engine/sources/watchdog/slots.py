"""Starts the slots that cron has not, and reports those that are past saving."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from loop_engine.model import effects
from loop_engine.model.config import Job
from loop_engine.model.effects import Effect
from loop_engine.model.slots import SECOND, has_slots, is_to_go_on, latest_slot, slots_between, why_paused
from loop_engine.model.state import Need, Seen
from loop_engine.model.task import fingerprint
from loop_engine.model.times import iso
from loop_engine.sources.source import Scene
from loop_engine.store.records import records_between
from loop_engine.views.slots import due_slot, recorded_slots

CRON_GETS = timedelta(minutes=15)
A_START_TAKES = timedelta(hours=3)
A_MISS_STANDS = timedelta(hours=36)  # so that a job that misses a slot each night is one alert
_CAN_START = ("active", "disabled_inactivity")
_WILL_NOT_RUN = {
    None: "It has no workflow. Run `loops generate` and commit, or press the configure button.",
    "disabled_fork": "Workflows in a fork start disabled. Enable it under Actions.",
}


def watch(
    scene: Scene, states: Mapping[str, str] | None, since: datetime | None, remarks: list[str]
) -> Iterator[Effect]:
    """`states` has GitHub's word for each workflow, and `since` is the last look."""
    control, watched = scene.control, set[str]()
    for job in (job for job in control.schedule.loops if job.source):
        state = states.get(job.workflow) if states is not None and job.has_workflow else "elsewhere"
        if state == "disabled_inactivity":
            yield effects.Enable(job.workflow)
        if state == "disabled_manually":
            remarks.append(f"{job.name} was disabled by a person, and is left so")
        entry = control.state.job(job.name)
        is_off = state == "disabled_manually" or why_paused(job, entry, scene.now)
        if state in _CAN_START and not entry.claim and is_to_go_on(job, entry, scene.now):
            yield effects.CatchUp(job.workflow)
        if is_off or job.is_watchdog or not has_slots(job):
            yield effects.Clear(_key(job))
        else:
            watched.add(job.name)
            yield from _watch_job(scene, job, state, since, remarks)
    stale = (key for key in scene.marks if ":" in key and key.partition(":")[2] not in watched)
    yield from (scene.mark(key, None) for key in stale)


def _watch_job(
    scene: Scene, job: Job, state: str | None, since: datetime | None, remarks: list[str]
) -> Iterator[Effect]:
    entry, now = scene.control.state.job(job.name), scene.now
    due = None if entry.claim else due_slot(job, scene.control.state, scene.files, now)
    overdue = due if due and now - due >= CRON_GETS else None
    # Slots from before the job existed or had these times, or while it was off, are not missed.
    times, watched = fingerprint(job.schedule, job.timezone, _rule_of(job)), scene.marks.get(_watched(job))
    if watched is None or watched.revision != times:
        watched = None
        yield effects.Mark(scene.job.name, _watched(job), Seen(times, due or now))
    # The mark says since when this slot has been waited for.
    mark = scene.marks.get(_key(job))
    waited_for = f"{iso(overdue)} {entry.last_record}" if overdue else None
    is_stubborn = mark is not None and mark.revision == waited_for and now - mark.at >= A_START_TAKES
    if waited_for != (mark.revision if mark else None):
        yield scene.mark(_key(job), waited_for)
    if overdue:
        remarks.append(f"{job.name} owes its slot of {iso(overdue)}")
        if state in _CAN_START:
            yield effects.CatchUp(job.workflow)
    if watched and since and (missed := _newly_missed(scene, job, watched.at, since)):
        text = (
            f"{job.name} missed {', '.join(map(iso, missed[-3:]))}{f' and {len(missed) - 3} more' * (len(missed) > 3)}."
        )
        yield effects.Mark(scene.job.name, _missed(job), Seen("", missed[-1]))
        yield effects.Raise(Need(_key(job), "slot-missed", f"{text} {_advice(job, state)}"))
    elif overdue and (is_stubborn or state in _WILL_NOT_RUN):
        text = f"{job.name} has not started its slot of {iso(overdue)}. {_advice(job, state)}"
        yield effects.Raise(Need(_key(job), "slot-overdue", text))
    elif not entry.claim and _has_caught_up(scene, job, due):
        yield effects.Clear(_key(job))


def _has_caught_up(scene: Scene, job: Job, due: datetime | None) -> bool:
    """A job can have a fresh slot due at every look, so that alone keeps no miss standing."""
    state = scene.control.state
    need, miss = state.needs_you.get(_key(job)), scene.marks.get(_missed(job))
    if miss and scene.now - miss.at < A_MISS_STANDS:
        return False
    last = state.job(job.name).last_slot
    return not due or bool(need and need.code == "slot-missed" and miss and last and last > miss.at)


def _newly_missed(scene: Scene, job: Job, first: datetime, since: datetime) -> list[datetime]:
    """A slot is past saving once the next has come."""
    entry, now = scene.control.state.job(job.name), scene.now
    passed = slots_between(job, max(latest_slot(job, since) or since, first), now + SECOND)[:-1]
    if not passed:
        return []
    ran = recorded_slots(job, records_between(scene.files, passed[0], now, job.name))
    running = entry.claim.slot if entry.claim else None
    return [slot for slot in passed if slot not in ran and slot != running]


def _advice(job: Job, state: str | None) -> str:
    if state == "elsewhere":
        return "See that something calls `loops tick`."
    return _WILL_NOT_RUN.get(state) or f"Look at the last runs of {job.workflow} under Actions, or press its button."


def _rule_of(job: Job) -> str:
    return f"{job.calendar.dtstart} {job.calendar.rrule}" if job.calendar else ""


def _missed(job: Job) -> str:
    return f"missed:{job.name}"


def _key(job: Job) -> str:
    return f"slot:{job.name}"


def _watched(job: Job) -> str:
    return f"watched:{job.name}"
