"""Is it green? Every check on this exact head has finished, one passed, none failed, and none is missing."""

from collections.abc import Iterator

from loop_engine.gate.facts import Facts
from loop_engine.gate.workflows import Workflow
from loop_engine.model.reason import Reason


def red_checks(facts: Facts) -> Iterator[Reason]:
    for check in facts.own_failures:
        yield Reason("check-failed", f'The check "{check.name}" failed.')


def red_base(facts: Facts) -> Iterator[Reason]:
    for check in facts.counted_checks:
        if check.state == "failed" and check not in facts.own_failures:
            yield Reason("base-red", f'The check "{check.name}" fails on the default branch too.')


def stale_base(facts: Facts) -> Iterator[Reason]:
    is_stuck = facts.behind and (facts.behind.conflicts or facts.behind.lost_edits)
    if facts.needs_update and not (is_stuck or facts.policy.why_no_merges):
        yield Reason("behind", "It has not been checked on the newest base.")


def unfinished_checks(facts: Facts) -> Iterator[Reason]:
    if facts.needs_update or facts.checks is None:
        return
    for check in facts.counted_checks:
        if check.state == "pending":
            yield Reason("check-pending", f'The check "{check.name}" has not finished.')
    if all(check.state == "skipped" for check in facts.counted_checks) and not _work_stands_in(facts):
        yield Reason("no-checks", "No check has passed on its head.")
    for name in _missing(facts):
        yield Reason("check-missing", f'"{name}" should report on this change, and has not.')
    if not facts.pull.mergeable:
        yield Reason("not-mergeable-yet", "GitHub has not yet said that it can be merged.")


def unread_checks(facts: Facts) -> Iterator[Reason]:
    if facts.needs_update:
        return
    if facts.checks is None:
        yield Reason("checks-unreadable", "Its checks cannot be read.")
    elif facts.checks.unseen and facts.pull.unstable and not facts.policy.checks.ignore:
        yield Reason("checks-unseen", f"{facts.checks.unseen}, and GitHub says that one is not passing.")


def _work_stands_in(facts: Facts) -> bool:
    """For CI. A repo on disk with no commands of its own can have no check but that which let the change be pushed."""
    evidence, judged = facts.change.evidence, facts.change.evidence.judged == "pass"
    if facts.repo.path and facts.checks and not facts.checks.reported:
        return evidence.verified or judged or evidence.by_code
    return facts.policy.checks.trust_verify and (evidence.head == facts.pull.head if evidence.verified else judged)


def silent_workflows(facts: Facts) -> list[Workflow]:
    """Those that start for this change, as its head has them, and that nothing has been heard of."""
    reported = facts.checks.reported if facts.checks else ()
    files, ignored = {check.workflow for check in reported}, set(facts.policy.checks.ignore)
    # Where a check cannot be traced to its run, its name has to do.
    names = {check.name.partition(" (")[0] for check in reported if check.workflow is None} | ignored
    return [
        workflow
        for workflow in facts.workflows
        if workflow.starts_for(facts.default_branch, facts.change.branch, facts.diff.paths)
        and workflow.file not in files | ignored | set(facts.demands.disabled_workflows)
        and not (workflow.jobs and names.issuperset(workflow.jobs))
    ]


def _missing(facts: Facts) -> Iterator[str]:
    """The registry's `require` replaces what would be inferred. The repo's own rules always count."""
    rules, demands = facts.policy.checks, facts.demands
    ran = {name for check in facts.counted_checks if check.state != "skipped" for name in (check.name, check.workflow)}
    seen = {check.name for check in facts.counted_checks} | set(rules.ignore)
    yield from (name for name in rules.require if name not in ran)
    yield from (
        name for name in (*demands.checks, *(() if rules.require else demands.usual_checks)) if name not in seen
    )
    if not rules.require:
        yield from (workflow.file for workflow in silent_workflows(facts))
