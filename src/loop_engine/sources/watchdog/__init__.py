"""Sees that every slot is run or reported, and warns in time. It calls no agent.

Like every plan, its own has already finished the runs that died and settled every open change.
"""

from loop_engine.forge.protocol import ForgeError
from loop_engine.model import effects
from loop_engine.model.state import Seen
from loop_engine.sources.source import Proposal, Scene, Source
from loop_engine.sources.watchdog import slots, warnings
from loop_engine.sources.watchdog.settings import SETTINGS
from loop_engine.sources.watchdog.stopped import HALTED, LOOKED, while_stopped


def plan(scene: Scene) -> Proposal:
    proposal, seen = Proposal(), scene.control.state.job(scene.job.name).seen
    last = seen.get(LOOKED)
    states = scene.home.workflow_states() if scene.home else None
    proposal.effects += slots.watch(scene, states, last.at if last else None, proposal.remarks)
    proposal.effects.append(effects.Mark(scene.job.name, LOOKED, Seen("", scene.now)))
    if HALTED in seen:
        proposal.effects.append(effects.Mark(scene.job.name, HALTED, None))
    for warn in warnings.WARNINGS:
        try:
            proposal.effects += list(warn(scene))
        except ForgeError as error:
            proposal.remarks.append(
                f"It could not check {warn.__name__.replace('_', ' ')}: {error.own_words}".rstrip(".")
            )
    return proposal


SOURCE = Source(plan, while_stopped=while_stopped, settings=SETTINGS)
