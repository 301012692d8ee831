"""Runs `repo.ci` and reports it as the job `test` of the workflow `ci.yml`."""

import os
import subprocess
import tempfile
from pathlib import Path

from .state import Check, Run

WORKFLOW = "ci.yml"


def on_push(repo, token):
    if repo.ci and repo.head and not _by_workflow(token):
        start(repo, Run(repo.head, event="push", branch=repo.default_branch, tested=repo.head))


def on_pull(repo, pull, token):
    # GitHub tests the merge of head and base, and runs nothing when they conflict.
    if not (repo.ci and (tree := repo.git.merged_tree(pull.base_sha, pull.head))):
        return
    if _by_workflow(token):
        repo.suites.append(Run(pull.head, branch=pull.branch, outcome="action_required"))
    else:
        start(repo, Run(pull.head, branch=pull.branch, tested=tree))


def _by_workflow(token):
    return token is not None and token.kind == "workflow"


def start(repo, run):
    repo.suites.append(run)
    if run.tested:
        queue(repo, run, ["test"])


def queue(repo, run, jobs):
    run.checks += [Check(name, None, waiting_as="queued", attempt=run.attempt) for name in jobs]
    if not repo.ci_paused:
        finish(repo, run)


def finish(repo, run):
    for check in run.latest:
        if run.tested and repo.ci and not check.conclusion:
            check.conclusion, check.log = execute(repo, run.tested)


def execute(repo, tree):
    """(conclusion, log)"""
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Path(scratch, "checkout")
        checkout.mkdir()
        repo.git.run(f"--work-tree={checkout}", "read-tree", "-u", "--reset", tree, GIT_INDEX_FILE=f"{scratch}/index")
        answer = repo.ci(checkout) if callable(repo.ci) else _shell(repo.ci, checkout, scratch)
    result, log = answer if isinstance(answer, tuple) else (answer, "")
    return result if isinstance(result, str) else "success" if result else "failure", log


def _shell(command, checkout, home):
    env = {"PATH": os.environ["PATH"], "HOME": home, "CI": "true"}
    script = ["sh", "-ec", f"exec 2>&1\n{command}"]
    done = subprocess.run(script, cwd=checkout, env=env, input=b"", capture_output=True, timeout=120)
    ending = f"##[error]Process completed with exit code {done.returncode}.\n" if done.returncode else ""
    return done.returncode == 0, f"##[group]Run {command}\n##[endgroup]\n{os.fsdecode(done.stdout)}{ending}"
