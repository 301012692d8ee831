"""`loops approve`: push exactly the patch that the owner has read."""

import hashlib

from loop_engine.checks.start import Start
from loop_engine.errors import CannotStartError, LoopError
from loop_engine.gate.policy import policy_for
from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.record import Record
from loop_engine.model.result import Result
from loop_engine.model.state import Approval
from loop_engine.run.claim import Run, start_run
from loop_engine.run.controls.owner import who
from loop_engine.run.delivery import delivering
from loop_engine.run.finishing import recording_failure, recover
from loop_engine.run.jobs import read_control
from loop_engine.run.perform import perform
from loop_engine.run.reach import has_dropped_base
from loop_engine.run.recording import end_run
from loop_engine.run.session import Session
from loop_engine.run.settle import settle

SHORTEST_HASH = 12


def approve(session: Session, patch: str, repo_name: str | None) -> Record:
    if session.dry:
        raise CannotStartError("A future --now writes nothing. Leave it out to approve.")
    control, prefix = read_control(session), patch.strip().lower()
    waiting = control.state.approvals
    chosen = [task for task, each in waiting.items() if len(prefix) >= SHORTEST_HASH and each.patch.startswith(prefix)]
    if not chosen:
        listed = "".join(f"\n  {each.patch[:SHORTEST_HASH]}  {each.repo}  {each.url}" for each in waiting.values())
        raise CannotStartError(f'No patch "{patch}" is waiting for approval.' + (listed and f" These are:{listed}"))
    if repo_name:
        repo = control.registry.find(repo_name)
        chosen = [task for task in chosen if repo and waiting[task].repo == repo.key]
    if len(chosen) != 1:
        repos = ", ".join(each.repo for each in waiting.values() if each.patch.startswith(prefix))
        raise CannotStartError(f"This patch is waiting in {repos}. Name one of them with --repo.")
    approval = waiting[chosen[0]]
    recover(session, control)
    job = control.schedule.find(approval.job)
    run = start_run(session, job, scheduled=False) if job else None
    if run is None:
        raise CannotStartError(f"The job {approval.job}, which made this patch, is no longer in schedule.json.")
    return recording_failure(run, lambda: _push(run, chosen[0], approval))


def _push(run: Run, task_id: str, approval: Approval) -> Record:
    if (repo := run.control.registry.find(approval.repo)) is None:
        raise LoopError(f"{approval.repo} is no longer in registry.json.")
    if why := policy_for(run.control, run.job.name, repo, run.now).why_no_writes:
        raise LoopError(f"Nothing was pushed: {why}.")
    settle(run, repo, task_id)  # an approval that was cut short may have pushed it
    if task_id in run.control.state.approvals:
        _deliver(run, repo, task_id, approval)
    return end_run(run, remarks=[f"The patch {approval.patch} was approved by {who(run.session)}"])


def _deliver(run: Run, repo: Repo, task_id: str, approval: Approval) -> None:
    forge = run.session.forge(repo)
    title, patch = forge.shown_patch(repo, approval.url)
    if hashlib.sha256(patch).hexdigest() != approval.patch:
        raise LoopError(f"What {approval.url} holds is not the patch with this hash, so nothing was pushed.")
    task = approval.task(task_id, repo, title)
    if has_dropped_base(run, task):
        perform(run, [effects.Unskip(task_id)])
        raise LoopError("The patch's base was taken off the default branch, so nothing was pushed.")
    git = forge.mirror(repo)
    tree = git.tree_with_patch(Start.of(git, task).tree, patch)
    todo = delivering(run, git, task, tree, Result(task_id, "done", patch=approval.patch), approved=True)
    perform(run, [*todo, effects.Unskip(task_id)])
    if not todo:
        raise LoopError("The change that this patch was for has moved on or ended, so nothing was pushed.")
    settle(run, repo, task.change_id)
