"""Where a walk through a test has got to, what stands between there and the test's start, and what it has noted."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse

from ..checks import Check, Guard, Obstacle, TestId, guards_for
from ..claims import Claim, claims_of
from ..folding import negate
from ..languages import Language
from ..terms import FALSE, Term, op
from .assertions import is_housekeeping


class Trail:
    def __init__(self, path: str, language: Language) -> None:
        self.language = language
        self.checks: list[Check] = []
        self.test = TestId(path, "")
        self.helpers: list[Term] = []  # those that have been entered and not yet left
        self.line = 0  # in the test itself
        self.history = 0
        self.rows = 1
        self.enclosing: list[Guard] = []  # from the statements around this point
        self.exits: list[tuple[str, Guard]] = []  # from the returns, breaks and skips before it

    @property
    def guards(self) -> list[Guard]:
        return [*self.enclosing, *(guard for _, guard in self.exits)]

    def note(self, claims: Iterable[Claim], line: int = 0, without: Sequence[Guard] = ()) -> None:
        line = self.line if self.helpers or not line else line
        for claim in filterfalse(is_housekeeping, claims):
            guards = frozenset(self.guards).difference(without)
            self.checks.append(Check(claim, self.test, line, guards, self.history, self.rows > 1))
            self.history = hash((self.history, claim.subject))

    @contextmanager
    def under(self, guards: Iterable[Guard]) -> Iterator[None]:
        depth = len(self.enclosing)
        self.enclosing += guards
        yield
        del self.enclosing[depth:]

    @contextmanager
    def until(self, *exits: str) -> Iterator[None]:
        """The stretch of code that these ways of leaving skip to the end of."""
        count = len(self.exits)
        yield
        self.exits[count:] = [(how, guard) for how, guard in self.exits[count:] if how not in exits]

    @contextmanager
    def repeated(self, times: int) -> Iterator[None]:
        outer, self.rows = self.rows, self.rows * max(times, 1)
        yield
        self.rows = outer

    def guard(self, obstacle: Obstacle, condition: Term) -> list[Guard]:
        return guards_for(obstacle, condition, self.line)

    def leave(self, how: str, runs_if: Term = FALSE) -> None:
        """What follows is reached only if the branch that leads here was not taken."""
        branches = [guard.condition for guard in self.enclosing if guard.obstacle == "unreachable"]
        if FALSE not in branches:
            condition = negate(branches[-1]) if branches and runs_if == FALSE else runs_if
            self.exits += [
                (how, guard) for guard in self.guard("skipped" if how == "skip" else "unreachable", condition)
            ]

    def fail(self, line: int) -> None:
        """A failure in some other kind of branch claims that the branch is not taken."""
        branch = [guard for guard in self.guards if guard.obstacle == "unreachable"][-1:]
        condition = negate(branch[0].condition) if branch else op("unreached")
        self.note(claims_of(condition, strict_booleans=self.language.strict_booleans), line, without=branch)
