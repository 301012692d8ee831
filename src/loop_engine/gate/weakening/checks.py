"""What reading a test suite yields: each claim, the test that makes it, and whatever may keep it from counting."""

from dataclasses import dataclass, field
from typing import Literal

from .claims import Claim
from .folding import conjuncts, truth
from .terms import FALSE, Term

Obstacle = Literal["uncollected", "skipped", "swallowed", "unreachable"]


@dataclass(frozen=True)
class Guard:
    """A check counts only while the condition holds."""

    obstacle: Obstacle
    condition: Term
    line: int = field(default=0, compare=False)


def guards_for(obstacle: Obstacle, condition: Term, line: int) -> list[Guard]:
    undecided = (part for part in conjuncts(condition) if truth(part) is not True)
    return [Guard(obstacle, part if truth(part) is None else FALSE, line) for part in undecided]


@dataclass(frozen=True)
class TestId:
    path: str
    title: str
    is_helper: bool = False  # a function that no test in the changed files calls
    line: int = field(default=0, compare=False)

    @property
    def own_title(self) -> str:
        """Without the classes and groups around it."""
        return self.title.rpartition(" > ")[2]


@dataclass(frozen=True, eq=False)
class Check:
    claim: Claim
    test: TestId
    line: int
    guards: frozenset[Guard]
    history: int  # a hash of everything that the test did before
    in_table: bool
    is_incidental: bool = False  # such as a guard in set-up: it may succeed a check, but is not missed when it goes

    @property
    def is_dead(self) -> bool:
        return any(guard.condition == FALSE for guard in self.guards)
