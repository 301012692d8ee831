"""What is wrong now, sorted by cause: the needs-you items, and the failures that have none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from loop_engine.gate.conduct import overspending
from loop_engine.model.alert_text import one_line
from loop_engine.model.alerts import Alerts, Sign
from loop_engine.model.config import Job
from loop_engine.model.needs import OUT_OF_REACH, Key
from loop_engine.model.record import DONE, Record, TaskRecord
from loop_engine.model.signature import signature
from loop_engine.model.state import Need, State

MEMORY = timedelta(days=14)
RETRY_COMES_WITHIN = timedelta(hours=12)
GOOD_RUNS = 3
NO_REPO_READ = "No repo could be read."

EACH_IS_NEWS = frozenset({"held", "needs-approval", "vault-review"})
CONSEQUENCES = frozenset({"stalled", "self-paused"})
_ONE_CAUSE = {"slot-overdue": "slot-missed"}
_OF_THE_AGENT = frozenset({"agent-failed", "no-answer", "bad-answer"})  # so work in any repo shows that it is fixed
_ROUTINE = frozenset({"closed", "no-change", "rejected", "requeued"})  # in a run that got something else done
_GOT_THROUGH = DONE | {"held", "waiting"}


@dataclass(frozen=True)
class Ended:
    """A run that has just ended."""

    job: Job
    record: Record
    link: str  # to its log or its record
    errors: Sequence[str] = ()  # its own, without its tasks'
    had_work: bool = False

    @property
    def worked_in(self) -> set[str]:
        tasks = () if self.record.reason == "halted" else self.record.tasks
        return {task.repo for task in tasks if task.outcome in _GOT_THROUGH}


def observe(state: State, run: Ended) -> list[str]:
    """Brings the signs up to date, and returns the causes from which this run suffered."""
    alerts = state.alerts
    _follow_needs(state, run)
    items = [key for key in _items_met(state, run) if key in alerts.signs]
    failures = dict((*_failed_tasks(run), *_errors(state, run), *_loss(state, run)))
    _follow_failures(alerts, run, failures)
    suffered = list(dict.fromkeys(alerts.signs[key].cause for key in (*items, *failures)))
    _fold_consequences(state, run, suffered)
    _let_time_pass(state, run)
    return suffered


def _cause(code: str, text: str, repo: str | None) -> str:
    """Two errors are the same if they differ only in passing details and in the repo's name."""
    if repo:
        text = re.sub(rf"(?i)(?:{re.escape(repo)}|\b{re.escape(repo.partition('/')[2])})(?![\w-])", "_", text)
    return f"{code}:{signature(text)[:8]}"


def _end(alerts: Alerts, key: str, *, mended: bool) -> None:
    if (told := alerts.told.get(alerts.signs.pop(key).cause)) and mended:
        told.mended = True


def _follow_needs(state: State, run: Ended) -> None:
    alerts = state.alerts
    for key, sign in list(alerts.signs.items()):
        if sign.job is None and key not in state.needs_you:
            # An idle run or `loops resume` clears a stall too, and neither mends anything.
            advances = key == sign.cause == Key.STALL.of(run.job.name) and bool(run.worked_in)
            _end(alerts, key, mended=advances or sign.code not in CONSEQUENCES)
    # A run that is under way tells of its own items, once it knows what came of them.
    early = {need.key for claim in state.claims.values() for need in claim.raised} - alerts.signs.keys()
    for key, need in state.needs_you.items():
        if key not in early:
            alerts.signs[key] = _sign_of(need, alerts.signs.get(key), run)


def _sign_of(need: Need, known: Sign | None, run: Ended) -> Sign:
    code, (first, *output) = _ONE_CAUSE.get(need.code, need.code), need.text.strip().split("\n")
    text = one_line(first if Key.UNFIT.begins(need.key) else need.text)
    # An item is raised once, however its words change, and though an outage stands in for its cause for a night.
    if known and (known.code == code or {known.code, code} <= OUT_OF_REACH):
        return replace(known, text=text, url=need.url or known.url)
    alone = code in EACH_IS_NEWS | CONSEQUENCES
    cause = need.key if alone else _cause(code, "\n".join(output[-3:]) or first, need.repo)
    return Sign(cause, code, text, run.record.ended, need.repo, need.url or run.link)


def _out_of_reach(state: State) -> dict[str, str]:
    """The repos whose errors have an item, and its key."""
    return {need.repo: key for key, need in state.needs_you.items() if need.repo and need.code in OUT_OF_REACH}


def _repo_in(error: str) -> str | None:
    found = re.match(r"([\w.-]+/[\w.-]+): ", error)
    return found[1].lower() if found else None


def _items_met(state: State, run: Ended) -> Iterator[str]:
    for task in run.record.tasks:
        key = Key.UNFIT.of(task.repo) if task.outcome == "blocked" else Key.AGENT.of(run.job.name)
        if (need := state.needs_you.get(key)) and any(reason.code == need.code for reason in task.reasons):
            yield key
    repos = set(map(_repo_in, run.errors))
    yield from (key for repo, key in _out_of_reach(state).items() if repo in repos)


