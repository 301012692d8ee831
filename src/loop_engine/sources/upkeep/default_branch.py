"""A red default branch: take our own merge back if it is the cause, else have it repaired."""

from dataclasses import replace

from loop_engine.model import effects
from loop_engine.model.hosting import Check, Checks
from loop_engine.model.state import Landed, Skipped
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.upkeep.visit import SOURCE, Visit

_REPAIR = "CI fails on the default branch. Find the cause in the logs and mend it with the smallest change."


def mend(visit: Visit) -> None:
    target, scene = visit.target, visit.scene
    repo, head = target.repo, target.facts.head
    if target.facts.rollup in ("passed", "none") or not (failures := _failures(visit, head)):
        return
    repair = Task(
        id=fingerprint(repo.key, "red"),
        source=SOURCE,
        revision=head,
        repo=repo,
        title="Mend the default branch's CI",
        goal=_REPAIR,
        why=f"CI fails on the default branch, at {head}.",
        base=head,
        repairs=True,
    )
    wanted = visit.wants(repair)
    if any(change.repairs for change in visit.changes):
        return
    if not scene.is_on_offer(repair):
        visit.raise_need(
            "default-branch-red", "Its default branch is red, and no fix was found. Changes there wait for yours."
        )
    elif (logs := visit.logs_of(failures)) is not None:
        landed = scene.control.state.landed.get(repo.key)
        if landed and _turned_it_red(visit, landed) and visit.wants(revert := _revert(repair, landed, failures)):
            visit.proposal.tasks.append(revert)
            why = Skipped(repo.key, landed.source, landed.revision, "reverted", scene.now, landed.url)
            visit.proposal.effects += [effects.Skip(landed.task, why), effects.Remember(repo.key, None)]
        elif wanted:
            visit.proposal.tasks.append(replace(repair, context=logs))


def _failures(visit: Visit, commit: str) -> list[Check]:
    repo = visit.target.repo
    checks = visit.target.forge.checks(repo, None, commit, commit) or Checks()
    # A scheduled job that fails says nothing about the commit that happens to be at the head.
    counted = (check for check in checks.failures if check.event in (None, "push"))
    return [check for check in counted if not {check.name, check.workflow} & set(repo.checks.ignore)]


def _turned_it_red(visit: Visit, landed: Landed) -> bool:
    git = visit.target.forge.mirror(visit.target.repo)
    before = git.commit_at(f"{landed.commit}^")
    if before is None or not git.is_ancestor(landed.commit, visit.target.facts.head):
        return False
    return bool(_failures(visit, landed.commit)) and not _failures(visit, before)


def _revert(repair: Task, landed: Landed, failures: list[Check]) -> Task:
    names = ", ".join(dict.fromkeys(check.name for check in failures))
    goal = f"Revert {landed.url}. The default branch was not red before it, and has failed since: {names}."
    task = fingerprint(landed.commit, "revert")
    return replace(
        repair, id=task, title=f"Revert {landed.commit[:7]}, which broke CI", goal=goal, reverts=landed.commit
    )
