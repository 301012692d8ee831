"""A red default branch: take our own merge back if it is the cause, else have it repaired."""

from dataclasses import replace

from loop_engine.gate.settling import red_branch_need
from loop_engine.model import effects
from loop_engine.model.hosting import Check, Checks
from loop_engine.model.state import Landed, Skipped
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.upkeep.visit import SOURCE, Visit

_REPAIR = "CI fails on the default branch. Find the cause in the logs and mend it with the smallest change."


def mend(visit: Visit) -> None:
    target, scene = visit.target, visit.scene
    repo, head = target.repo, target.facts.head
    need, checks = red_branch_need(repo.key), [] if target.facts.rollup in ("passed", "none") else _checks(visit, head)
    if not (failures := [check for check in checks if check.state == "failed"]):
        if all(check.state != "pending" for check in checks):
            visit.proposal.effects.append(effects.Clear(need.key))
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
    landed, red = scene.control.state.landed.get(repo.key), {check.name for check in failures}
    # Once a repair has landed and not helped, the cause is out of an agent's reach until the owner acts.
    in_vain = landed is not None and landed.repairs and bool(red & _named(visit, landed.commit, "failed"))
    if in_vain or not scene.is_on_offer(repair):
        visit.proposal.effects.append(effects.Raise(need))
    elif (logs := visit.logs_of(failures)) is not None:
        if landed and _turned_it_red(visit, landed, red) and visit.wants(revert := _revert(repair, landed, failures)):
            visit.proposal.tasks.append(revert)
            why = Skipped(repo.key, landed.source, landed.revision, "reverted", scene.now, landed.url)
            visit.proposal.effects += [effects.Skip(landed.task, why), effects.Remember(repo.key, None)]
        elif wanted:
            visit.proposal.tasks.append(replace(repair, context=logs))


def _checks(visit: Visit, commit: str) -> list[Check]:
    repo = visit.target.repo
    return (visit.target.forge.checks(repo, None, commit, commit) or Checks()).of_the_commit(repo.checks.ignore)


def _named(visit: Visit, commit: str, state: str) -> set[str]:
    if not visit.target.forge.mirror(visit.target.repo).is_ancestor(commit, visit.target.facts.head):
        return set()
    return {check.name for check in _checks(visit, commit) if check.state == state}


def _turned_it_red(visit: Visit, landed: Landed, red: set[str]) -> bool:
    """A check that is red now failed on our commit, and passed on the one before."""
    before = visit.target.forge.mirror(visit.target.repo).commit_at(f"{landed.commit}^")
    broken = red & _named(visit, landed.commit, "failed") if before and not landed.repairs else set()
    return bool(before and broken and broken & _named(visit, before, "passed"))


def _revert(repair: Task, landed: Landed, failures: list[Check]) -> Task:
    names = ", ".join(dict.fromkeys(check.name for check in failures))
    goal = f"Revert {landed.url}. The default branch was not red before it, and has failed since: {names}."
    task = fingerprint(landed.commit, "revert")
    return replace(
        repair, id=task, title=f"Revert {landed.commit[:7]}, which broke CI", goal=goal, reverts=landed.commit
    )
