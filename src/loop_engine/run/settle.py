"""The one merge path: ask the gate about an open change and perform what follows."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta

from loop_engine.forge.protocol import ForgeError, MergeRefusedError
from loop_engine.gate import settling
from loop_engine.gate.facts import Facts
from loop_engine.gate.merging import Verdict
from loop_engine.git import GitError
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect, Outward
from loop_engine.model.reason import Reason
from loop_engine.model.state import Need
from loop_engine.run import reach
from loop_engine.run.claim import Run
from loop_engine.run.next_step import next_step
from loop_engine.run.perform import perform
from loop_engine.run.waiting import CiWait

KEPT_WITHOUT_ITS_REPO = timedelta(days=90)
UPDATES_BEFORE_WAITING = 2
MAX_ROUNDS = 8  # a base that keeps moving is left to the next run


def settle_all(run: Run, only: Repo | None, tasks: Collection[str] | None = None) -> None:
    """Every job's open changes, oldest first, except those that a run in progress is still publishing."""
    state = run.control.state
    busy = {claim.run for claim in state.claims.values()} - {run.claim.run}
    changes = [change for change in state.changes.values() if tasks is None or change.task in tasks]
    bookkeeping: list[Effect] = []
    for change in sorted(changes, key=lambda change: change.since):
        repo = reach.in_service(run.control, change.repo)
        # A repo may come back to the registry, and its task must not then get a second change.
        if repo is None and run.now - change.since > KEPT_WITHOUT_ITS_REPO:
            bookkeeping.append(effects.Forget(change.task))
        elif repo and change.run not in busy and only in (None, repo):
            facts, about_the_repo = reach.look(run, repo, patient=True)
            bookkeeping += about_the_repo
            try:
                bookkeeping += _settle(run, repo, change.task) if facts and not facts.archived else ()
            except (ForgeError, GitError) as error:
                run.fail(repo, error)
    perform(run, bookkeeping)
    _wait_for_the_outrun(run)


def settle(run: Run, repo: Repo, task: str) -> None:
    perform(run, _settle(run, repo, task))


def _wait_for_the_outrun(run: Run) -> None:
    """Where the base moves between any two runs, a change can land only if one run both updates it and sees its CI."""
    wait = CiWait(run, even_at_a_cost=True)
    while (waiting := list(_outrun(run, wait))) and wait.pause():
        for repo, task in waiting:
            try:
                run.session.forge(repo).refresh(repo)
                settle(run, repo, task)
            except (ForgeError, GitError) as error:
                run.fail(repo, error)
                return


def _outrun(run: Run, wait: CiWait) -> Iterator[tuple[Repo, str]]:
    updated = {event.task for event in run.claim.events if event.kind == "updated"}
    for change in run.control.state.changes.values():
        repo = run.control.registry.find(change.repo)
        is_outrun = change.task in updated and change.updates >= UPDATES_BEFORE_WAITING and change.decision == "wait"
        if repo and not repo.path and is_outrun and wait.is_worthwhile("waiting", change.reasons):
            yield repo, change.task


def _settle(run: Run, repo: Repo, task: str) -> list[Effect]:
    """Performs what reaches outward. What is left is returned, so that many changes can share one commit."""
    for number in range(MAX_ROUNDS):
        step = next_step(run, repo, task)
        if run.session.dry or (number == 0 and not any(isinstance(effect, Outward) for effect in step.todo)):
            return step.todo
        with _raising_refusals(run, step.facts):
            if step.facts and step.has(effects.Merge, effects.Enqueue, effects.Push):
                if refusal := _move_branch(run, step.facts):
                    return list(settling.standing_still(step.facts, Verdict("wait", (refusal,))))
                continue
            perform(run, step.todo)
        # A look at the labelled change spares the next night its requests, but a red one is re-run only later.
        is_labelled = step.facts and step.has(effects.Label) and not step.facts.own_failures
        if not (is_labelled or step.has(effects.Open, effects.Rerun, effects.RequestReview)):
            break
    return []


@contextmanager
def _raising_refusals(run: Run, facts: Facts | None) -> Iterator[None]:
    """What the forge refuses tonight it will refuse tomorrow, so the owner has to hear of it."""
    try:
        yield
    except ForgeError as error:
        if facts and not error.passes:
            change, text = facts.change, run.session.words_for(facts.repo, error)
            perform(run, [effects.Raise(Need(change.need_key, "repo-unwritable", text, change.repo, change.url))])
        raise


def _move_branch(run: Run, seen: Facts) -> Reason | None:
    """Merge or update under the repo's lease, deciding afresh inside it."""
    repo, forge = seen.repo, run.session.forge(seen.repo)
    with run.lease(repo) as held:
        if not held:
            return Reason("lease-taken", "Another run is merging in this repo.")
        run.refresh()
        forge.refresh(repo)
        try:
            perform(run, next_step(run, repo, seen.change.task).todo)
        except MergeRefusedError as error:
            # If either has moved, the next look says more than the refusal does.
            if forge.facts(repo).head == seen.target.head and forge.pull(repo, seen.change).head == seen.pull.head:
                return Reason("merge-refused", str(error))
    return None
