"""Which of a run's tasks may start now, and each one's share of the budget."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from loop_engine.model.budget import LONGEST_REST, UNIT_NAMES, UNITS, Budget, Spend
from loop_engine.model.config import Job
from loop_engine.model.control import Control
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.task import Agent, Assignment, Task
from loop_engine.model.times import as_utc, iso
from loop_engine.model.window import closes_at

MOST_TASKS = 10  # unless the job sets limits.tasks
TOKENS_A_TASK, USD_A_TASK = 30_000_000, 10  # unless it sets a limit of that kind
USUAL_REST = timedelta(hours=1)
PUT_OFF = frozenset({"fleet-budget", "outside-window", "account-resting", "account-busy"})
LANE = "lane"  # in the memo of an item that declares its paths


def share_of(job: Job, tasks: int, calls_needed: int, daily_usd: float | None = None) -> Budget:
    # Many tasks get smaller shares, so that all can start. Each can overshoot by a call, so not very small ones.
    limits, usd = job.limits, min(max((daily_usd or math.inf) / tasks, USD_A_TASK / 2), USD_A_TASK)

    def share(unit: str, default: float) -> float:
        of_run, own = getattr(limits, unit), getattr(limits.per_task, unit)
        return min(filter(None, (of_run and of_run / tasks, own)), default=default)

    calls, tokens = share("calls", calls_needed), share("tokens", TOKENS_A_TASK)
    return Budget(share("minutes", 0), max(int(calls), 1), max(int(tokens), 1), share("usd", usd))


def budget_of_run(job: Job, tasks: int) -> Budget:
    """The job's own, whatever the fleet had left."""

    def whole(unit: str, default: float | None = None) -> Any:
        of_run, own = getattr(job.limits, unit), getattr(job.limits.per_task, unit)
        return min(filter(None, (of_run, own and own * tasks)), default=default and default * tasks)

    return Budget(whole("minutes"), whole("calls"), whole("tokens", TOKENS_A_TASK), whole("usd", USD_A_TASK))


