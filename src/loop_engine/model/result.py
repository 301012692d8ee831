"""What work reports. Publish reads it as hostile input, so every field that is not free text is constrained."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from loop_engine.model.budget import Spend
from loop_engine.model.reason import Reason

Count = Annotated[int, Meta(ge=0, le=10**15)]
Amount = Annotated[float, Meta(ge=0, le=10**9)]
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Name = Annotated[str, Meta(max_length=200)]
Score = Annotated[float, Meta(ge=0, le=10)]
Step = Literal["inspect", "frame", "spec", "build", "judge", "handoff"]
WRITING_STEPS: tuple[Step, ...] = ("spec", "build", "handoff")  # a task takes at most one

# Unknown is not zero: against a budget, a figure that an agent did not report counts as this much.
ASSUMED_TOKENS_A_CALL = 1_000_000
ASSUMED_USD_A_TOKEN = 5 / 1_000_000


@dataclass(frozen=True)
class Usage:
    """None is a figure that an agent did not report. It is never counted as zero."""

    agent_calls: Count = 0
    tokens: Count | None = 0
    usd: Amount | None = 0.0

    @property
    def spend(self) -> Spend:
        tokens = ASSUMED_TOKENS_A_CALL * self.agent_calls if self.tokens is None else self.tokens
        return Spend(0, self.agent_calls, tokens, tokens * ASSUMED_USD_A_TOKEN if self.usd is None else self.usd)


def total_usage(parts: Iterable[Usage]) -> Usage:
    total = Usage()
    for part in parts:
        total = Usage(
            total.agent_calls + part.agent_calls,
            None if total.tokens is None or part.tokens is None else total.tokens + part.tokens,
            None if total.usd is None or part.usd is None else round(total.usd + part.usd, 6),
        )
    return total


@dataclass(frozen=True)
class CommandRun:
    phase: Literal["setup", "verify"]
    command: str
    exit_code: int | None  # None: it ran out of time
    seconds: Amount
    output: str = ""  # the end of it, for a failure
    flooded: bool = False  # it was ended for printing too much

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def describe(self) -> str:
        ending = "ran out of time" if self.exit_code is None else f"exited with {self.exit_code}"
        return f"`{self.command}` {'was ended for printing too much' if self.flooded else ending}"


def first_failure(runs: Iterable[CommandRun]) -> CommandRun | None:
    return next((run for run in runs if not run.passed), None)


Proof = Literal["passed", "failed", "not-run"]


@dataclass(frozen=True)
class Proofs:
    old_tests_on_new_code: Proof = "not-run"
    new_tests_on_old_code: Proof = "not-run"

    def unmet(self, required: Iterable[str]) -> Iterator[Reason]:
        if "old-tests-pass" in required and self.old_tests_on_new_code != "passed":
            yield Reason("old-tests-fail", "The tests as they were before the change must pass with it, and do not.")
        if "new-tests-fail" in required and self.new_tests_on_old_code != "failed":
            yield Reason("fix-not-proved", "The change needs a test that fails without the rest of it, and has none.")


@dataclass(frozen=True)
class Criterion:
    text: str
    command: str | None = None  # with one the engine decides it, and without one the judge
    passed_before: bool | None = None


@dataclass(frozen=True)
class Frame:
    """The goal and its checks, frozen before any code is written."""

    text: str
    checks: tuple[Criterion, ...]

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(check.command for check in self.checks if check.command)


@dataclass(frozen=True)
class Ruling:
    check: Count  # from 1
    passed: bool
    text: str  # the evidence


@dataclass(frozen=True)
class Judgement:
    passed: bool
    text: str
    rulings: tuple[Ruling, ...] = ()
    score_before: Score | None = None
    score_after: Score | None = None


@dataclass(frozen=True)
class Finding:
    """verified: code has confirmed the evidence. reported: it is the agent's word. unresolved: no one could tell."""

    title: str
    text: str  # the evidence
    label: Literal["verified", "reported", "unresolved"] = "reported"
    file: str | None = None
    line: Count | None = None
    remedy: str = ""  # what to do, and how to check that it is done


@dataclass(frozen=True)
class Inspection:
    findings: tuple[Finding, ...]
    text: str  # what it did not cover


@dataclass(frozen=True)
class Figures:
    same: bool
    output: str = ""  # what differs


@dataclass(frozen=True)
class Attempt:
    """One call of an agent, and what came of it."""

    agent: Name
    usage: Usage
    seconds: Amount
    failure: Reason | None = None
    checks: tuple[CommandRun, ...] = ()
    step: Step = "build"
    patch: Digest | None = None  # that the checks or the judgement are about
    judgement: Judgement | None = None
    notes: tuple[Reason, ...] = ()
    resets_at: datetime | None = None


@dataclass(frozen=True)
class Result:
    """blocked: the repo is not fit to work in. deferred: no agent could run. Neither is the task's fault."""

    task: Name
    outcome: Literal["done", "failed", "blocked", "deferred", "lost"]
    reason: Reason | None = None  # for one that is done: why it has no verdict
    patch: Digest | None = None
    text: str = ""  # the agent's own account
    baseline: tuple[CommandRun, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    proofs: Proofs = Proofs()
    frame: Frame | None = None
    inspection: Inspection | None = None
    figures: Figures | None = None
    seconds: Amount = 0

    @property
    def usage(self) -> Usage:
        if self.outcome == "lost":
            return Usage(0, None, None)
        return total_usage(attempt.usage for attempt in self.attempts)

    @property
    def spend(self) -> Spend:
        return spend_of(self.attempts, self.seconds)

    @property
    def checks(self) -> tuple[CommandRun, ...]:
        """Of this very patch."""
        own = (each for each in reversed(self.attempts) if each.step in WRITING_STEPS and each.patch == self.patch)
        return next((attempt.checks for attempt in own), ())

    @property
    def verified(self) -> bool:
        return bool(self.patch) and any(run.phase == "verify" for run in self.checks) and not first_failure(self.checks)

    @property
    def judgement(self) -> Judgement | None:
        """On this very patch. Asking again cannot overturn a rejection."""
        found = (each.judgement for each in self.attempts if each.judgement and each.patch == self.patch)
        return min(found, key=lambda judgement: judgement.passed, default=None)


def spend_of(attempts: Iterable[Attempt], seconds: float) -> Spend:
    return sum((attempt.usage.spend for attempt in attempts), Spend(minutes=seconds / 60))


def builds(attempts: Iterable[Attempt]) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.step in WRITING_STEPS]
