"""Sees that every slot is run or reported, and warns in time. It calls no agent.

Like every plan, its own has already finished the runs that died and settled every open change.
"""

from loop_engine.forge.protocol import ForgeError
from loop_engine.sources.source import Proposal, Scene, Source
from loop_engine.sources.watchdog import slots, warnings
from loop_engine.sources.watchdog.settings import SETTINGS
from loop_engine.sources.watchdog.stopped import HALTED, LOOKED, while_stopped


def plan(scene: Scene) -> Proposal:
    proposal, last = Proposal(), scene.marks.get(LOOKED)
    states = scene.home.workflow_states() if scene.home else None
    proposal.effects += slots.watch(scene, states, last.at if last else None, proposal.remarks)
    proposal.effects.append(scene.mark(LOOKED, ""))
    if HALTED in scene.marks:
        proposal.effects.append(scene.mark(HALTED, None))
    for warn in warnings.WARNINGS:
        try:
            proposal.effects += list(warn(scene))
        except ForgeError as error:
            proposal.remarks.append(
                f"It could not check {warn.__name__.replace('_', ' ')}: {error.own_words}".rstrip(".")
            )
    return proposal


SOURCE = Source(plan, while_stopped=while_stopped, settings=SETTINGS)
