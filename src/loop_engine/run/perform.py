"""The one function that carries effects out."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import TypeVar, assert_never

from loop_engine.forge.protocol import ForgeError
from loop_engine.model import effects
from loop_engine.model.effects import Effect, Homeward, Inward, Outward
from loop_engine.model.needs import Key
from loop_engine.model.state import Claim, Event, Need
from loop_engine.run.bookkeeping import apply
from loop_engine.run.claim import Run
from loop_engine.run.privacy import WITHHELD
from loop_engine.store.draft import Draft
from loop_engine.store.loading import load

E = TypeVar("E", bound=Effect)


def perform(run: Run, todo: Iterable[Effect]) -> None:
    """In order. Inward effects that follow one another are one commit, so they happen together or not at all."""
    if run.session.dry:
        run.planned.extend(_sayable(run, effect) for effect in todo)
        return
    for _, group in groupby(todo, key=lambda effect: isinstance(effect, Outward | Homeward)):
        inward = []
        for effect in group:
            if isinstance(effect, Outward):
                run.refresh()
                _commit(run, _act(run, effect))
            elif isinstance(effect, Homeward):
                run.refresh()
                _commit(run, _act_at_home(run, effect))
            else:
                inward.append(effect)
        _commit(run, inward)


def _sayable(run: Run, effect: E) -> E:
    match effect:
        case effects.Track(change) | effects.Adopt(change):
            return run.sayable(change.repo, effect)
        case effects.Raise(need):
            return run.sayable(need.repo, effect)
        case effects.WriteReport() if run.sayable(effect.repo, effect) != effect:
            return replace(effect, text=f"{effect.bare}{WITHHELD}\n")
    return run.sayable(effect.repo.key, effect) if isinstance(effect, Outward) else effect


def _commit(run: Run, inward: list[Inward]) -> None:
    inward = [_sayable(run, effect) for effect in inward]

    def change(draft: Draft, claim: Claim) -> None:
        for effect in inward:
            apply(effect, draft, claim, run.now)

    if inward:
        run.write(", ".join(dict.fromkeys(effects.kind_of(effect) for effect in inward)), change)
    if any(isinstance(effect, effects.Register) for effect in inward):
        run.control = load(run.session.store.head())


def _act_at_home(run: Run, effect: Homeward) -> list[Inward]:
    """One workflow that will not start must not keep the others from it."""
    if (home := run.session.home) is None:
        return []
    is_enable = isinstance(effect, effects.Enable)
    try:
        (home.enable if is_enable else home.catch_up)(effect.workflow)
    except ForgeError as error:
        run.errors.append(f"{effect.workflow} could not be {'enabled' if is_enable else 'started'}. {error}")
        return []
    return [effects.Note(Event("enabled" if is_enable else "dispatched", key=effect.workflow))]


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
            approved = [effects.Unskip(change.task)] * change.approved  # in this commit, or it could be approved again
            return [effects.Track(change), effects.Note(opened), effects.Clear(Key.UNWRITABLE.of(repo.key)), *approved]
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
        case effects.Enqueue():
            forge.enqueue(repo, effect.change)
        case effects.RequestReview():
            asked: list[Inward] = [effects.Track(replace(effect.change, review_asked=True))]
            try:
                forge.request_review(repo, effect.change, effect.reviewers)
            except ForgeError as error:
                _commit(run, [] if error.passes else asked)  # what GitHub refuses is not asked again
                raise
            return asked
        case effects.Dispatch():
            forge.dispatch(repo, effect.change, effect.workflow)
        case effects.ShowPatch(_, title, patch, task, approval):
            url = forge.show_patch(repo, title, patch)
            text = (
                f"A patch edits .github/ and was not pushed. Read it, then run `loops approve {approval.patch[:12]}`."
            )
            need = Need(Key.APPROVAL.of(task), "needs-approval", text, repo.key, url)
            return [effects.AwaitApproval(task, replace(approval, url=url)), effects.Raise(need)]
        case effects.CreateRepo():
            try:
                forge.create(repo, effect.branch)
            except OSError as error:
                raise ForgeError(f"Its folder cannot be made: {error.strerror}.") from None
        case _:
            assert_never(effect)
    return []
