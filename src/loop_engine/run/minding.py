"""Who watches the watchdog: every other job's plan."""

from collections.abc import Iterator

from loop_engine.forge.protocol import ForgeError
from loop_engine.model import effects
from loop_engine.model.config import Job
from loop_engine.model.effects import Effect
from loop_engine.run.leftovers import leftovers
from loop_engine.sources.source import Scene
from loop_engine.views.watchdog import KEY, LONG_GAP, gap

SLOTS_IF_NOT_STARTED = 2


def minding_the_watchdog(scene: Scene) -> Iterator[Effect]:
    yield from map(effects.Clear, leftovers(scene.control))
    own = scene.control.state.job(scene.job.name)
    # One that has never run has been due since this job last ran, unless that was in version 2.
    found = gap(scene.control, scene.now, own.last_run if own.last_record else None)
    if found is None or scene.job.is_watchdog:
        yield effects.Clear(KEY)
        return
    # A tick runs all that is due, so the watchdog's turn is about to come.
    is_tick = own.claim and own.claim.slot and not own.claim.run_url
    if is_tick or not found.slots:
        return
    starts = _starting(scene, found.watchdog)
    yield from starts
    if found.slots >= (LONG_GAP if starts else SLOTS_IF_NOT_STARTED):
        on_actions = scene.home and found.watchdog.has_workflow
        fix = f"Enable {found.watchdog.workflow} under Actions and look at its last runs"
        yield effects.Raise(found.need(fix if on_actions else "See that something calls `loops tick`"))


def _starting(scene: Scene, watchdog: Job) -> list[Effect]:
    try:
        state = scene.home.workflow_states().get(watchdog.workflow) if scene.home and watchdog.has_workflow else None
    except ForgeError:
        return []
    if state == "disabled_inactivity":
        return [effects.Enable(watchdog.workflow), effects.CatchUp(watchdog.workflow)]
    return [effects.CatchUp(watchdog.workflow)] if state == "active" else []
