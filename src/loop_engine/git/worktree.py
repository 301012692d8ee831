"""Moves a person's checked-out branch and its work tree together, overwriting nothing of theirs."""

import subprocess
from pathlib import PurePosixPath

from loop_engine.git import Git

_MAX_STEP_FILES = 100


def fast_forward(git: Git, commit: str) -> subprocess.CompletedProcess[bytes]:
    careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--no-squash")
    return git.call("merge", "--quiet", *careful, commit)


def step_forward(git: Git, commit: str) -> bool:
    """`fast_forward` without its look at every file in the work tree. False leaves the job to that."""
    if not (head := git.commit_at("HEAD")) or git.commit_at("MERGE_HEAD") or not git.is_ancestor(head, commit):
        return False
    # diff-tree would load the index, and has no use for it.
    without_index = git.with_env(GIT_INDEX_FILE=str(git.path / ".git/no-index"))
    changed = without_index.changed(head, commit)
    # With a file where a folder should be, apply would fail halfway.
    folders = {git.path / folder for path in changed for folder in PurePosixPath(path).parents}
    if len(changed) > _MAX_STEP_FILES or any(each.is_file() or each.is_symlink() for each in folders):
        return False
    steps = (
        f"git diff-index --cached --quiet {head} --",  # nothing is staged
        "git apply --index --whitespace=nowarn",  # which refuses a file that is edited, or in the way
        f"git update-ref -m loops HEAD {commit} {head}",
    )
    # As one command, so that a kill of the engine cannot come between them.
    alias = f"alias.loops-step=!{' && '.join(steps)}"
    return git.call("-c", alias, "loops-step", stdin=without_index.patch(head, commit)).returncode == 0
