"""What code can do about a change that may not merge yet. Each is tried a bounded number of times."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta

from loop_engine.gate import codes
from loop_engine.gate.facts import Facts
from loop_engine.gate.green import silent_workflows
from loop_engine.gate.merging import Verdict
from loop_engine.model import effects
from loop_engine.model.bumps import DEPENDABOT, RENOVATE
from loop_engine.model.effects import Effect
from loop_engine.model.reason import Reason

CI_STARTS_WITHIN = timedelta(minutes=10)
REBASE_TAKES = timedelta(hours=48)


def ci_never_started(reasons: Iterable[Reason]) -> bool:
    found = codes.of(reasons)
    return bool(found & {"no-checks", "check-missing"}) and "check-pending" not in found


def withdraw(facts: Facts, verdict: Verdict) -> list[Effect]:
    return effects.closing(facts.repo, facts.change, "It is no longer needed.") if facts.is_needless else []


def turn_down(facts: Facts, verdict: Verdict) -> list[Effect]:
    why = "The judge rejected it. Its branch is kept."
    return effects.closing(facts.repo, facts.change, why, facts.now, "rejected") if verdict.decision == "refuse" else []


def update(facts: Facts, verdict: Verdict) -> list[Effect]:
    change, behind, found = facts.change, facts.behind, codes.of(verdict.reasons)
    if (
        not (behind and behind.update and facts.needs_update)
        or facts.demands.update_would_dismiss
        or facts.pull.in_queue
    ):
        return []
    if change.kind == "bot" and (facts.bump_under_way or "cooling-off" in found or facts.pull.author == RENOVATE):
        return []
    wanted = verdict.decision == "wait" or behind.edits_clash
    return effects.advancing(facts.repo, change, behind.update, change.task) if wanted else []


def ask_for_rebase(facts: Facts, verdict: Verdict) -> list[Effect]:
    """For a conflict, and whenever Renovate is behind: it gives a branch up once anyone else has pushed to it."""
    repo, change, found = facts.repo, facts.change, codes.of(verdict.reasons)
    renovate = facts.pull.author == RENOVATE
    its_turn = renovate and verdict.decision == "wait" and "behind" in found and not facts.bump_under_way
    if change.kind != "bot" or "cooling-off" in found or not ("conflict" in found or its_turn):
        return []
    if change.asked_at and facts.now - change.asked_at < REBASE_TAKES:
        return []
    if change.asks >= facts.policy.rebase_attempts:
        text = "It conflicts with the default branch, and was not rebased in time."
        return effects.closing(repo, change, text) if "conflict" in found and not facts.policy.why_no_merges else []
    asked = effects.Track(replace(change.at(change.head), asks=change.asks + 1, asked_at=facts.now))
    if renovate:
        return [effects.Label(repo, change, "rebase", present=True), asked]
    if facts.pull.author == DEPENDABOT and facts.target.as_person:
        return [effects.Comment(repo, change, f"rebase-{change.head[:7]}-{change.asks}", "@dependabot rebase"), asked]
    return [asked]  # Dependabot obeys no App, but gets the same time to rebase by itself


def rerun(facts: Facts, verdict: Verdict) -> list[Effect]:
    """At a later look than the one that saw it red, so that whatever broke it in passing has had time to clear."""
    change = facts.change
    if not facts.own_failures or change.rerun_head == change.head or "check-failed" not in codes.of(change.reasons):
        return []
    # Noted first: one re-run too few is better than re-running until a flaky test passes.
    noted = effects.Track(replace(change, rerun_head=change.head))
    return [noted, effects.Rerun(facts.repo, change, tuple(facts.own_failures))]


def dispatch(facts: Facts, verdict: Verdict) -> list[Effect]:
    change = facts.change
    overdue = change.waiting_since and facts.now - change.waiting_since > CI_STARTS_WITHIN
    files = [workflow.file for workflow in silent_workflows(facts) if workflow.can_be_dispatched]
    if not (overdue and files and ci_never_started(verdict.reasons)) or change.dispatched_head == change.head:
        return []
    noted = effects.Track(replace(change, dispatched_head=change.head, waiting_since=facts.now))
    return [noted, *(effects.Dispatch(facts.repo, change, file) for file in files)]


def ask_for_review(facts: Facts, verdict: Verdict) -> list[Effect]:
    """Once, and only when nothing else is left to wait for."""
    if codes.of(verdict.reasons) != {"review-required"} or facts.change.review_asked:
        return []
    return [
        effects.Comment(facts.repo, facts.change, "review", "Its checks have passed. It merges once it is approved."),
        effects.RequestReview(facts.repo, facts.change, facts.repo.reviewers),
    ]


REMEDIES: tuple[Callable[[Facts, Verdict], list[Effect]], ...] = (
    turn_down,
    withdraw,
    update,
    ask_for_rebase,
    rerun,
    dispatch,
    ask_for_review,
)


def first_that_applies(facts: Facts, verdict: Verdict) -> list[Effect]:
    if facts.policy.why_no_writes or codes.of(verdict.reasons) & codes.TAKEN_OVER:
        return []
    return next(filter(None, (remedy(facts, verdict) for remedy in REMEDIES)), [])
