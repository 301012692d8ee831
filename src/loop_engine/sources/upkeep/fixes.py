"""Open changes that are red or in conflict, once code has done all that it can."""

from dataclasses import replace
from datetime import timedelta

from loop_engine.gate.codes import TAKEN_OVER
from loop_engine.gate.policy import policy_for
from loop_engine.model import effects
from loop_engine.model.hosting import Checks
from loop_engine.model.state import Change
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.upkeep.visit import SOURCE, Visit

MOST_FIXES = 2

_PAST_MENDING = {*TAKEN_OVER, "item-changed", "original-taken-over", "base-rewritten"}
_RED = "CI fails on this branch. Find the cause in the logs, and mend it without losing the branch's purpose."
_RED_BUMP = (
    "A dependency update is applied in this checkout, and CI fails with it. Adapt the code to the new version. "
    "Do not undo or pin back the update. If it takes more than a small change, change nothing and say why."
)
_CONFLICT = (
    "The default branch has been merged into this branch, and some files have conflict markers. Resolve each so that "
    "both sides keep their purpose. Make a lock file anew with its own tool."
)


def fix_changes(visit: Visit) -> None:
    for change in visit.changes:
        found = {reason.code for reason in change.reasons}
        red = "check-failed" in found and change.rerun_head == change.head
        if change.kind == "bot":
            # Anything else would hold its replacement just the same.
            broken = red and found <= {"check-failed", "no-merge-right"} and change.task not in _replaced(visit)
        elif change.inherited and change.evidence.judged == "void":
            broken = False  # it is the owner's, mended or not
        else:
            broken = (red or "conflict" in found) and not found & _PAST_MENDING
        policy = policy_for(visit.scene.control, change.job, visit.target.repo, visit.scene.now)
        if broken and not (policy.why_no_writes or change.owners_to_merge):
            _fix(visit, change, red)


def _replaced(visit: Visit) -> set[str | None]:
    return {change.replaces for change in visit.changes}


def _fix(visit: Visit, change: Change, red: bool) -> None:
    target, scene = visit.target, visit.scene
    task = _task(visit, change, red)
    wanted = visit.wants(task)
    if change.fixes >= MOST_FIXES:
        days = scene.control.settings.merge_policy.stale_pr_days
        if change.kind != "bot" and scene.now - change.since >= timedelta(days=days):
            why = f"{change.fixes} tries to mend it have failed, and it has been open for {days} days."
            visit.proposal.effects += effects.closing(target.repo, change, why, skip_from=scene.now)
    elif wanted and not red:
        visit.proposal.tasks.append(task)
    elif wanted:
        pull = target.forge.pull(target.repo, change)
        checks = target.forge.checks(target.repo, pull.branch, change.head, target.facts.head) or Checks()
        failures = [check for check in checks.failures if not check.cut_short]
        if failures and (logs := visit.logs_of(failures)):
            title = f"{pull.title}, with a fix" if change.kind == "bot" else task.title
            visit.proposal.tasks.append(replace(task, title=title, context=f'The change is "{pull.title}".\n\n{logs}'))


def _task(visit: Visit, change: Change, red: bool) -> Task:
    """Its id depends on the head, so that a blocker that has not changed is not diagnosed again."""
    repo, base = visit.target.repo, visit.target.facts.head
    task = Task(
        id=fingerprint(change.task, "fix", change.head),
        source=SOURCE,
        repo=repo,
        title="Mend the failing checks",
        goal=_RED,
        base=change.head,
        lands="existing-change",
        change=change.task,
        repairs=True,
        why=f"CI failed on {change.url}.",
        rules_from=base,
        edits=change.edits,
        memo={"fixes": change.fixes, "red": red},
    )
    if change.kind == "bot":
        return replace(task, goal=_RED_BUMP, base=base, merge_in=change.head, lands="new-change")
    return (
        task if red else replace(task, title="Merge the default branch", goal=_CONFLICT, merge_in=base, revision=base)
    )