def most_tasks(job: Job) -> int:
    """A task needs a call for each step."""
    affordable = job.limits.calls and max(job.limits.calls // len(job.steps), 1)
    return min(filter(None, (job.limits.tasks or MOST_TASKS, affordable)))


def is_a_lane(task: Task) -> bool:
    return bool(task.memo.get(LANE))


def fleet_day(control: Control, now: datetime) -> date:
    return now.astimezone(ZoneInfo(control.schedule.timezone_default)).date()


@dataclass
class Admission:
    assignments: list[Assignment] = field(default_factory=list)
    put_off: list[tuple[Task, Reason]] = field(default_factory=list)
    reserved: Spend = Spend()
    legs: Counter[str] = field(default_factory=Counter)


class Allowance:
    def __init__(self, control: Control, job: Job, now: datetime, *, at_once: bool) -> None:
        """`at_once`: all tasks run side by side, as on Actions. Otherwise only lanes share an account."""
        self._control, self._now, self._limits = control, now, control.settings.limits
        self._most_legs = self._limits.legs_per_account if at_once else 1
        others = [claim for name, claim in control.state.claims.items() if name != job.name and claim.is_live(now)]
        self._their_shares = sum((claim.reserved or Spend() for claim in others), Spend())
        self._their_legs = sum((Counter(claim.legs) for claim in others), Counter[str]())
        windows = ((job.window, job.timezone), (control.settings.window, control.schedule.timezone_default))
        self._closes = min((closes_at(window, zone, now) for window, zone in windows if window), default=None)

    def admit(self, assignments: Sequence[Assignment]) -> Admission:
        """In order. Once one is put off so are the rest, which keeps a rotation's place."""
        admission = Admission()
        for assignment in assignments:
            fitted = admission.put_off[0][1] if admission.put_off else self._fit(assignment, admission)
            if isinstance(fitted, Reason):
                admission.put_off.append((assignment.task, fitted))
                continue
            admission.assignments.append(fitted)
            admission.reserved += Spend(*(getattr(fitted.budget, unit) or 0 for unit in UNITS))
            for account in filter(None, {fitted.agents[0].account}):
                admission.legs[account] = self._legs_on(account, admission)
        return admission

    def _legs_on(self, account: str, admission: Admission) -> int:
        """Lanes on one machine can wait their turn, so they take only what other runs have left."""
        tasks = [each.task for each in admission.assignments if each.agents[0].account == account]
        free = self._limits.legs_per_account - self._their_legs[account]
        return max(min(len(tasks), self._most_legs), min(sum(map(is_a_lane, tasks)), free))

    def _fit(self, assignment: Assignment, so_far: Admission) -> Assignment | Reason:
        chains = []
        for chain in (assignment.agents, assignment.judges):
            bars = {agent: next(self._bars(agent, so_far), None) for agent in chain}
            chains.append(tuple(agent for agent, bar in bars.items() if bar is None))
            if chain and not chains[-1]:
                return next(filter(None, bars.values()))
        fitted = replace(assignment, agents=chains[0], judges=chains[1], calls_until=self._closes)
        units = {unit for agent in fitted.crew for unit in _units_of(agent)}
        full = {unit: min([getattr(assignment.budget, unit), *self._caps(unit)]) for unit in units}
        share: dict[str, Any] = {
            unit: min([full[unit], *(left for _, _, left in self._left(unit, so_far))]) for unit in units
        }
        return replace(fitted, budget=Budget(**share), cut_short=share != full)

    def _bars(self, agent: Agent, so_far: Admission) -> Iterator[Reason]:
        for unit in _units_of(agent):
            for period, limit, left in self._left(unit, so_far):
                if left <= 0:
                    used = f"The fleet's {limit:g} {UNIT_NAMES.get(unit, unit)} for the {period} are spent or reserved."
                    yield Reason("fleet-budget", f'{used} Wait, or raise "limits" in loop-settings.json.')
        if (account := agent.account) is None:
            return
        if self._closes and self._closes <= self._now:
            yield Reason("outside-window", 'It is outside the hours in "window".')
        if (until := self._control.state.rests.get(account, self._now)) > self._now:
            yield Reason("account-resting", f"The quota of {account} is used up until {iso(until)}.")
        if self._their_legs[account] + min(so_far.legs[account] + 1, self._most_legs) > self._limits.legs_per_account:
            yield Reason("account-busy", f'{account} has as many tasks as "legs_per_account" allows.')

    def _caps(self, unit: str) -> list[float]:
        return [cap for budget in (self._limits.day, self._limits.month) if (cap := getattr(budget, unit)) is not None]

    def _left(self, unit: str, so_far: Admission) -> Iterator[tuple[str, float, float]]:
        spending = self._control.state.spending.on(fleet_day(self._control, self._now))
        for period, spent in (("month", spending.in_month), ("day", spending.in_day)):
            if (limit := getattr(getattr(self._limits, period), unit)) is not None:
                yield period, limit, round(limit - getattr(spent + self._their_shares + so_far.reserved, unit), 4)


def _units_of(agent: Agent) -> list[str]:
    return ["minutes", "calls", *["tokens"] * agent.uses_model, *["usd"] * agent.is_billed]


def rests_after(assignment: Assignment, result: Result, now: datetime) -> dict[str, datetime]:
    """The accounts whose last call met a used-up quota. Another model on the same account may have worked since."""
    accounts = {agent.name: agent.account for agent in assignment.crew}
    last = {account: attempt for attempt in result.attempts if (account := accounts.get(attempt.agent))}
    return {
        account: min(as_utc(attempt.resets_at), now + LONGEST_REST).replace(microsecond=0)
        if attempt.resets_at
        else now + USUAL_REST
        for account, attempt in last.items()
        if attempt.failure and attempt.failure.code == "agent-quota"
    }
