"""The open PRs of version 2's agent become changes of ours. `run.facts` sees to it that each is checked anew."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from loop_engine.gate.merging import stop_labels
from loop_engine.model import effects
from loop_engine.model.hosting import Pull
from loop_engine.model.state import Change, Evidence
from loop_engine.model.task import fingerprint
from loop_engine.sources.upkeep.visit import SOURCE, Visit

Treatment = Literal["merge", "hold", "leave"]


def treatment_of(branch: str, prefixes: Mapping[str, Treatment]) -> Treatment:
    longest = max((prefix for prefix in prefixes if branch.startswith(prefix)), key=len, default=None)
    return "leave" if longest is None else prefixes[longest]


def adopt_old_pulls(visit: Visit) -> None:
    settings: Mapping[str, Any] = visit.scene.job.options.get("adopt", {})
    repo, forge, logins = visit.target.repo, visit.target.forge, {each.lower() for each in settings.get("logins", ())}
    known = {key for change in visit.changes for key in (change.number, change.branch)}
    for pull in forge.pulls(repo) if logins else ():
        treatment = treatment_of(pull.branch, settings.get("branches", {}))
        if treatment == "leave" or pull.from_fork or pull.author.lower() not in logins:
            continue
        if known & {pull.number, pull.branch} or pull.draft or pull.base != visit.target.facts.branch:
            continue
        # A dedicated job's repo, such as the ledger's, had checks that an old PR shows nothing of.
        unvouched = treatment == "hold" or repo.role == "cloud-owned"
        if stop_labels(_change(visit, pull, (), unvouched), pull):
            continue
        commits = forge.commits(repo, pull)
        if commits and commits[-1].sha == pull.head and all((each.author or "").lower() in logins for each in commits):
            visit.proposal.effects.append(effects.Adopt(_change(visit, pull, [c.sha for c in commits], unvouched)))
        else:
            remark = f'{repo.full_name}: #{pull.number} has a commit by someone who is not in "adopt.logins"'
            visit.proposal.remarks.append(remark)


def _change(visit: Visit, pull: Pull, commits: Sequence[str], unvouched: bool) -> Change:
    scene, repo = visit.scene, visit.target.repo
    return Change(
        task=fingerprint(repo.key, "pull", str(pull.number)),
        source=SOURCE,
        revision=pull.head,
        repo=repo.key,
        job=scene.job.name,
        run=scene.run,
        branch=pull.branch,
        head=pull.head,
        evidence=Evidence(patch="", verified=False, judged="void" if unvouched else None),
        since=pull.created or scene.now,
        inherited=tuple(commits),
        number=pull.number,
        url=pull.url,
    )
