"""What a merge rule is, and what follows when one objects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from loop_engine.gate.facts import Facts
from loop_engine.model.reason import Reason
from loop_engine.model.state import Decision


class Obstacle(Enum):
    FINAL = auto()  # the change is closed
    # These hold it.
    FOR_OWNER = auto()  # with a label, a comment and a needs-you item that quote the reason
    TAKEN_OVER = auto()  # by a person, so the engine leaves it alone
    INTENDED = auto()  # quietly, as the job meant it to stay open
    # For these it waits.
    UNDER_WAY = auto()  # minutes will clear it, so publish may stay for it
    OPEN_ENDED = auto()  # the owner is told after a day
    PATIENT = auto()  # it can rightly last for days, and raises no alarm


@dataclass(frozen=True)
class Rule:
    obstacle: Obstacle
    reasons: Callable[[Facts], Iterator[Reason]]
    # With spaces between. The state keeps only a reason's code, and one that is not listed counts as FOR_OWNER.
    codes: str = ""

    @property
    def decision(self) -> Decision:
        if self.obstacle is Obstacle.FINAL:
            return "refuse"
        return "wait" if self.obstacle in (Obstacle.UNDER_WAY, Obstacle.OPEN_ENDED, Obstacle.PATIENT) else "hold"
