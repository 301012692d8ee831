"""A repo that is gone, empty or archived has one needs-you item, and its open changes wait for it to come back."""

from collections.abc import Iterator
from dataclasses import replace

from loop_engine.errors import LoopError
from loop_engine.forge.protocol import ForgeError
from loop_engine.git import GitError
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.control import Control
from loop_engine.model.effects import Effect
from loop_engine.model.hosting import RepoFacts
from loop_engine.model.needs import Key
from loop_engine.model.state import Need, State
from loop_engine.model.task import Task
from loop_engine.run.claim import Run

NO_KEY = "no-handoff-key"


def look(run: Run, repo: Repo, *, patient: bool = False) -> tuple[RepoFacts | None, list[Effect]]:
    """The facts, if they can be read, and what raises or clears its item. `patient`: none for an error that passes."""
    state = run.control.state
    try:
        facts = run.session.forge(repo).facts(repo)
    except (ForgeError, GitError) as error:
        run.fail(repo, error)
        return None, [] if patient and error.passes else unreadable(run, repo, error)
    if facts.archived:
        return facts, list(_archived(state, repo))
    standing = filter(None, (state.needs_you.get(key.of(repo.key)) for key in (Key.UNREADABLE, Key.UNWRITABLE)))
    return facts, [effects.Clear(need.key) for need in standing if _is_over(need, facts)]


def after_a_failed_write(run: Run, repo: Repo, error: LoopError) -> list[Effect]:
    """git and GitHub blame the token for a repo that was archived or deleted a moment ago."""
    try:
        (forge := run.session.forge(repo)).refresh(repo)
        if forge.facts(repo).archived:
            return [_raising_archived(repo)]
    except (ForgeError, GitError) as cause:
        if not cause.passes:
            return unreadable(run, repo, cause)
    text = run.session.words_for(repo, error)
    return [effects.Raise(Need(Key.UNWRITABLE.of(repo.key), "repo-unwritable", text, repo.key))]


def has_dropped_base(run: Run, task: Task) -> bool:
    """A new branch on it would bring back what the owner has purged, perhaps into another repo of the same name."""
    if task.lands != "new-change" or not task.base:
        return False
    repo, forge = task.repo, run.session.forge(task.repo)
    forge.refresh(repo)
    return not forge.mirror(repo).is_ancestor(task.base, f"refs/heads/{forge.facts(repo).branch}")


def in_service(control: Control, key: str) -> Repo | None:
    repo = control.registry.find(key)
    return None if repo is None or repo.is_archived else repo


def _is_over(need: Need, facts: RepoFacts) -> bool:
    """Whether reading the facts shows that. Other causes end with a write, or with a visit."""
    return need.code in ("repo-unreadable", "repo-archived") or (need.code == "repo-read-only" and facts.writable)


def unreadable(run: Run, repo: Repo, error: LoopError, code: str = "repo-unreadable") -> list[Effect]:
    need = Need(Key.UNREADABLE.of(repo.key), code, run.session.words_for(repo, error), repo.key)
    return [effects.Raise(need), effects.Clear(Key.UNWRITABLE.of(repo.key))]


def read_only(run: Run, repo: Repo) -> list[Effect]:
    run.fail(repo, error := ForgeError("The token can only read it. Give its user write access."))
    return unreadable(run, repo, error, "repo-read-only")


def _raising_archived(repo: Repo) -> Effect:
    text = 'It is archived, so no change can land there. Unarchive it, or set its "is_archived" in registry.json.'
    return effects.Raise(Need(Key.UNWRITABLE.of(repo.key), "repo-archived", text, repo.key))


def _archived(state: State, repo: Repo) -> Iterator[Effect]:
    """Nothing else that the owner was asked to do there can be done. With no work of ours in it, it is no news."""
    key = Key.UNWRITABLE.of(repo.key)
    yield from (
        effects.Clear(need.key) for need in state.needs_you.values() if need.repo == repo.key and need.key != key
    )
    # So that the gate is asked afresh, and raises its items again, once the repo is back.
    judged = (change for change in state.changes.values() if change.repo == repo.key and change.last_view)
    yield from (effects.Track(replace(change, last_view=None)) for change in judged)
    yield from (effects.Unskip(task) for task, approval in state.approvals.items() if approval.repo == repo.key)
    if key in state.needs_you or any(change.repo == repo.key for change in state.changes.values()):
        yield _raising_archived(repo)
