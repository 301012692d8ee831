"""Where a walk through a test has got to, what stands between there and the test's start, and what it has noted."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import filterfalse

from ..checks import Check, Guard, Obstacle, TestId, guards_for
from ..claims import Claim, claims_of
from ..folding import negate
from ..languages import JAVA, Language
from ..terms import FALSE, Term, name, op, vocabulary
from .assertions import is_housekeeping

# Java's soft assertions and reactive steps fail nothing until a last call, such as `assertAll()`, reports them.
_DEFERRERS = frozenset({"SoftAssertions", "BDDSoftAssertions", "SoftAssert", "StepVerifier"})
_UNREPORTED = Guard("swallowed", name("unreported"))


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
        self.handled: frozenset[str] | None = None  # the errors that the test catches here; None outside its own code
        self.in_set_up = False  # or in any other helper whose name does not say that it checks
        self._is_incidental = False
        self._unreported: list[int] = []  # places in `checks`

    @property
    def guards(self) -> list[Guard]:
        return [*self.enclosing, *(guard for _, guard in self.exits)]

    @property
    def is_swallowed(self) -> bool:
        return any(guard.obstacle == "swallowed" for guard in self.enclosing)

    def note(self, claims: Iterable[Claim], line: int = 0, without: Sequence[Guard] = (), callee: Term = FALSE) -> None:
        line = self.line if self.helpers or not line else line
        for claim in filterfalse(is_housekeeping, claims):
            guards = frozenset(self.guards).difference(without)
            if self.defers(callee):
                guards |= {_UNREPORTED}
                self._unreported.append(len(self.checks))
            self.checks.append(Check(claim, self.test, line, guards, self.history, self.rows > 1, self._is_incidental))
            self.history = self.history if self._is_incidental else hash((self.history, claim.subject))

    def defers(self, callee: Term) -> bool:
        return self.language is JAVA and not _DEFERRERS.isdisjoint(vocabulary(callee))

    def report(self) -> None:
        """This test's deferred checks count from here on, if this point is reached."""
        for place in self._unreported:
            if (check := self.checks[place]).test == self.test:
                self.checks[place] = replace(check, guards=check.guards.union(self.guards) - {_UNREPORTED})
        self._unreported.clear()

    @contextmanager
    def handling(self, errors: frozenset[str] | None) -> Iterator[None]:
        outer, self.handled = self.handled, errors
        yield
        self.handled = outer

    @contextmanager
    def setting_up(self, in_set_up: bool = True) -> Iterator[None]:
        outer, self.in_set_up = self.in_set_up, in_set_up
        yield
        self.in_set_up = outer

    @contextmanager
    def incidentally(self, is_incidental: bool = True) -> Iterator[None]:
        self._is_incidental = is_incidental
        yield
        self._is_incidental = False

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
