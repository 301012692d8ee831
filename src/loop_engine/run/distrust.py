"""Publish's own look at a patch. It runs nothing, and takes nothing on work's word that it can check itself."""

import os
from dataclasses import dataclass, replace

from loop_engine.agents import secrets_in
from loop_engine.checks.diff import read_diff
from loop_engine.checks.filters import filtered_files
from loop_engine.checks.start import Start
from loop_engine.gate.leaks import redacted, unpushable
from loop_engine.gate.patch import refusals
from loop_engine.gate.policy import Policy
from loop_engine.git import Git, GitError
from loop_engine.model.config import Job
from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.task import Assignment, Task
from loop_engine.sources.source import Source


class BadPatchError(GitError):
    pass


@dataclass(frozen=True)
class Applied:
    git: Git
    start: Start
    tree: str
    diff: Diff

    @classmethod
    def of(cls, git: Git, task: Task, patch: bytes) -> "Applied":
        start = Start.of(git, task)
        try:
            tree = git.tree_with_patch(start.tree, patch)
        except GitError as error:
            raise BadPatchError(f"The patch does not apply: {error}") from None
        return cls(git, start, tree, read_diff(git, start.tree, tree))

    def pushed(self, task: Task) -> list[str]:
        """A new change also carries whatever was merged in."""
        carries = task.base and task.merge_in and task.lands == "new-change"
        return list(self.git.changed(task.base, self.tree) if task.base and carries else self.diff.paths)


def objections(
    job: Job, policy: Policy, source: Source, assignment: Assignment, task: Task, result: Result, applied: Applied
) -> tuple[Reason, ...]:
    git, diff = applied.git, applied.diff
    # The engine's own files may quote an agent.
    before = git.tree_of(task.base) if task.writes else applied.start.tree
    whole = read_diff(git, before, applied.tree) if task.writes else diff
    reasons = [*unpushable(whole, secrets_in(os.environ, agents=assignment.crew))]
    reasons += filtered_files(git, before, applied.tree, whole)
    if result.patch or not task.writes or task.lands == "new-repo":
        reasons += [
            *refusals(task, policy.allow_for(task), diff),
            *applied.start.unresolved(git, applied.tree),
            *source.check(task, diff),
            *result.proofs.unmet(job.proofs),
        ]
        left_to_others = task.repo.verify == "ci" or (
            (assignment.judges or task.checked_by_source) and not (result.checks or (task.checks and not task.papers))
        )
        if not (result.verified or left_to_others):
            reasons.append(Reason("unverified", "The result shows no passing checks."))
    return tuple(replace(each, text=redacted(each.text), file=each.file and redacted(each.file)) for each in reasons)
