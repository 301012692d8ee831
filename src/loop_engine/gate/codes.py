"""The codes of the merge rules' reasons, by obstacle. Any other code holds a change and is news to the owner."""

from collections.abc import Iterable

from loop_engine.gate.merging import RULES
from loop_engine.gate.rule import Obstacle
from loop_engine.model.reason import Reason


def _listed(*obstacles: Obstacle) -> frozenset[str]:
    return frozenset(code for rule in RULES if rule.obstacle in obstacles for code in rule.codes.split())


TAKEN_OVER = _listed(Obstacle.TAKEN_OVER)
INTENDED = _listed(Obstacle.INTENDED)
UNDER_WAY = _listed(Obstacle.UNDER_WAY) | {"lease-taken"}  # which only the attempt to merge finds out
PATIENT = _listed(Obstacle.PATIENT)
NO_NEWS = TAKEN_OVER | INTENDED | UNDER_WAY | PATIENT | _listed(Obstacle.OPEN_ENDED)


def of(reasons: Iterable[Reason]) -> set[str]:
    return {reason.code for reason in reasons}


def only_lacks_right(reasons: Iterable[Reason]) -> bool:
    """Such a change is as the job meant it to be: open, for the owner to merge. Its CI may still be to come."""
    lasting = of(reasons) - UNDER_WAY
    return bool(lasting) and lasting <= INTENDED
