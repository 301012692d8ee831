"""The one function that carries effects out."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from pathlib import PurePosixPath
from typing import TypeVar, assert_never

from loop_engine.errors import LoopError
from loop_engine.model import effects
from loop_engine.model.effects import Effect, Inward, Outward
from loop_engine.model.state import Claim, Event, JobState, Need, State
from loop_engine.run.claim import Run
from loop_engine.store.draft import Draft

E = TypeVar("E", bound=Effect)

REPORT_FOLDERS = ("reports", "findings", "experiments")


def perform(run: Run, todo: Iterable[Effect]) -> None:
    """In order. Inward effects that follow one another are one commit, so they happen together or not at all."""
    if run.session.dry:
        run.planned.extend(_sayable(run, effect) for effect in todo)
        return
    for _, group in groupby(todo, key=lambda effect: isinstance(effect, Outward)):
        inward = []
        for effect in group:
            if isinstance(effect, Outward):
                run.refresh()
                _commit(run, _act(run, effect))
            else:
                inward.append(effect)
        _commit(run, inward)


def _sayable(run: Run, effect: E) -> E:
    match effect:
        case effects.Track(change):
            return run.sayable(change.repo, effect)
        case effects.Raise(need):
            return run.sayable(need.repo, effect)
    return run.sayable(effect.repo.key, effect) if isinstance(effect, Outward) else effect


def _commit(run: Run, inward: list[Inward]) -> None:
    inward = [_sayable(run, effect) for effect in inward]

    def change(draft: Draft, claim: Claim) -> None:
        for effect in inward:
            _apply(effect, draft, claim, run.now)

    if inward:
        run.write(", ".join(dict.fromkeys(effects.kind_of(effect) for effect in inward)), change)


def _act(run: Run, effect: Outward) -> list[Inward]:
    """Returns what only the forge's answer lets us write down."""
    repo, forge = effect.repo, run.session.forge(effect.repo)
    match effect:
        case effects.Push():
            forge.push(repo, effect.branch, effect.commit)
        case effects.Open():
            pull = forge.open(repo, effect.change, effect.title, effect.body)
            opened = Event("opened", repo.key, effect.change.task, pull.url)
            change = replace(effect.change, number=pull.number, url=pull.url)
            return [effects.Track(change), effects.Note(opened), effects.Clear(f"unwritable:{repo.key}")]
        case effects.Merge():
            forge.merge(repo, effect.change, effect.base, effect.squash)
        case effects.Close():
            forge.close(repo, effect.change)
        case effects.DeleteBranch():
            forge.delete_branch(repo, effect.change)
        case effects.Label():
            forge.label(repo, effect.change, effect.name, effect.present)
        case effects.Comment():
            forge.comment(repo, effect.change, effect.topic, effect.text)
        case effects.Rerun():
            forge.rerun(repo, effect.change, effect.failed)
        case effects.ShowPatch():
            return [effects.Raise(replace(effect.need, url=forge.show_patch(repo, effect.title, effect.patch)))]
        case effects.CreateRepo():
            forge.create(repo, effect.branch)
        case _:
            assert_never(effect)
    return []


def _apply(effect: Inward, draft: Draft, claim: Claim, now: datetime) -> None:
    state = draft.state
    match effect:
        case effects.Track(change):
            if stored := state.changes.get(change.task):
                if stored.head == change.head:
                    state.changes[change.task] = replace(change, next_head=stored.next_head)
            elif change.run == claim.run and change.url is None:
                state.changes[change.task] = change
        case effects.Advance(task, commit, pushed, evidence):
            if (stored := state.changes.get(task)) and pushed:
                state.changes[task] = replace(stored, head=commit, next_head=None, evidence=evidence or stored.evidence)
            elif stored:
                state.changes[task] = replace(stored, next_head=commit)
        case effects.Forget(task):
            state.changes.pop(task, None)
        case effects.Note(event):
            ended_elsewhere = event.kind in ("merged", "closed") and event.task not in state.changes
            if event not in claim.events and not ended_elsewhere:
                claim.events.append(event)
        case effects.Skip(task, entry):
            state.skips[task] = entry
        case effects.Unskip(task):
            state.skips.pop(task, None)
            _apply(effects.Clear(f"task:{task}"), draft, claim, now)
        case effects.MoveCursor():
            _move_cursor(effect, state)
        case effects.Raise(need):
            _raise(need, state, claim, now)
        case effects.Clear(key):
            if cleared := state.needs_you.pop(key, None):
                claim.events.append(Event("cleared", cleared.repo, key=key))
        case effects.WriteReport(path, text):
            parts = PurePosixPath(path).parts
            if len(parts) < 2 or parts[0] not in REPORT_FOLDERS or ".." in parts:
                raise LoopError(f"A report belongs in {', '.join(REPORT_FOLDERS)}, and {path} is elsewhere.")
            draft.put(path, text.encode())
        case _:
            assert_never(effect)


def _move_cursor(move: effects.MoveCursor, state: State) -> None:
    if move.job is None:
        state.rotation_cursor = move.new if state.rotation_cursor == move.old else state.rotation_cursor
    elif (state.job(move.job).cursor or 0) == move.old:
        state.loops.setdefault(move.job, JobState()).cursor = move.new


def _raise(need: Need, state: State, claim: Claim, now: datetime) -> None:
    standing = state.needs_you.get(need.key)
    state.needs_you[need.key] = replace(need, since=standing.since if standing else now)
    if standing is None:
        claim.raised.append(state.needs_you[need.key])
