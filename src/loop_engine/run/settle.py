"""The one merge path: ask the gate about an open change and perform what follows."""

from dataclasses import replace
from datetime import timedelta

from loop_engine.forge.protocol import ForgeError, MergeRefusedError
from loop_engine.gate import settling
from loop_engine.gate.facts import Facts
from loop_engine.gate.merging import Verdict, evaluate
from loop_engine.git import GitError
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect, Outward
from loop_engine.model.reason import Reason
from loop_engine.model.state import Change
from loop_engine.run.claim import Run
from loop_engine.run.facts import gather
from loop_engine.run.perform import perform
from loop_engine.run.wording import pull_body

KEPT_WITHOUT_ITS_REPO = timedelta(days=90)
MAX_ROUNDS = 6  # a base that keeps moving is left to the next run


def settle_all(run: Run, only: Repo | None) -> None:
    """Every job's open changes, except those that a run in progress is still publishing."""
    busy = {claim.run for claim in run.control.state.claims.values()} - {run.claim.run}
    bookkeeping: list[Effect] = []
    for change in list(run.control.state.changes.values()):
        repo = run.control.registry.find(change.repo)
        if repo is None:
            # The repo may come back, and its task must not then get a second change.
            bookkeeping += [effects.Forget(change.task)] * (run.now - change.since > KEPT_WITHOUT_ITS_REPO)
        elif change.run not in busy and only in (None, repo):
            try:
                bookkeeping += _settle(run, repo, change.task)
            except (ForgeError, GitError) as error:
                run.fail(repo, error)
    perform(run, bookkeeping)


def settle(run: Run, repo: Repo, task: str) -> None:
    perform(run, _settle(run, repo, task))


def _settle(run: Run, repo: Repo, task: str) -> list[Effect]:
    """Performs what reaches outward. What is left is returned, so that many changes can share one commit."""
    for _ in range(MAX_ROUNDS):
        facts, todo = _next_step(run, repo, task)
        if run.session.dry or not any(isinstance(effect, Outward) for effect in todo):
            return todo
        if facts and _moves_a_branch(todo):
            if refusal := _move_branch(run, facts):
                return _wait(facts, refusal)
            continue
        perform(run, todo)
        if facts and not isinstance(todo[-1], effects.Rerun):
            break
    return []


def _moves_a_branch(todo: list[Effect]) -> bool:
    return any(isinstance(effect, effects.Merge | effects.Push) for effect in todo)


def _move_branch(run: Run, seen: Facts) -> Reason | None:
    """Merge or update under the repo's lease, deciding afresh inside it."""
    with run.lease(seen.repo) as held:
        if not held:
            return Reason("lease-taken", "Another run is merging in this repo.")
        run.refresh()
        run.session.forge(seen.repo).refresh(seen.repo)
        try:
            perform(run, _next_step(run, seen.repo, seen.change.task)[1])
        except MergeRefusedError as error:
            if run.session.forge(seen.repo).facts(seen.repo).head == seen.base:
                return Reason("merge-refused", str(error))
    return None


def _wait(facts: Facts, reason: Reason) -> list[Effect]:
    return list(settling.standing_still(facts, Verdict("wait", (reason,))))


def _next_step(run: Run, repo: Repo, task: str) -> tuple[Facts | None, list[Effect]]:
    change, forge = run.control.state.changes.get(task), run.session.forge(repo)
    if change is None:
        return None, []
    if change.url is None:
        return None, _finish_opening(run, repo, change)
    pull = forge.pull(repo, change)
    if pull.head not in (change.head, change.next_head):
        run.refresh()  # another run may have pushed it since we read the state
        if (change := run.control.state.changes.get(task)) is None:
            return None, []
    if pull.head == change.next_head:
        change = replace(change, head=pull.head, next_head=None)
        perform(run, [effects.Advance(task, pull.head, pushed=True)])
    if pull.state != "open":
        return None, list(settling.ending(repo, change, pull, run.now))
    facts = gather(forge, run.control, repo, change, pull, run.now)
    if facts.checks and facts.checks.unseen:
        run.remarks.append(f"{repo.full_name}: {facts.checks.unseen}")
    return facts, settling.following(facts, evaluate(facts))


def _finish_opening(run: Run, repo: Repo, change: Change) -> list[Effect]:
    """An intent whose run ended before the PR was open. If nothing was pushed, the task is simply on offer again."""
    git = run.session.forge(repo).mirror(repo)
    if git.commit_at(f"refs/heads/{change.branch}") != change.head:
        return [effects.Forget(change.task)]
    title = git.text("log", "-1", "--format=%s", change.head)
    return [effects.Open(repo, change, title, pull_body(change, run.claim))]
