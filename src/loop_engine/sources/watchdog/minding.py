"""Who watches the watchdog: every other job's plan."""

from collections.abc import Iterator
from datetime import timedelta

from loop_engine.forge.protocol import ForgeError
from loop_engine.model import effects
from loop_engine.model.config import Job
from loop_engine.model.effects import Effect
from loop_engine.model.slots import has_slots, slots_between, why_paused
from loop_engine.model.state import Need
from loop_engine.model.times import iso
from loop_engine.sources.source import Scene

KEY = "watchdog"
# Cron drops and delays enough fires that a gap of a few slots is no news, so long as it can be started from here.
SLOTS_BEFORE_ALARM, SLOTS_IF_STARTED = 2, 6
_CRON_GETS = timedelta(minutes=30)


def minding_the_watchdog(scene: Scene) -> Iterator[Effect]:
    state, now = scene.control.state, scene.now
    watchdog = next((job for job in scene.control.schedule.loops if job.is_watchdog and has_slots(job)), None)
    own = state.job(scene.job.name)
    # One that has never run has been due since this job last ran, unless that was in version 2.
    last = (state.job(watchdog.name).last_run or (own.last_run if own.last_record else None)) if watchdog else None
    if watchdog is None or last is None or scene.job.is_watchdog or why_paused(watchdog, state.job(watchdog.name), now):
        yield effects.Clear(KEY)
        return
    missed = len(slots_between(watchdog, max(last, now - timedelta(days=60)), now - _CRON_GETS))
    if not missed or state.job(watchdog.name).claim:
        return
    starts = _starting(scene, watchdog)
    yield from starts
    if missed >= (SLOTS_IF_STARTED if starts else SLOTS_BEFORE_ALARM):
        fix = (
            f"Enable {watchdog.workflow} under Actions and look at its last runs"
            if scene.home
            else "See that something calls `loops tick`"
        )
        text = f"The watchdog has not run since {iso(last)}, so missed runs go unnoticed. {fix}."
        yield effects.Raise(Need(KEY, "watchdog-overdue", text))


def _starting(scene: Scene, watchdog: Job) -> list[Effect]:
    try:
        state = scene.home.workflow_states().get(watchdog.workflow) if scene.home and watchdog.has_workflow else None
    except ForgeError:
        return []
    if state == "disabled_inactivity":
        return [effects.Enable(watchdog.workflow), effects.CatchUp(watchdog.workflow)]
    return [effects.CatchUp(watchdog.workflow)] if state == "active" else []
