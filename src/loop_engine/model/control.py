"""The control repo at one moment."""

from dataclasses import dataclass, replace

from loop_engine.model.config import Registry, Schedule, Settings
from loop_engine.model.state import State


@dataclass(frozen=True)
class Control:
    schedule: Schedule
    registry: Registry
    settings: Settings
    state: State
    stopped: bool = False  # a KILLSWITCH file exists

    def with_state(self, state: State) -> "Control":
        return replace(self, state=state)
