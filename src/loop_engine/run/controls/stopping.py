"""`loops stop` and `loops resume`. Both work while a control file has an error."""

import os
import re
from collections.abc import Iterable, Iterator

from loop_engine.errors import LoopError
from loop_engine.forge.github.host import Host
from loop_engine.forge.protocol import ForgeError
from loop_engine.model.needs import Key
from loop_engine.model.printable import printable_line
from loop_engine.model.slots import why_paused
from loop_engine.model.state import Claim, JobState
from loop_engine.model.times import iso
from loop_engine.run.control_repo import control_api
from loop_engine.run.controls import owner
from loop_engine.run.session import Session
from loop_engine.store.draft import Draft
from loop_engine.store.files import KILLSWITCH, STATE, DiskFiles
from loop_engine.store.loading import inspect
from loop_engine.store.problem import InvalidFilesError

_STATE_IS_INVALID = (
    f"{STATE} has an error, so runs under way could not be marked as halted. End them yourself, "
    "then see `loops validate`."
)


def stop(session: Session, job: str | None, reason: str) -> Iterator[str]:
    reason = printable_line(reason)
    lines, claims = _stop_everything(session, reason) if job is None else _pause(session, job, reason)
    yield from lines
    yield from map(_cancel, claims)


def _stop_everything(session: Session, reason: str) -> tuple[list[str], list[Claim]]:
    note = f"Stopped by {owner.who(session)} at {iso(session.clock.now())}{reason and ': '}{reason}\n".encode()
    on_disk = session.store.folder / KILLSWITCH

    def change(draft: Draft) -> tuple[list[str], list[Claim]]:
        if (standing := draft.files.read(KILLSWITCH)) is None:
            draft.put(KILLSWITCH, note)
            lines = ["Everything is stopped, until `loops resume`."]
        else:
            lines = [f"Everything was stopped already. {standing.decode(errors='replace')[:300]}".strip()]
        draft.from_disk.add(KILLSWITCH)
        try:
            return lines, _halt(draft.state.claims.values())
        except InvalidFilesError:
            return [*lines, _STATE_IS_INVALID], []

    try:
        return owner.commit(session, "Stop everything", change, reason)
    except LoopError as error:
        if session.on_actions:
            raise
        if not on_disk.exists():
            on_disk.write_bytes(note)
        raise LoopError(
            f"{error}\nRuns from this folder are stopped by a {KILLSWITCH} file on disk, but runs elsewhere are not. "
            "Run `loops stop` again once that is mended."
        ) from None


def _pause(session: Session, name: str, reason: str) -> tuple[list[str], list[Claim]]:
    job = owner.job_named(name, session.store.head())

    def change(draft: Draft) -> tuple[list[str], list[Claim]]:
        entry = draft.state.loops.setdefault(job, JobState())
        line = f"{job} {'was paused already' if entry.is_paused else 'is paused'}, until `loops resume {job}`."
        entry.status = entry.status if entry.is_paused else "paused"
        entry.same_errors = 0  # the pause is now the owner's, and does not end by itself
        return [line], _halt(filter(None, [entry.claim]))

    try:
        return owner.commit(session, f"Stop {job}", change, reason)
    except InvalidFilesError as error:
        raise LoopError(f"{error}\nA pause is kept in that file. `loops stop` with no job works without it.") from None


def _halt(claims: Iterable[Claim]) -> list[Claim]:
    for claim in (halted := list(claims)):
        claim.halted = True
    return halted


def _cancel(claim: Claim) -> str:
    said = f"The run {claim.run} is halted, and will publish nothing."
    if claim.run_url is None:
        return said
    from loop_engine.forge.github import runs  # PyGithub is slow to import

    host = Host.of(os.environ)
    try:
        if not (
            found := re.fullmatch(rf"{re.escape(host.server)}/([\w.-]+/[\w.-]+)/actions/runs/(\d+)", claim.run_url)
        ):
            raise ForgeError(f"It is not on {host.server}.")
        if (api := control_api(host)).login is None:
            raise ForgeError("There is no credential for GitHub here.")
        was_running = runs.cancel(api, found[1], int(found[2]))
    except ForgeError as error:
        return f"{said} Its Actions run could not be cancelled. {error} Cancel it at {claim.run_url}"
    return f"{said} Its Actions run {'is cancelled' if was_running else 'had ended'}: {claim.run_url}"


def resume(session: Session, job: str | None) -> list[str]:
    return _resume_everything(session) if job is None else _unpause(session, job)


def _resume_everything(session: Session) -> list[str]:
    on_disk, content = session.store.folder / KILLSWITCH, DiskFiles(session.store.folder).read(KILLSWITCH)

    def change(draft: Draft) -> list[str]:
        committed = draft.files.read(KILLSWITCH) is not None
        # A tracked file may only be a folder that is behind its remote.
        tracked = session.store.git.read("HEAD", KILLSWITCH) is not None
        stopped = committed or (content is not None and not tracked)
        if tracked:
            on_disk.unlink(missing_ok=True)  # an edited one would keep the folder from following
        if committed:
            draft.entries[KILLSWITCH] = None
        elif stopped:
            draft.also_parent = draft.files.commit  # makes a commit although no file changes
        draft.from_disk.add(KILLSWITCH)
        lines = [f"Resumed: {KILLSWITCH} is removed." if stopped else f"There was no {KILLSWITCH} to remove."]
        try:
            state = draft.state
        except InvalidFilesError:
            return [*lines, _STATE_IS_INVALID]
        if stopped:
            lines += [f"The run {claim.run} stays halted." for claim in _halt(state.claims.values())]
        if state.rests:
            lines.append(f"These accounts will be tried again at once: {owner.listed(state.rests)}.")
            state.rests = {}
        paused = (name for name, entry in state.loops.items() if entry.status == "paused")
        return [*lines, *(f"{name} is still paused. Run `loops resume {name}`." for name in paused)]

    try:
        lines = owner.commit(session, "Resume everything", change)
    except LoopError:
        if content is not None:
            on_disk.write_bytes(content)
        raise
    on_disk.unlink(missing_ok=True)
    return lines


def _unpause(session: Session, name: str) -> list[str]:
    job = owner.job_named(name, session.store.head())

    def change(draft: Draft) -> list[str]:
        entry = draft.state.job(job)
        lines = [f"{job} is resumed." if entry.is_paused else f"{job} was not paused."]
        if entry.is_paused:
            entry.status = "idle"
            lines += [f"The run {claim.run} stays halted." for claim in _halt(filter(None, [entry.claim]))]
        entry.same_errors, entry.last_error, entry.stalled_runs, entry.consecutive_failures = 0, None, 0, 0
        for key in (Key.PAUSED.of(job), Key.STALL.of(job)):
            draft.state.needs_you.pop(key, None)
        control = inspect(draft.files).control
        if control and (found := control.schedule.find(job)) and (why := why_paused(found, entry, session.clock.now())):
            lines.append(f"It still does not run: {why}.")
        if draft.files.read(KILLSWITCH) is not None:
            lines.append(f"Everything is still stopped by {KILLSWITCH}. Run `loops resume`.")
        return lines

    return owner.commit(session, f"Resume {job}", change)
