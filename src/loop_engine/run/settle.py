"""The one merge path: ask the gate about an open change and perform what follows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

from loop_engine.forge.protocol import ForgeError, MergeRefusedError
from loop_engine.gate import settling
from loop_engine.gate.facts import Facts
from loop_engine.gate.merging import Verdict, evaluate
from loop_engine.gate.policy import policy_for
from loop_engine.git import GitError
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect, Outward
from loop_engine.model.hosting import Pull
from loop_engine.model.reason import Reason
from loop_engine.model.state import Change, Need
from loop_engine.model.task import fingerprint
from loop_engine.run.claim import Run
from loop_engine.run.facts import gather, is_untouched
from loop_engine.run.perform import perform
from loop_engine.run.waiting import CiWait
from loop_engine.run.wording import pull_body

KEPT_WITHOUT_ITS_REPO = timedelta(days=90)
UPDATES_BEFORE_WAITING = 2
MAX_ROUNDS = 8  # a base that keeps moving is left to the next run


def settle_all(run: Run, only: Repo | None, tasks: Iterable[str] | None = None) -> None:
    """Every job's open changes, oldest first, except those that a run in progress is still publishing."""
    state = run.control.state
    busy = {claim.run for claim in state.claims.values()} - {run.claim.run}
    changes = (
        state.changes.values() if tasks is None else [state.changes[each] for each in tasks if each in state.changes]
    )
    bookkeeping: list[Effect] = []
    for change in sorted(changes, key=lambda change: change.since):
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
    _wait_for_the_outrun(run)


def _wait_for_the_outrun(run: Run) -> None:
    """Where the base moves between any two runs, a change can land only if one run both updates it and sees its CI."""
    wait = CiWait(run, even_at_a_cost=True)

    def outrun() -> Iterator[tuple[Repo, str]]:
        for event in (event for event in run.claim.events if event.kind == "updated"):
            change, repo = run.control.state.changes.get(event.task or ""), run.control.registry.find(event.repo or "")
            if change and repo and not repo.path and change.updates >= UPDATES_BEFORE_WAITING:
                yield from [(repo, change.task)] * (
                    change.decision == "wait" and wait.is_worthwhile("waiting", change.reasons)
                )

    while (waiting := list(outrun())) and wait.pause():
        for repo, task in waiting:
            try:
                run.session.forge(repo).refresh(repo)
                settle(run, repo, task)
            except (ForgeError, GitError) as error:
                return run.fail(repo, error)
    return None


def settle(run: Run, repo: Repo, task: str) -> None:
    perform(run, _settle(run, repo, task))


def _settle(run: Run, repo: Repo, task: str) -> list[Effect]:
    """Performs what reaches outward. What is left is returned, so that many changes can share one commit."""
    for number in range(MAX_ROUNDS):
        facts, todo = _next_step(run, repo, task)
        if run.session.dry or (number == 0 and not any(isinstance(effect, Outward) for effect in todo)):
            return todo
        moves = facts and any(isinstance(effect, effects.Merge | effects.Enqueue | effects.Push) for effect in todo)
        with _raising_refusals(run, repo, facts):
            if facts is None or not moves:
                perform(run, todo)
            elif refusal := _move_branch(run, facts):
                return list(settling.standing_still(facts, Verdict("wait", (refusal,))))
        if not moves and not any(
            isinstance(each, effects.Open | effects.Rerun | effects.RequestReview) for each in todo
        ):
            break
    return []


@contextmanager
def _raising_refusals(run: Run, repo: Repo, facts: Facts | None) -> Iterator[None]:
    """What the forge refuses tonight it will refuse tomorrow, so the owner has to hear of it."""
    try:
        yield
    except ForgeError as error:
        if facts and not error.passes:
            text = run.session.words_for(repo, error)
            perform(
                run, [effects.Raise(Need(facts.change.need_key, "repo-unwritable", text, repo.key, facts.change.url))]
            )
        raise


def _move_branch(run: Run, seen: Facts) -> Reason | None:
    """Merge or update under the repo's lease, deciding afresh inside it."""
    forge = run.session.forge(seen.repo)
    with run.lease(seen.repo) as held:
        if not held:
            return Reason("lease-taken", "Another run is merging in this repo.")
        run.refresh()
        forge.refresh(seen.repo)
        try:
            perform(run, _next_step(run, seen.repo, seen.change.task)[1])
        except MergeRefusedError as error:
            if (forge.facts(seen.repo).head, forge.pull(seen.repo, seen.change).head) == (
                seen.target.head,
                seen.pull.head,
            ):
                return Reason("merge-refused", str(error))
    return None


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
        perform(run, [effects.Advance(task, pull.head, pushed=True)])
        change = change.at(pull.head)
    if pull.state == "open" and pull.head != change.head and not pull.from_fork:
        # GitHub takes a moment to show a PR's new head.
        lags = forge.mirror(repo).commit_at(f"refs/heads/{pull.branch}") == change.head
        pull = replace(pull, head=change.head, mergeable=None, rollup=None) if lags else pull
    if pull.state != "open":
        replaced = run.control.state.changes.get(change.replaces or "")
        replaced = replaced if replaced and is_untouched(forge, repo, replaced) else None
        return None, list(settling.ending(repo, change, pull, replaced, run.now))
    if (view := _outside_view(run, repo, change, pull)) and view == change.last_view:
        return None, []
    # The state may not hold a private repo's own name for a branch.
    facts = gather(forge, run.control, repo, replace(change, branch=pull.branch, last_view=None), pull, run.now)
    if facts.checks and facts.checks.unseen:
        run.remarks.append(f"{repo.full_name}: {facts.checks.unseen}")
    todo = settling.following(facts, verdict := evaluate(facts))
    if _will_stay_so(facts, verdict):
        todo = [
            effects.Track(replace(each.change, last_view=view)) if isinstance(each, effects.Track) else each
            for each in todo
        ]
    return facts, todo


def _outside_view(run: Run, repo: Repo, change: Change, pull: Pull) -> str | None:
    """What the survey and the rules say of a change, which costs no further request. None if that is too little."""
    policy = policy_for(run.control, change.job, repo, run.now)
    cooling = change.kind == "bot" and run.now < change.since + policy.cooling_off
    seen = (replace(pull, body=""), run.session.forge(repo).facts(repo), policy, cooling)
    return fingerprint(repr(seen)) if pull.rollup in ("passed", "failed") else None


def _will_stay_so(facts: Facts, verdict: Verdict) -> bool:
    """Until the outside view changes: no remedy is waiting for its time, and the verdict is already noted."""
    found = {reason.code for reason in verdict.reasons}
    pending = "conflict" in found or ("check-failed" in found and facts.change.rerun_head != facts.change.head)
    settled = found == {reason.code for reason in facts.change.reasons} and not found & {"changes-requested"}
    return (verdict.decision == "hold" or "cooling-off" in found) and settled and not pending


def _finish_opening(run: Run, repo: Repo, change: Change) -> list[Effect]:
    """An intent whose run ended before the PR was open. If nothing was pushed, the task is simply on offer again."""
    git = run.session.forge(repo).mirror(repo)
    if git.commit_at(f"refs/heads/{change.branch}") != change.head:
        return [effects.Forget(change.task)]
    title = git.text("log", "-1", "--format=%s", change.head)
    return [effects.Open(repo, change, title, pull_body(change, run.claim))]
