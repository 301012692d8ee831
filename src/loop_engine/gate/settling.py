"""The effects that follow from a verdict, or from a change having ended."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from loop_engine.gate.facts import Facts
from loop_engine.gate.merging import HOLD_LABEL, Verdict
from loop_engine.gate.policy import NO_MERGE_RIGHT
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.hosting import Pull, Squash
from loop_engine.model.markdown import inert
from loop_engine.model.reason import Reason
from loop_engine.model.state import Change, Event, Need, Skipped

LONGEST_WAIT = timedelta(hours=24)
_OWNERS_DOING = frozenset({NO_MERGE_RIGHT, "foreign-commit", "other-base", "draft", "hold-label"})
UNDER_WAY = frozenset({"behind", "check-pending", "check-missing", "no-checks", "not-mergeable-yet", "lease-taken"})
_PASSING = UNDER_WAY | {"checks-unreadable", "checks-unseen"}


def need_key(change: Change) -> str:
    return f"change:{change.task}"


def following(facts: Facts, verdict: Verdict) -> list[Effect]:
    repo, change, behind = facts.repo, facts.change, facts.behind
    if verdict.decision == "merge":
        credit = f"Co-authored-by: {facts.policy.co_author}" if facts.policy.co_author else ""
        return [effects.Merge(repo, change, facts.base, Squash(facts.pull.title, credit, facts.policy.merge_method))]
    may_push = not facts.policy.why_no_writes and facts.pull.head == change.head
    if behind and behind.update and may_push and (verdict.decision == "wait" or behind.edits_clash):
        return effects.advancing(repo, change, behind.update, change.task)
    failed = tuple(check for check in facts.counted_checks if check.state == "failed")
    if failed and may_push and change.rerun_head != change.head and _was_red(change):
        # Noted first: one re-run too few is better than re-running until a flaky test passes.
        return [effects.Track(replace(change, rerun_head=change.head)), effects.Rerun(repo, change, failed)]
    return list(standing_still(facts, verdict))


def _was_red(change: Change) -> bool:
    """At an earlier look. Whatever broke the check in passing has then had time to clear."""
    return any(reason.code == "check-failed" for reason in change.reasons)


def standing_still(facts: Facts, verdict: Verdict) -> Iterator[Effect]:
    repo, change = facts.repo, facts.change
    waiting_since = (change.waiting_since or facts.now) if verdict.decision == "wait" else None
    after = replace(change, decision=verdict.decision, reasons=verdict.reasons, waiting_since=waiting_since)
    holds = _holds(verdict.reasons) if verdict.decision == "hold" else []
    if not facts.policy.why_no_writes:
        if holds and [reason.code for reason in holds] != [reason.code for reason in _holds(change.reasons)]:
            lines = "".join(f"\n- {inert(reason.text)}" for reason in holds)
            yield effects.Comment(repo, change, "held", f"Loop Engine holds this change for its owner:\n{lines}")
        if holds and HOLD_LABEL not in facts.pull.labels:
            after = replace(after, labelled=True)
            yield effects.Track(replace(change, labelled=True))
            yield effects.Label(repo, change, HOLD_LABEL, present=True)
        elif change.labelled and not holds:
            after = replace(after, labelled=False)
            yield effects.Label(repo, change, HOLD_LABEL, present=False)
    yield effects.Track(after)
    if holds:
        yield _raise(change, "held", "is held", holds)
    elif waiting_since and facts.now - waiting_since > LONGEST_WAIT:
        yield _raise(change, "stuck", "has waited for more than a day", list(verdict.reasons))
    elif verdict.decision == "hold":
        yield effects.Clear(need_key(change))


def _holds(reasons: tuple[Reason, ...]) -> list[Reason]:
    """The reasons that are news to the owner."""
    return [reason for reason in reasons if reason.code not in _OWNERS_DOING | _PASSING]


def _raise(change: Change, code: str, state: str, reasons: list[Reason]) -> Effect:
    why = " ".join(reason.text for reason in reasons[:5])
    text = f"A change by {change.job} {state}. {why} Mend the cause, or merge or close it yourself."
    return effects.Raise(Need(need_key(change), code, text, change.repo, change.url))


def ending(repo: Repo, change: Change, pull: Pull, now: datetime) -> Iterator[Effect]:
    if pull.state == "merged":
        yield effects.DeleteBranch(repo, change)
        yield effects.Note(Event("merged", change.repo, change.task, change.url))
    else:
        yield effects.Skip(change.task, Skipped(change.repo, change.source, change.revision, "closed-by-owner", now))
        yield effects.Note(Event("closed", change.repo, change.task, change.url))
    yield effects.Clear(need_key(change))
    yield effects.Forget(change.task)
