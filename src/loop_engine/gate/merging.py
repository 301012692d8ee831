"""Whether an open change may merge. Adding a rule takes a function and a line in RULES."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from loop_engine.gate import diffs, green
from loop_engine.gate.facts import Facts
from loop_engine.gate.policy import NO_MERGE_RIGHT
from loop_engine.gate.rule import Obstacle, Rule
from loop_engine.model.hosting import Pull
from loop_engine.model.reason import Reason
from loop_engine.model.state import Change, Decision

HOLD_LABEL = "hold"
MOST_REASONS = 50
_STOP_LABELS = frozenset({HOLD_LABEL, "do-not-merge"})


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reasons: tuple[Reason, ...] = ()


def lacks_right(facts: Facts) -> Iterator[Reason]:
    for why in facts.policy.why_no_merges:
        yield Reason(NO_MERGE_RIGHT, f"It is the owner's to merge: {why}.")
    if facts.change.owners_to_merge:
        yield Reason(NO_MERGE_RIGHT, "It is the owner's to merge, as is every change of its kind.")


def taken_over(facts: Facts) -> Iterator[Reason]:
    if facts.pull.head != facts.change.head or facts.pull.from_fork:
        yield Reason("foreign-commit", "Someone else has pushed to the branch, so it is theirs to merge.")
    if facts.pull.base not in (None, facts.default_branch):
        yield Reason("other-base", "It no longer targets the default branch.")
    if facts.pull.draft:
        yield Reason("draft", "It is a draft.")
    if facts.demands.changes_requested:
        yield Reason("changes-requested", "A reviewer has asked for changes.")
    for label in stop_labels(facts.change, facts.pull):
        yield Reason("hold-label", f'It has the label "{label}".')


def stop_labels(change: Change, pull: Pull) -> list[str]:
    ours = {HOLD_LABEL} if change.labelled else set()
    return sorted(_STOP_LABELS.intersection(name.lower().replace(" ", "-") for name in pull.labels) - ours)


def overtaken(facts: Facts) -> Iterator[Reason]:
    if facts.is_needless:
        yield Reason("needless", "What it was to mend or replace is gone.")
    if facts.original_taken_over:
        yield Reason("original-taken-over", "A person has stopped, or pushed to, the PR that it replaces.")


def conflicts(facts: Facts) -> Iterator[Reason]:
    if facts.stowaways and facts.pull.head == facts.change.head:
        yield Reason("base-rewritten", "It would bring back commits that were taken off the default branch.")
    for path in facts.behind.conflicts if facts.behind else ():
        yield Reason("conflict", f"{path} conflicts with the default branch.", path)
    for path in facts.behind.lost_edits if facts.behind else ():
        yield Reason("item-changed", f"Its line in {path} was ticked, reworded or removed meanwhile.", path)


def rejected(facts: Facts) -> Iterator[Reason]:
    if facts.change.evidence.judged == "fail":
        yield Reason("rejected", "The judge rejected it.")


def unproved(facts: Facts) -> Iterator[Reason]:
    evidence = facts.change.evidence
    if evidence.judged == "void":
        yield Reason("not-judged", "It needs a judge's pass, and has none for what it now holds.")
    if evidence.figures == "fail":
        yield Reason("figures-changed", "The figures differ with it. Its description shows how.")
    if evidence.figures == "void":
        yield Reason("figures-unknown", "It was changed after its figures were compared.")


def major_bump(facts: Facts) -> Iterator[Reason]:
    if facts.change.major and not facts.policy.allow_majors:
        yield Reason("major-bump", 'It is a major version, or cannot be told from one. "allow_majors" lets those in.')


def cooling_off(facts: Facts) -> Iterator[Reason]:
    if facts.change.kind == "bot" and facts.now < (until := facts.change.since + facts.policy.cooling_off):
        yield Reason(
            "cooling-off", f"A bad release is often withdrawn within days, so it waits until {until:%Y-%m-%d}."
        )


def stuck_on_repo_rules(facts: Facts) -> Iterator[Reason]:
    if facts.needs_update and facts.demands.update_would_dismiss and not facts.demands.needs_review:
        yield Reason("approval-at-stake", "The base has moved since it was approved, and an update would dismiss that.")
    if facts.change.queued_head == facts.pull.head and not facts.pull.in_queue:
        yield Reason("queue-dropped", "The merge queue dropped it.")


def needs_review(facts: Facts) -> Iterator[Reason]:
    if facts.demands.needs_review:
        yield Reason("review-required", "The repo's rules require a review.")


def queued(facts: Facts) -> Iterator[Reason]:
    if facts.pull.in_queue:
        yield Reason("in-queue", "It is in the merge queue.")


RULES = (
    Rule(Obstacle.TAKEN_OVER, taken_over, "foreign-commit other-base draft changes-requested hold-label"),
    Rule(Obstacle.FINAL, rejected),
    Rule(Obstacle.FOR_OWNER, unproved),
    Rule(Obstacle.FOR_OWNER, overtaken),
    Rule(Obstacle.FOR_OWNER, conflicts),
    Rule(Obstacle.FOR_OWNER, green.red_checks),
    Rule(Obstacle.FOR_OWNER, major_bump),
    Rule(Obstacle.FOR_OWNER, stuck_on_repo_rules),
    Rule(Obstacle.FOR_OWNER, diffs.reserved_paths),
    Rule(Obstacle.FOR_OWNER, diffs.weakened_checks),
    Rule(Obstacle.FOR_OWNER, diffs.unusual_files),
    Rule(Obstacle.INTENDED, lacks_right, NO_MERGE_RIGHT),
    Rule(Obstacle.PATIENT, cooling_off, "cooling-off"),
    Rule(Obstacle.UNDER_WAY, green.stale_base, "behind"),
    Rule(Obstacle.OPEN_ENDED, green.red_base, "base-red"),
    Rule(Obstacle.UNDER_WAY, green.unfinished_checks, "check-pending no-checks check-missing not-mergeable-yet"),
    Rule(Obstacle.OPEN_ENDED, green.unread_checks, "checks-unreadable checks-unseen"),
    Rule(Obstacle.PATIENT, needs_review, "review-required"),
    Rule(Obstacle.OPEN_ENDED, queued, "in-queue"),
)


def evaluate(facts: Facts) -> Verdict:
    """The first rule that objects decides, though none that waits overrules a hold. All give their reasons."""
    objections = [(rule.decision, list(islice(rule.reasons(facts), MOST_REASONS))) for rule in RULES]
    decisions = [decision for decision, reasons in objections if reasons]
    decision: Decision = min(decisions, key=lambda each: each == "wait", default="merge")
    return Verdict(decision, tuple(reason for _, reasons in objections for reason in reasons))
