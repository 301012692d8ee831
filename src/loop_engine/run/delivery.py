"""From a tree to a branch: the commit that the engine makes for a task, and the effects that deliver it."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

from loop_engine.checks.diff import read_diff
from loop_engine.checks.filters import filtered_files
from loop_engine.checks.start import Start
from loop_engine.forge.protocol import ForgeError
from loop_engine.git import Git
from loop_engine.model import effects
from loop_engine.model.config import Job
from loop_engine.model.effects import Effect
from loop_engine.model.result import Result
from loop_engine.model.state import Change, Event, Evidence, Intent, Outcome
from loop_engine.model.task import OWN_COMMIT, Task
from loop_engine.run.claim import Run
from loop_engine.run.facts import with_edits
from loop_engine.run.wording import branch_name, pull_body, title_of
from loop_engine.sources.source import NEW_REPO_BRANCH


def evidence_of(job: Job, task: Task, result: Result) -> Evidence:
    def outcome(needed: bool, passed: bool | None) -> Outcome | None:
        return ("pass" if passed else "fail") if passed is not None else "void" if needed and result.patch else None

    judgement, figures = result.judgement, result.figures
    return Evidence(
        result.patch or "",
        result.verified,
        judged=outcome("judge" in (task.steps or job.steps), judgement.passed if judgement else None),
        figures=outcome(bool(task.figures), figures.same if figures else None),
        by_code=task.checked_by_source or _kind_of(task) == "engine",
    )


def _kind_of(task: Task) -> Literal["agent", "revert", "template", "engine"]:
    if task.needs_agent or task.reverts:
        return "revert" if task.reverts else "agent"
    return "template" if task.is_template else "engine"


def delivering(run: Run, git: Git, task: Task, tree: str, result: Result, *, approved: bool = False) -> list[Effect]:
    """The same for every replay of the run. Empty if the change that the task adds to has moved on or ended."""
    repo, claim, templates = task.repo, run.claim, run.control.settings.pull_requests
    title = title_of(task, templates.title, run.job.name)
    # An existing change has the engine's edits already, unless merging a base in took them out.
    tree = with_edits(git, tree, task.edits if task.lands != "existing-change" or task.merge_in else ())[0]
    commit = git.commit(tree, Start.parents_of(task), f"{title}\n\n{OWN_COMMIT}{claim.run}", when=claim.started)
    evidence = replace(evidence_of(run.job, task, result), head=commit)
    if approved and (approval := run.control.state.approvals.get(task.id)):
        evidence = replace(evidence, judged=approval.judged, figures=approval.figures)
    if task.lands == "new-repo":
        return [
            effects.Intend(run.job.name, Intent(repo.owner, repo.name, commit, repo.path)),
            effects.CreateRepo(repo, NEW_REPO_BRANCH),
            effects.Push(repo, NEW_REPO_BRANCH, commit),
            effects.Note(Event("created", repo.key, task.id)),
        ]
    if task.lands == "existing-change":
        existing = run.control.state.changes.get(task.change or "")
        if existing is None or existing.head not in (task.base, commit):
            return []
        if existing.inherited:  # the state may not hold its branch's name
            existing = replace(existing, branch=run.session.forge(repo).pull(repo, existing).branch)
        return effects.advancing(repo, existing, commit, task.id, evidence, approved=approved)
    branch = branch_name(templates.branch, task, run.job.name, claim, secret=run.session.keeps_secret(repo))
    # What an earlier try of this run has named stands, whatever has changed since.
    earlier = run.control.state.changes.get(task.id)
    earlier = earlier if earlier and earlier.run == claim.run else None
    change = Change(
        task=task.id,
        source=task.source,
        revision=task.revision,
        repo=repo.key,
        job=run.job.name,
        run=claim.run,
        branch=earlier.branch if earlier else _possible_in(git, branch),
        head=commit,
        evidence=evidence,
        since=claim.started,
        edits=task.edits,
        kind=_kind_of(task),
        repairs=task.repairs and not task.change,
        replaces=task.change,
        approved=approved,
        goes_on=claim.goes_on,
        owners_to_merge=task.owners_to_merge,
    )
    body = pull_body(change, claim, (task, result))
    if earlier and git.commit_at(f"refs/heads/{earlier.branch}") == earlier.head:
        return [effects.Open(repo, earlier, title, body)]
    noted: list[Effect] = [effects.Forget(task.id), effects.Track(change)] if earlier else [effects.Track(change)]
    return [*noted, effects.Push(repo, change.branch, commit), effects.Open(repo, change, title, body)]


def _possible_in(git: Git, branch: str) -> str:
    """git cannot have a branch `loop` beside `loop/a`."""
    is_blocked = any(git.commit_at(f"refs/heads/{folder}") for folder in PurePosixPath(branch).parents[:-1])
    return branch.replace("/", "-") if is_blocked else branch


def delivering_without_agent(run: Run, task: Task) -> list[Effect]:
    """A revert, or files that the engine writes. Empty if the revert conflicts with what came after."""
    git = run.session.forge(task.repo).mirror(task.repo)
    tree = Start.of(git, task).tree
    if task.writes and task.base:
        for reason in filtered_files(git, task.base, tree, read_diff(git, task.base, tree)):
            raise ForgeError("Nothing was written, since a git filter is in the way.", quoting=reason.text)
    if task.reverts and task.base:
        merged = git.merge(task.base, git.commit(git.tree_of(f"{task.reverts}^"), [task.reverts], "Revert"))
        if merged.conflicts or merged.tree == tree:
            return []
        tree = merged.tree
    return delivering(run, git, task, tree, Result(task.id, "done"))
