"""What work reports. Publish reads it as hostile input, so every field that is not free text is constrained."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from loop_engine.model.reason import Reason

Count = Annotated[int, Meta(ge=0, le=10**15)]
Amount = Annotated[float, Meta(ge=0, le=10**9)]
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Name = Annotated[str, Meta(max_length=200)]


@dataclass(frozen=True)
class Usage:
    """None is a figure that an agent did not report. It is never counted as zero."""

    agent_calls: Count = 0
    tokens: Count | None = 0
    usd: Amount | None = 0.0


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

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    def describe(self) -> str:
        ending = "ran out of time" if self.exit_code is None else f"exited with {self.exit_code}"
        return f"`{self.command}` {ending}"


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
class Attempt:
    agent: Name
    usage: Usage
    seconds: Amount
    failure: Reason | None = None
    checks: tuple[CommandRun, ...] = ()


@dataclass(frozen=True)
class Result:
    """blocked: the repo is not fit to work in. deferred: no agent could run. Neither is the task's fault."""

    task: Name
    outcome: Literal["done", "failed", "blocked", "deferred", "lost"]
    reason: Reason | None = None
    patch: Digest | None = None
    text: str = ""  # the agent's own account
    baseline: tuple[CommandRun, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    proofs: Proofs = Proofs()

    @property
    def usage(self) -> Usage:
        if self.outcome == "lost":
            return Usage(0, None, None)
        return total_usage(attempt.usage for attempt in self.attempts)

    @property
    def verified(self) -> bool:
        checks = self.attempts[-1].checks if self.attempts else ()
        return any(run.phase == "verify" for run in checks) and not first_failure(checks)
