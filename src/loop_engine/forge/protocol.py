"""What the engine asks of a forge. Every write is safe to repeat."""

from datetime import datetime
from pathlib import Path
from typing import Protocol

from loop_engine.errors import LoopError
from loop_engine.git import Git
from loop_engine.model.config import Repo
from loop_engine.model.hosting import (
    Check,
    Checks,
    Demands,
    Issue,
    Pull,
    PullCommit,
    RepoFacts,
    Squash,
    Standing,
    WorkflowRun,
)
from loop_engine.model.state import Change

NO_COMMITS = "It has no commits yet. Commit something to it, or take it out of registry.json."


class ForgeError(LoopError):
    """One repo cannot be read or written. Others may be fine."""

    def __init__(self, message: str, *, quoting: str = "") -> None:
        """`quoting` is what git or the forge said, which may name a private repo's files and branches."""
        super().__init__(f"{message} {quoting}".strip())
        self.own_words = message


class MergeRefusedError(ForgeError):
    """Nothing was merged, and a later try may work."""


class Reader(Protocol):
    def facts(self, repo: Repo) -> RepoFacts: ...

    def standing(self, repo: Repo) -> Standing:
        """Of a repo that need not be in the registry."""

    def read(self, repo: Repo, commit: str, path: str) -> bytes | None: ...

    def mirror(self, repo: Repo) -> Git:
        """A bare repo of our own that has the target's branches as they are now. New commits are made in it."""

    def origin(self, repo: Repo) -> str | None:
        """Where work clones the target from. None if that would take a credential."""

    def pull(self, repo: Repo, change: Change) -> Pull: ...

    def pulls(self, repo: Repo) -> list[Pull]:
        """Everyone's open PRs, where the forge has such a thing."""

    def issues(self, repo: Repo, label: str) -> list[Issue]:
        """The open ones with that label."""

    def commits(self, repo: Repo, pull: Pull) -> list[PullCommit]: ...

    def demands(self, repo: Repo, pull: Pull) -> Demands: ...

    def checks(self, repo: Repo, branch: str | None, head: str, base: str) -> Checks | None:
        """None if they cannot be read. `branch` is None for a commit of the default branch."""

    def failure_log(self, repo: Repo, check: Check) -> str: ...

    def workflow_runs(self, repo: Repo, workflow: str, count: int) -> list[WorkflowRun]:
        """The newest first. `workflow` is its file's name."""

    def download_asset(self, repo: Repo, tag: str, name: str, into: Path) -> datetime | None:
        """Writes a release's asset to the file `into`, and returns when it was uploaded. None if there is none."""

    def ci_minutes(self, repo: Repo, start: datetime, end: datetime) -> int:
        """Of the runs that our commits set off."""

    def token_expiry(self) -> datetime | None: ...

    def shown_patch(self, repo: Repo, url: str) -> tuple[str, bytes]:
        """The title and the patch that `show_patch` put there."""


class Home(Protocol):
    """The control repo's own place on GitHub, as a source may read it."""

    def workflow_states(self) -> dict[str, str]:
        """By file name, in GitHub's words."""

    def minutes_between(self, start: datetime, end: datetime) -> int: ...


class Forge(Reader, Protocol):
    def refresh(self, repo: Repo) -> None:
        """Forget what was read about the repo."""

    def push(self, repo: Repo, branch: str, commit: str) -> None: ...

    def open(self, repo: Repo, change: Change, title: str, body: str) -> Pull: ...

    def merge(self, repo: Repo, change: Change, base: str, squash: Squash) -> None: ...

    def enqueue(self, repo: Repo, change: Change) -> None: ...

    def close(self, repo: Repo, change: Change) -> None: ...

    def delete_branch(self, repo: Repo, change: Change) -> None: ...

    def label(self, repo: Repo, change: Change, name: str, present: bool) -> None: ...

    def comment(self, repo: Repo, change: Change, topic: str, text: str) -> None: ...

    def request_review(self, repo: Repo, change: Change, reviewers: tuple[str, ...]) -> None: ...

    def rerun(self, repo: Repo, change: Change, failed: tuple[Check, ...]) -> None: ...

    def dispatch(self, repo: Repo, change: Change, workflow: str) -> None: ...

    def show_patch(self, repo: Repo, title: str, patch: bytes) -> str:
        """Returns where the owner finds it."""

    def create(self, repo: Repo, branch: str) -> None: ...
