"""A task's agents: who is called next, what each call cost, and when the task must stop."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

from loop_engine.agents import calling
from loop_engine.agents.cli import UNAVAILABLE, Answer
from loop_engine.attempt.answers import BadAnswerError
from loop_engine.attempt.attendant import Attendant, StoppedError
from loop_engine.attempt.probe import why_it_cannot_start
from loop_engine.attempt.site import Site
from loop_engine.checks.checkout import Checkout
from loop_engine.model.budget import UNIT_NAMES, Spend
from loop_engine.model.reason import Reason
from loop_engine.model.result import WRITING_STEPS, Attempt, Step, spend_of
from loop_engine.model.task import Agent

log = logging.getLogger(__name__)

T = TypeVar("T")

TRIES_FOR_AN_ANSWER = 2
CALLS_A_REVISION = 2  # a build and its judge
LEAST_FOR_A_BUILD = Spend(tokens=50_000, usd=0.25)  # a model's build of any use takes more
HALTED = Reason("halted", "It was stopped.")
_WINDOW_CLOSED = Reason("outside-window", 'The hours in "window" ended before its work was done.')


class StopError(Exception):
    def __init__(self, outcome: Literal["failed", "blocked", "deferred"], reason: Reason) -> None:
        super().__init__(reason.text)
        self.outcome, self.reason = outcome, reason


class Crew:
    def __init__(
        self, site: Site, known_out: Mapping[Agent, Reason], window_seconds: float, attendant: Attendant | None = None
    ) -> None:
        """`known_out` has the agents that an earlier task of this run found unable to work."""
        self._site, self._bench, self._budget = site, site.bench, site.assignment.budget
        self._window_closes = time.monotonic() + window_seconds
        self._attendant, self.seconds_waited = attendant, 0.0
        self.attempts: list[Attempt] = []
        self._out = {
            agent: reason
            for agent in site.assignment.crew
            if (reason := known_out.get(agent) or calling.problem(agent, self._bench.sandbox))
        }

    def require_all(self) -> None:
        """Nothing is paid for that no one could judge."""
        assignment = self._site.assignment
        if assignment.agents:
            self.first_fit(assignment.agents)
        if not assignment.judges:
            return
        while not (judge := self.first_fit(assignment.judges)).uses_model:
            if (reason := why_it_cannot_start(self._site, judge)) is None:
                break
            self._out[judge] = reason
        self.require_judge(calls_before=len(assignment.instructions) - 1)

    def require_judge(self, calls_before: int = 1) -> None:
        """That one is left, and that the budget could pay for it after so many other calls."""
        assignment, spent = self._site.assignment, spend_of(self.attempts, 0)
        judge, builder = self.first_fit(assignment.judges), self.first_fit(assignment.agents)
        # The owner's own small limit may be meant for a cheap model. The last of the fleet's is not.
        least = LEAST_FOR_A_BUILD if assignment.cut_short else Spend()
        build = Spend(0, calls_before, least.tokens * builder.uses_model, least.usd * builder.is_billed)
        if (short := self._used_up(judge, spent + build)) is None:
            return
        reason = Reason("over-budget", f"The task's {short} cannot pay for a build and its judge.")
        if spent.calls or assignment.cut_short:
            raise self._out_of_budget(reason)
        raise StopError("deferred", replace(reason, text=f'{reason.text} Raise the job\'s "limits".'))

    def first_fit(self, chain: Sequence[Agent]) -> Agent:
        reasons = []
        for agent in chain:
            if (reason := self._out.get(agent) or self._too_late(agent)) is None:
                return agent
            reasons.append(reason)
        raise StopError("deferred", replace(reasons[0], text=" ".join(dict.fromkeys(each.text for each in reasons))))

    def _too_late(self, agent: Agent) -> Reason | None:
        return _WINDOW_CLOSED if agent.uses_model and time.monotonic() >= self._window_closes else None

    def ask(self, step: Step, agent: Agent, prompt: str, checkout: Checkout) -> Answer | None:
        """None if the agent could not work, which is then passed over."""
        self._require_budget(agent)
        log.info("%s: %s: %s", self._bench.label, step, agent.name)
        window = self._window_closes - time.monotonic() if agent.uses_model else self._bench.seconds_left
        limit = self._budget.usd if agent.is_billed else None
        request = calling.Request(
            prompt,
            checkout.room,
            seconds=min(self._bench.seconds_left, window),
            read_only=step not in WRITING_STEPS,
            usd_left=limit and limit - spend_of(self.attempts, 0).usd,
            hosts=(*self._site.assignment.allow_hosts, *sorted(self._site.hosts)),
            # A change must not supply its judge's tools or modules.
            env={**self._site.recipe.env, **({"PYTHONSAFEPATH": "1"} if step == "judge" else {})},
            bins=self._site.recipe.bins if step in WRITING_STEPS else (),
        )
        answer = calling.call(agent, request, self._bench.sandbox)
        failure, notes = answer.failure, tuple(_notes(answer))
        self.attempts.append(
            Attempt(
                agent.name, answer.usage, answer.seconds, failure, step=step, notes=notes, resets_at=answer.resets_at
            )
        )
        if failure is None:
            return answer
        log.info("%s: %s", self._bench.label, failure.text)
        if failure.code in UNAVAILABLE or (failure.code == "timeout" and self._too_late(agent)):
            self._out[agent] = failure if failure.code in UNAVAILABLE else _WINDOW_CLOSED
            return None
        if failure.code in ("timeout", "over-budget"):
            raise self._out_of_budget(self._out_of_time() if failure.code == "timeout" else failure)
        return answer

    def consult(self, step: Step, chain: Sequence[Agent], prompt: str, commit: str, read: Callable[[Answer], T]) -> T:
        """A read-only step, in a fresh copy. An answer that cannot be read is asked for once more."""
        tries, complaint = 0, ""
        while True:
            agent = self.first_fit(chain)
            if (answer := self.ask(step, agent, prompt + complaint, self._site.copy(commit))) is None:
                continue
            try:
                return read(answer)
            except BadAnswerError as error:
                failure = Reason("bad-answer", f"The {step} step gave no usable answer. {error}")
            self.conclude(failure=answer.failure or failure)
            if (tries := tries + 1) >= TRIES_FOR_AN_ANSWER:
                raise StopError("failed", failure)
            complaint = "" if answer.failure else f"\n# Your last answer\n\n{failure.text}\n"
            chain = sorted(chain, key=lambda other: other == agent)

    def revision_of(self, step: Step, shown: Callable[[], str]) -> str | None:
        """What the owner, if there is one at the terminal, wants done differently. Waiting costs no minutes."""
        if self._attendant is None:
            return None
        asked = time.monotonic()
        try:
            words = self._attendant(f"{self._bench.label}: {step}", shown())
        except StoppedError:
            raise StopError("deferred", HALTED) from None
        finally:
            self.seconds_waited += (waited := time.monotonic() - asked)
            self._bench.deadline += waited
        if words and self._budget.calls:
            self._budget = replace(self._budget, calls=self._budget.calls + CALLS_A_REVISION)
        return words

    def conclude(self, **found: Any) -> Attempt:
        """Add to the last call what came of it."""
        self.attempts[-1] = replace(self.attempts[-1], **found)
        return self.attempts[-1]

    def _require_budget(self, agent: Agent) -> None:
        if self._bench.sandbox.cancelled:
            raise StopError("deferred", HALTED)
        if self._bench.seconds_left <= 0:
            raise self._out_of_budget(self._out_of_time())
        if short := self._used_up(agent, spend_of(self.attempts, 0)):
            raise self._out_of_budget(Reason("over-budget", f"The task's {short} are used up."))

    def _used_up(self, agent: Agent, spent: Spend) -> str | None:
        """The limit, in words, that would keep the agent from starting."""
        for unit, applies in (("calls", True), ("tokens", agent.uses_model), ("usd", agent.is_billed)):
            limit = getattr(self._budget, unit)
            if applies and limit is not None and getattr(spent, unit) >= limit:
                return f"{limit:g} {UNIT_NAMES.get(unit, unit)}"
        return None

    def _out_of_time(self) -> Reason:
        return Reason("timeout", f"The task's {self._budget.minutes:g} minutes are used up.")

    def _out_of_budget(self, reason: Reason) -> StopError:
        if self._site.assignment.cut_short:
            return StopError("deferred", Reason("fleet-budget", f"{reason.text} That was all that the fleet had left."))
        earlier = next((each.failure for each in reversed(self.attempts) if each.failure), None)
        after = f" {earlier.text}" if earlier and earlier.code != reason.code else ""
        return StopError("failed", replace(reason, text=reason.text + after))


def _notes(answer: Answer) -> Iterator[Reason]:
    for place in answer.refused_hosts:
        entry = place.removesuffix(":443").removesuffix(":80")
        fix = f'To allow it, add "{entry}" to "allow_hosts" of the job, the repo or the settings.'
        yield Reason("host-refused", f"The agent was refused a connection to {place}. {fix}")
    if answer.denied:
        yield Reason("permission-denied", f"The agent was denied the use of {', '.join(answer.denied)}.")