def _failed_tasks(run: Ended) -> Iterator[tuple[str, Sign]]:
    job, record = run.job.name, run.record
    for task in (task for task in record.tasks if task.outcome in ("failed", "refused")):
        code, text = (task.reasons[0].code, task.reasons[0].text) if task.reasons else (task.outcome, "")
        if record.status == "failed" or code not in _ROUTINE:
            # Checks and judges word each failure afresh. Only a crash has an error to compare.
            cause = _cause(code, _last_words(task), task.repo) if code == "agent-failed" else code
            sign = Sign(cause, code, one_line(text or code), record.ended, task.repo, task.url or run.link, job)
            yield f"failed:{job}:{task.repo}", replace(sign, in_work=True)


def _last_words(task: TaskRecord) -> str:
    failures = [attempt.failure for attempt in task.evidence.attempts if attempt.failure]
    return (failures or task.reasons)[-1].text


def _errors(state: State, run: Ended) -> Iterator[tuple[str, Sign]]:
    """One that did not fail its run may be a hiccup of GitHub's, and is news only if the next run has it too."""
    job, record = run.job.name, run.record
    errors = [error for error in run.errors if _repo_in(error) not in _out_of_reach(state)]
    if len(errors) < len(run.errors):
        errors = [error for error in errors if error != NO_REPO_READ]
    for error in () if record.reason == "lost" else errors:
        repo = _repo_in(error)
        cause = _cause("error", text := error.partition(": ")[2] if repo else error, repo)
        key = f"error:{job}:{repo or cause}"
        sign = Sign(cause, "error", one_line(text), record.ended, repo, run.link, job)
        is_fatal = record.status == "failed"
        waits = not is_fatal and key not in state.alerts.signs
        yield key, replace(sign, waits=waits, in_work=is_fatal and run.had_work)


def _loss(state: State, run: Ended) -> Iterator[tuple[str, Sign]]:
    job, record = run.job.name, run.record
    lost = {task.repo for task in record.tasks if task.outcome == "lost"}
    if record.reason != "lost" or (lost and lost <= _out_of_reach(state).keys()):
        return
    owed = record.slot if record.slot == state.job(job).retry_slot else None
    text = one_line(" ".join(record.errors[:1]) or "Its work ended without a result.")
    sign = Sign("lost", "lost", text, record.ended, None, run.link, job, in_work=run.had_work, slot=owed)
    yield f"lost:{job}", replace(sign, waits=owed is not None and f"lost:{job}" not in state.alerts.signs)


def _follow_failures(alerts: Alerts, run: Ended, failures: dict[str, Sign]) -> None:
    record, again = run.record, {sign.cause for sign in failures.values()}
    for key, sign in list(alerts.signs.items()):
        if sign.job != run.job.name or key in failures or record.reason == "halted":
            continue
        if sign.waits and sign.slot:
            # The retry, which any later look of the watchdog is. If it failed in another way, that is the news.
            if record.slot == sign.slot or run.job.is_watchdog:
                _end(alerts, key, mended=False)
            elif record.slot:
                alerts.signs[key] = _never_retried(sign)
            continue
        good_runs = 0 if sign.cause in again else sign.good_runs + bool(run.worked_in)
        alerts.signs[key] = replace(sign, good_runs=good_runs)
        if _is_mended(alerts.signs[key], run):
            _end(alerts, key, mended=True)
    alerts.signs |= failures


def _is_mended(sign: Sign, run: Ended) -> bool:
    record = run.record
    if sign.code in ("error", "lost"):
        got_as_far = bool(run.worked_in) or not sign.in_work
        return got_as_far and record.reason != "lost" and (record.status, record.reason) != ("failed", "error")
    # A failed task is not tried again, so its repo may never have other work to prove anything with.
    enough = 1 if sign.code in _OF_THE_AGENT or record.reason == "idle" else GOOD_RUNS
    return sign.repo in run.worked_in or sign.good_runs >= enough


def _never_retried(sign: Sign) -> Sign:
    return replace(sign, waits=False, text=f"{sign.text} Its slot was not tried again.")


def _fold_consequences(state: State, run: Ended, suffered: list[str]) -> None:
    """A stall or a pause belongs to the cause that led to it. Overspending is a cause of its own."""
    keys = [Key.STALL.of(run.job.name), *([] if overspending(run.job, run.record) else [Key.PAUSED.of(run.job.name)])]
    for key in keys if suffered else ():
        if (sign := state.alerts.signs.get(key)) and sign.cause not in suffered:
            state.alerts.signs[key] = replace(sign, cause=suffered[0])


def _let_time_pass(state: State, run: Ended) -> None:
    """An old failure is forgotten, or it would hide the next of its kind."""
    for key, sign in list(state.alerts.signs.items()):
        age, entry = run.record.ended - sign.seen, state.job(sign.job or "")
        if sign.waits and sign.slot:
            if age > RETRY_COMES_WITHIN and not entry.claim:
                state.alerts.signs[key] = replace(_never_retried(sign), seen=run.record.ended)
        elif sign.job and age > MEMORY and Key.PAUSED.of(sign.job) not in state.needs_you:
            _end(state.alerts, key, mended=False)
