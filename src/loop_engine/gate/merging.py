"""Whether an open change may merge. Adding a rule takes a function and a line in RULES."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from loop_engine.gate.facts import Facts
from loop_engine.gate.policy import NO_MERGE_RIGHT
from loop_engine.model.paths import inside, outside
from loop_engine.model.reason import Reason
from loop_engine.model.state import Decision

HOLD_LABEL = "hold"
_STOP_LABELS = frozenset({HOLD_LABEL, "do-not-merge"})


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reasons: tuple[Reason, ...] = ()


def lacks_right(facts: Facts) -> Iterator[Reason]:
    for why in facts.policy.why_no_merges:
        yield Reason(NO_MERGE_RIGHT, f"It is the owner's to merge: {why}.")


def taken_over(facts: Facts) -> Iterator[Reason]:
    if facts.pull.head != facts.change.head:
        yield Reason("foreign-commit", "Someone else has pushed to the branch, so it is theirs to merge.")
    if facts.pull.base not in (None, facts.default_branch):
        yield Reason("other-base", "It no longer targets the default branch.")
    if facts.pull.draft:
        yield Reason("draft", "It is a draft.")
    ours = {HOLD_LABEL} if facts.change.labelled else set()
    for label in sorted(_STOP_LABELS.intersection(map(str.lower, facts.pull.labels)) - ours):
        yield Reason("hold-label", f'It has the label "{label}".')


def touches_reserved_paths(facts: Facts) -> Iterator[Reason]:
    own_edits = {edit.path for edit in facts.change.edits}
    paths, policy = [path for path in facts.diff.paths if path not in own_edits], facts.policy
    for path in inside(paths, (*policy.protected, "/.github/")):
        yield Reason("protected-path", f"{path} is a protected path.", path)
    for path in dict.fromkeys(path for globs in policy.hold for path in inside(paths, globs)):
        yield Reason("hold-path", f"{path} is in hold_paths.", path)
    for path in outside(paths, policy.allow):
        yield Reason("path-not-allowed", f"{path} is outside allow_paths.", path)


def conflicts(facts: Facts) -> Iterator[Reason]:
    if facts.stowaways and facts.pull.head == facts.change.head:
        yield Reason("base-rewritten", "It would bring back commits that were taken off the default branch.")
    for path in facts.behind.conflicts if facts.behind else ():
        yield Reason("conflict", f"{path} conflicts with the default branch.", path)
    for path in facts.behind.lost_edits if facts.behind else ():
        yield Reason("item-changed", f"Its line in {path} was ticked, reworded or removed meanwhile.", path)


def red_checks(facts: Facts) -> Iterator[Reason]:
    for check in facts.counted_checks:
        if check.state == "failed":
            yield Reason("check-failed", f'The check "{check.name}" failed.')


def not_green_yet(facts: Facts) -> Iterator[Reason]:
    if facts.behind:
        if facts.behind.update and not facts.policy.why_no_merges:
            yield Reason("behind", "It has not been checked on the newest base.")
        return
    if facts.checks is None:
        yield Reason("checks-unreadable", "Its checks cannot be read.")
        return
    checks = [(check.name, check.state) for check in facts.counted_checks]
    yield from (
        Reason("check-pending", f'The check "{name}" has not finished.') for name, s in checks if s == "pending"
    )
    evidence, rules = facts.change.evidence, facts.policy.checks
    trusted = rules.trust_verify and evidence.verified and evidence.head == facts.pull.head
    if all(state == "skipped" for _, state in checks) and not trusted:
        yield Reason("no-checks", "No check has passed on its head.")
    if facts.checks.unseen and facts.pull.unstable and not rules.ignore:
        yield Reason("checks-unseen", f"{facts.checks.unseen}, and GitHub says that one is not passing.")
    if not facts.pull.mergeable:
        yield Reason("not-mergeable-yet", "GitHub has not yet said that it can be merged.")
    reported = {name for name, state in checks if state != "skipped"}
    for name in (name for name in facts.policy.checks.require if name not in reported):
        yield Reason("check-missing", f'The required check "{name}" has not reported.')


RULES: tuple[tuple[Decision, Callable[[Facts], Iterator[Reason]]], ...] = (
    ("hold", taken_over),
    ("hold", touches_reserved_paths),
    ("hold", conflicts),
    ("hold", red_checks),
    ("hold", lacks_right),
    ("wait", not_green_yet),
)


def evaluate(facts: Facts) -> Verdict:
    """The first rule that objects decides. All of them give their reasons."""
    objections = [(decision, reason) for decision, rule in RULES for reason in rule(facts)]
    return Verdict(objections[0][0] if objections else "merge", tuple(reason for _, reason in objections))
