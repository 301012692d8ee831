"""What the owner's controls share: who is acting, the one commit, and names that may be mistyped."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import TypeVar

from loop_engine.errors import CannotStartError
from loop_engine.model.config import Registry, Repo
from loop_engine.model.printable import printable_line
from loop_engine.run.session import Session
from loop_engine.store.draft import Draft
from loop_engine.store.files import REGISTRY, SCHEDULE, Files
from loop_engine.store.loading import inspect, load_state
from loop_engine.store.problem import InvalidFilesError
from loop_engine.store.schema import suggestion

T = TypeVar("T")


def who(session: Session) -> str:
    env, git = os.environ, session.store.git
    actor = env.get("GITHUB_ACTOR") if env.get("GITHUB_ACTIONS") == "true" else None
    name = actor or git.optional("config", "user.name") or git.optional("config", "user.email") or env.get("USER")
    return printable_line(name or "the owner")


def commit(session: Session, what: str, change: Callable[[Draft], T], why: str = "") -> T:
    def pruning(draft: Draft) -> T:
        answer = change(draft)
        with suppress(InvalidFilesError):  # a stop needs no valid state
            draft.state.grants = [grant for grant in draft.state.grants if grant.until > session.clock.now()]
        return answer

    return session.store.write(f"{what}, by {who(session)}\n\n{why}".strip(), pruning)


def job_named(name: str, files: Files) -> str:
    """It works while a control file has an error, and for a job that only the state still knows."""
    if control := inspect(files).control:
        names = [job.name for job in control.schedule.loops]
    else:
        text = (files.read(SCHEDULE) or b"").decode(errors="replace").lower()
        names = re.findall(r'"name"\s*:\s*"([a-z][a-z0-9-]*)"', text)
    meant = name.strip().lower()
    with suppress(InvalidFilesError):
        state = load_state(files)[0]
        if meant in (*state.loops, *(grant.job for grant in state.grants)):
            return meant
    if meant not in names:
        raise no_such_job(name, names)
    return meant


def no_such_job(name: str, names: Collection[str]) -> CannotStartError:
    return CannotStartError(f'{SCHEDULE} has no job called "{name}". {hint(name, names)}')


def repo_named(name: str, registry: Registry) -> Repo:
    if repo := registry.find(name):
        return repo
    if several := registry.named(name):
        fix = f"Write it as owner/name: {listed(repo.full_name for repo in several)}."
    else:
        fix = hint(name, [repo.full_name if "/" in name else repo.name for repo in registry.repos])
    raise CannotStartError(f'{REGISTRY} has no single repo called "{name}". {fix}')


def hint(word: str, choices: Collection[str]) -> str:
    return f"Did you mean {meant}?" if (meant := suggestion(word, choices)) else f"It has: {listed(choices)}."


def listed(names: Iterable[str], most: int = 20) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:most] or ["none"]) + f" and {len(unique) - most} more" * (len(unique) > most)
