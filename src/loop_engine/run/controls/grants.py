"""`loops grant` and `loops revoke`: rights that lapse."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from loop_engine.errors import CannotStartError
from loop_engine.gate.policy import policy_for
from loop_engine.model.config import Repo
from loop_engine.model.control import Control
from loop_engine.model.state import Grant, Right
from loop_engine.model.times import iso, parse_time
from loop_engine.run.controls import owner
from loop_engine.run.session import Session
from loop_engine.store.draft import Draft
from loop_engine.store.loading import inspect, load, load_state

_RIGHTS: dict[str, Right] = {"merge": "merge", "merges": "merge", "write": "write", "writes_prs": "write"}
_SPAN = re.compile(r"(\d{1,5}(?:\.\d+)?) ?(m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def right_named(word: str) -> Right:
    if (right := _RIGHTS.get(word.strip().lower())) is None:
        raise CannotStartError(f'There is no right called "{word}". Use merge or write.')
    return right


def ending(text: str, now: datetime) -> datetime:
    """A time, or a span from now."""
    try:
        span = _SPAN.fullmatch(text.strip().lower())
        until = now + timedelta(**{_UNITS[span[2][0]]: float(span[1])}) if span else parse_time(text)
    except ValueError:
        fix = "Give a span such as 90m, 8h or 3d, or a time such as 2026-10-20T18:00Z."
        raise CannotStartError(f'"{text}" does not say when the grant ends. {fix}') from None
    if until <= now:
        raise CannotStartError(f"{iso(until)} has passed: it is {iso(now)}. Give a later time.")
    return until.replace(microsecond=0)


def grant(session: Session, name: str, word: str, repo_names: Sequence[str], ends: str) -> list[str]:
    control, now, right = load(session.store.head()), session.clock.now(), right_named(word)
    if (job := control.schedule.find(name)) is None:
        raise owner.no_such_job(name, [each.name for each in control.schedule.loops])
    if not repo_names:
        known = owner.listed(repo.full_name for repo in control.registry.repos)
        raise CannotStartError(f"A grant is for named repos. Name one with --repo: {known}.")
    repos = {repo.key: repo for repo in (owner.repo_named(each, control.registry) for each in repo_names)}
    until, by = ending(ends, now), owner.who(session)

    def change(draft: Draft) -> list[str]:
        grants = draft.state.grants
        for key in repos:
            same = [each for each in grants if (each.job, each.right, each.repo) == (job.name, right, key)]
            if [each.until for each in same] != [until]:
                grants[:] = [
                    *(each for each in grants if each not in same),
                    Grant(job.name, right, key, until, by, now),
                ]
        after = control.with_state(draft.state)
        return [line for repo in repos.values() for line in _granted(after, job.name, right, repo, until, now)]

    return owner.commit(session, f"Grant {job.name} {right} in {owner.listed(repos)} until {iso(until)}", change)


def _granted(control: Control, job: str, right: Right, repo: Repo, until: datetime, now: datetime) -> Iterator[str]:
    yield f"{job} may {right} in {repo.full_name} until {iso(until)}."
    policy = policy_for(control, job, repo, now)
    for why in policy.why_no_merges if right == "merge" else filter(None, [policy.why_no_writes]):
        yield f"The grant has no effect while {why}."


def revoke(session: Session, name: str, word: str | None, repo_names: Sequence[str]) -> list[str]:
    """Like a stop, it needs no valid file but the state."""
    files, now = session.store.head(), session.clock.now()
    job, right, control = owner.job_named(name, files), word and right_named(word), inspect(files).control
    granted = {each.repo for each in load_state(files)[0].grants}
    repos = {key for each in repo_names for key in _repo_keys(each, granted, control)}

    def change(draft: Draft) -> list[str]:
        live = [each for each in draft.state.grants if each.job == job and each.until > now]
        # Merging includes writing, so to take writing away is to take both.
        gone = [
            each for each in live if (right != "merge" or each.right == right) and (not repos or each.repo in repos)
        ]
        draft.state.grants = [each for each in draft.state.grants if each not in gone]
        lines = [f"Revoked: {job}'s grant to {each.right} in {each.repo}." for each in gone]
        kept = (each for each in live if each not in gone)
        return [
            *(lines or [f"{job} had no such grant."]),
            *(f"It keeps its grant to {each.right} in {each.repo} until {iso(each.until)}." for each in kept),
        ]

    what = f"Revoke {job}'s grants" + f" to {right}" * bool(right) + f" in {owner.listed(sorted(repos))}" * bool(repos)
    lines = owner.commit(session, what, change)
    if control and (standing := control.schedule.find(job)) and standing.merges and standing.writes_prs:
        lines.append(f'It still has "merges": true in schedule.json. To halt it, run `loops stop {job}`.')
    return lines


def _repo_keys(name: str, granted: set[str], control: Control | None) -> list[str]:
    """A repo may have left the registry since it was granted."""
    found = [key for key in granted if name.strip().lower() in (key, key.partition("/")[2])]
    return found or [owner.repo_named(name, control.registry).key if control else name]
