"""One look at an open change: read it, ask the gate, and say what should be done."""

from dataclasses import dataclass, field, replace
from types import UnionType

from loop_engine.gate import settling
from loop_engine.gate.facts import Facts
from loop_engine.gate.merging import Verdict, evaluate
from loop_engine.gate.policy import policy_for
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.hosting import Pull
from loop_engine.model.state import Change
from loop_engine.model.task import fingerprint
from loop_engine.run.claim import Run
from loop_engine.run.facts import gather, is_untouched
from loop_engine.run.perform import perform
from loop_engine.run.wording import pull_body

# These can end with nothing in the survey changing.
_UNSEEN_FROM_OUTSIDE = frozenset({"conflict", "changes-requested", "original-taken-over"})


@dataclass(frozen=True)
class Step:
    todo: list[Effect] = field(default_factory=list)
    facts: Facts | None = None  # None where the gate was not asked

    def has(self, *kinds: type | UnionType) -> bool:
        return any(isinstance(effect, kinds) for effect in self.todo)


def next_step(run: Run, repo: Repo, task: str) -> Step:
    change, forge = run.control.state.changes.get(task), run.session.forge(repo)
    if change is None:
        return Step()
    if change.url is None:
        return Step(_finish_opening(run, repo, change))
    pull = forge.pull(repo, change)
    if pull.head not in (change.head, change.next_head):
        run.refresh()  # another run may have pushed it since we read the state
        if (change := run.control.state.changes.get(task)) is None:
            return Step()
    change, pull = _agree_on_head(run, repo, change, pull)
    if pull.state != "open":
        change = replace(change, branch=pull.branch) if change.inherited else change
        replaced = run.control.state.changes.get(change.replaces or "")
        to_close = replaced if replaced and is_untouched(forge, repo, replaced) else None
        return Step(list(settling.ending(repo, change, pull, to_close, run.now)))
    view = _outside_view(run, repo, change, pull)
    return Step() if view and view == change.last_view else _judge(run, repo, change, pull, view)


def _agree_on_head(run: Run, repo: Repo, change: Change, pull: Pull) -> tuple[Change, Pull]:
    """After a push of ours, either the state or GitHub's PR can be a step behind the branch."""
    if pull.head == change.next_head:
        perform(run, [effects.Advance(change.task, pull.head, pushed=True)])
        return change.at(pull.head), pull
    if pull.state == "open" and pull.head != change.head and not pull.from_fork:
        branch_head = run.session.forge(repo).mirror(repo).commit_at(f"refs/heads/{pull.branch}")
        if branch_head == change.head:
            return change, replace(pull, head=change.head, mergeable=None, rollup=None)
    return change, pull


def _judge(run: Run, repo: Repo, change: Change, pull: Pull, view: str | None) -> Step:
    # The state may not hold a private repo's own name for a branch.
    change = replace(change, branch=pull.branch, last_view=None)
    facts = gather(run.session.forge(repo), run.control, repo, change, pull, run.now)
    if facts.checks and facts.checks.unseen:
        run.remarks.append(f"{repo.full_name}: {facts.checks.unseen}")
    verdict = evaluate(facts)
    step = Step(settling.following(facts, verdict), facts)
    if not _will_stay_so(change, verdict, step):
        return step
    facts = replace(facts, change=replace(change, last_view=view))
    return Step(settling.following(facts, verdict), facts)


def _outside_view(run: Run, repo: Repo, change: Change, pull: Pull) -> str | None:
    """What the survey and the rules say of a change, which costs no further request. None if that is too little."""
    policy = policy_for(run.control, change.job, repo, run.now)
    cooling = change.kind == "bot" and run.now < change.since + policy.cooling_off
    seen = (replace(pull, body=""), run.session.forge(repo).facts(repo), policy, cooling)
    return fingerprint(repr(seen)) if pull.rollup in ("passed", "failed") else None


def _will_stay_so(change: Change, verdict: Verdict, step: Step) -> bool:
    """Until the outside view changes: the verdict is already noted, and no remedy is waiting for its time."""
    found = {reason.code for reason in verdict.reasons}
    # With nothing outward to do, the verdict and the view are noted in one write.
    is_noted = found == {reason.code for reason in change.reasons} or not step.has(effects.Outward)
    owes_rerun = "check-failed" in found and change.rerun_head != change.head
    lasts = verdict.decision == "hold" or "cooling-off" in found
    return lasts and is_noted and not owes_rerun and not found & _UNSEEN_FROM_OUTSIDE


def _finish_opening(run: Run, repo: Repo, change: Change) -> list[Effect]:
    """An intent whose run ended before the PR was open. If nothing was pushed, the task is simply on offer again."""
    git = run.session.forge(repo).mirror(repo)
    if git.commit_at(f"refs/heads/{change.branch}") != change.head:
        return [effects.Forget(change.task)]
    title = git.subject(change.head)
    return [effects.Open(repo, change, title, pull_body(change, run.claim))]
