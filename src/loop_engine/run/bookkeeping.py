"""What each inward effect does to the control repo."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import assert_never

from loop_engine.errors import LoopError
from loop_engine.gate.settling import red_branch_need
from loop_engine.model import effects
from loop_engine.model.config import ORDINARY_LANE
from loop_engine.model.effects import Inward
from loop_engine.model.needs import Key
from loop_engine.model.state import Change, Claim, Event, JobState, Landed, Need, Seen, State
from loop_engine.store.document import parse, render
from loop_engine.store.draft import Draft
from loop_engine.store.files import REGISTRY
from loop_engine.store.loading import load

REPORT_FOLDERS = ("reports", "findings", "experiments")


def apply(effect: Inward, draft: Draft, claim: Claim, now: datetime) -> None:
    state = draft.state
    match effect:
        case effects.Track(change):
            _track(change, state, claim)
        case effects.Adopt(change):
            state.changes[change.task] = change
        case effects.Advance():
            _edit(state, effect.task, lambda change: _advanced(change, effect))
        case effects.CountFixes(task, total):
            _edit(state, task, lambda change: replace(change, fixes=total))
        case effects.Forget(task):
            state.changes.pop(task, None)
        case effects.Note(event):
            _note(event, state, claim, now)
        case effects.Remember(repo, landed):
            _remember(repo, landed, state)
        case effects.Skip(task, entry):
            state.skips[task] = entry
        case effects.Unskip(task):
            state.skips.pop(task, None)
            state.approvals.pop(task, None)
            for job in state.loops.values():
                job.seen.pop(task, None)
            _clear(Key.APPROVAL.of(task), state, claim)
        case effects.AwaitApproval(task, approval):
            state.approvals[task] = approval
        case effects.MoveCursor():
            _move_cursor(effect, state)
        case effects.Mark(job, key, seen):
            _put(state.loops.setdefault(job, JobState()).seen, key, seen)
        case effects.Intend(job, intent):
            state.loops[job].intent = intent
        case effects.Register():
            _register(effect, draft)
        case effects.OweSlot(job):
            state.loops[job].retry_slot = (
                state.loops[job].retry_slot if claim.is_retry or not claim.slot else claim.slot
            )
        case effects.Rest(account, until):
            state.rests[account] = until
        case effects.Meter(minutes):
            claim.actions_minutes = minutes
        case effects.Announce(message):
            state.alerts.outbox = [*(each for each in state.alerts.outbox if each.key != message.key), message]
        case effects.Raise(need):
            _raise(need, state, claim, now)
        case effects.Clear(key):
            _clear(key, state, claim)
        case effects.WriteReport(path, text):
            _write_report(path, text, draft)
            _note(Event("reported", key=path), state, claim, now)
        case _:
            assert_never(effect)


def _note(event: Event, state: State, claim: Claim, now: datetime) -> None:
    if event.kind in ("merged", "closed"):
        if (ended := state.changes.get(event.task or "")) is None:
            return  # another run has ended it, and noted that
        if ended.goes_on:
            state.loops.setdefault(ended.job, JobState()).next_run = now
    if event not in claim.events:
        claim.events.append(event)


def _put(marks: dict[str, Seen], key: str, seen: Seen | None) -> None:
    if seen:
        marks[key] = seen
    else:
        marks.pop(key, None)


def _edit(state: State, task: str, edit: Callable[[Change], Change]) -> None:
    """Another run may have ended the change since we read it."""
    if task in state.changes:
        state.changes[task] = edit(state.changes[task])


def _track(change: Change, state: State, claim: Claim) -> None:
    if stored := state.changes.get(change.task):
        if stored.head == change.head:
            state.changes[change.task] = replace(change, next_head=stored.next_head, fixes=stored.fixes)
    elif change.run == claim.run and change.url is None:
        state.changes[change.task] = change


def _advanced(change: Change, advance: effects.Advance) -> Change:
    if not advance.pushed:
        return replace(change, next_head=advance.commit)
    if advance.evidence is None:
        return replace(change.at(advance.commit), updates=change.updates + 1)
    # With an agent's patch in it, a revert or a template is excused nothing.
    approved = advance.approved or change.approved
    evidence = change.evidence.followed_by(advance.evidence)
    return replace(change.at(advance.commit), evidence=evidence, approved=approved, kind="agent", updates=0)


def _remember(repo: str, landed: Landed | None, state: State) -> None:
    if landed is None:
        state.landed.pop(repo, None)
    # A repair that did not help is remembered for as long as the branch stays red.
    elif not (repo in state.landed and state.landed[repo].repairs and red_branch_need(repo).key in state.needs_you):
        state.landed[repo] = landed


def _move_cursor(move: effects.MoveCursor, state: State) -> None:
    if move.job is None:
        state.rotation_cursor = move.new if state.rotation_cursor == move.old else state.rotation_cursor
    elif (state.job(move.job).cursor or 0) == move.old:
        state.loops.setdefault(move.job, JobState()).cursor = move.new


def _register(effect: effects.Register, draft: Draft) -> None:
    repo, known = effect.repo, load(draft.files).registry
    if known.find(repo.key):
        return
    registry = parse(REGISTRY, draft.files.read(REGISTRY) or b"").value
    entry = {"name": repo.name, "owner": repo.owner} | ({"path": repo.path} if repo.path else {})
    # Version 2's schema requires the keys that are our defaults.
    usual = {"visibility": "private", "in_rotation": True, "role": "rotation", "worked_by": ORDINARY_LANE}
    registry["repos"].append(entry | usual | {"created_by": effect.created_by})
    if known.rotation:
        registry["rotation"]["order"].append(repo.full_name if known.named(repo.name) else repo.name)
    draft.put(REGISTRY, render(registry))


def _raise(need: Need, state: State, claim: Claim, now: datetime) -> None:
    standing = state.needs_you.get(need.key)
    state.needs_you[need.key] = replace(need, since=standing.since if standing else now)
    if standing is None:
        claim.raised.append(state.needs_you[need.key])


def _clear(key: str, state: State, claim: Claim) -> None:
    if cleared := state.needs_you.pop(key, None):
        claim.events.append(Event("cleared", cleared.repo, key=key))


def _write_report(path: str, text: str, draft: Draft) -> None:
    parts = PurePosixPath(path).parts
    if len(parts) < 2 or parts[0] not in REPORT_FOLDERS or ".." in parts:
        raise LoopError(f"A report belongs in {', '.join(REPORT_FOLDERS)}, and {path} is elsewhere.")
    draft.put(path, text.encode())
