"""Git repos on disk. A PR is a branch, deleting the branch closes it, and CI is the repo's verify commands."""

import hashlib
import os
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from loop_engine.checks.bench import Bench
from loop_engine.checks.diff import TreeFiles
from loop_engine.checks.recipe import recipe_for
from loop_engine.forge.local_notes import NotesFile
from loop_engine.forge.local_repo import LocalRepo, Refs
from loop_engine.forge.mirrors import mirror_of
from loop_engine.forge.protocol import ForgeError, MergeRefusedError
from loop_engine.git import BRANCHES, TAGS, Git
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
from loop_engine.model.result import first_failure
from loop_engine.model.state import Change
from loop_engine.model.task import fingerprint
from loop_engine.sandbox import Sandbox
from loop_engine.sandbox.scratch import scratch_folder

CI_SECONDS = 3600
CHECK_NAME = "verify"
_TIP, _EARLIER = ":default", ":earlier"  # where checks of the default branch are kept; no branch can be named so


class LocalForge:
    def __init__(self, root: Path, scratch: Path, sandbox: Sandbox | None) -> None:
        """`root` is what the registry's paths are relative to. With no `sandbox`, CI never runs."""
        self._root, self._scratch, self._sandbox = root, scratch, sandbox
        self._opened: dict[str, LocalRepo] = {}
        self._mirrored: dict[str, Refs] = {}

    def origin(self, repo: Repo) -> str:
        return os.path.realpath(repo.folder_from(self._root))

    def _target(self, repo: Repo) -> LocalRepo:
        if not (repo.key in self._opened and self._opened[repo.key].git_dir.exists()):
            self._opened[repo.key] = LocalRepo.open(repo, Path(self.origin(repo)))
        return self._opened[repo.key]

    def _notes(self, repo: Repo, change: Change) -> NotesFile:
        return self._target(repo).notes(change.branch)

    def refresh(self, repo: Repo) -> None:
        """Nothing is remembered that could go stale."""

    def facts(self, repo: Repo) -> RepoFacts:
        target = self._target(repo)
        return target.facts(repo, Refs.of(target.git))

    def standing(self, repo: Repo) -> Standing:
        path = Path(self.origin(repo))
        if not path.exists() or not any(path.iterdir()):
            return "absent"
        return "filled" if self._target(repo).git.text("for-each-ref", "refs/heads") else "empty"

    def read(self, repo: Repo, commit: str, path: str) -> bytes | None:
        return self._target(repo).git.read(commit, path)

    def mirror(self, repo: Repo) -> Git:
        return self._look(repo)[0]

    def _look(self, repo: Repo) -> tuple[Git, Refs]:
        """The mirror, fetched if anything has moved, and the target's refs as the mirror has them."""
        target, git = self._target(repo).git, mirror_of(repo, self._scratch)
        refs, mirrored = Refs.of(target), self._mirrored.pop(repo.key, None)
        if mirrored is None or (mirrored.branches, mirrored.tags) != (refs.branches, refs.tags):
            git.fetch(str(target.path), BRANCHES, TAGS)
            mirrored = Refs.of(git)
        self._mirrored[repo.key] = mirrored
        return git, replace(refs, branches=mirrored.branches)

    def pull(self, repo: Repo, change: Change) -> Pull:
        notes = self._notes(repo, change).read()
        git, refs = self._look(repo)
        base = self._target(repo).facts(repo, refs).head
        head = git.commit_at(f"refs/heads/{change.branch}")
        url = f"{repo.path}#{change.branch}"
        if head is None:  # git keeps the commits of a deleted branch for a while
            git.call("fetch", "--quiet", "--no-tags", self.origin(repo), change.head)
        if self._has_landed(git, change, head or git.commit_at(change.head), base):
            return Pull("merged", head or change.head, url, merge_commit=_our_merge(git, change, base) or None)
        if head is None or (notes and notes.closed):
            return Pull("closed", head or change.head, url)
        title = notes.title if notes else git.subject(head)
        return Pull("open", head, url, title, labels=tuple(notes.labels if notes else ()), branch=change.branch)

    def _has_landed(self, git: Git, change: Change, head: str | None, base: str) -> bool:
        newer = f"{head}..{base}" if head else base
        return bool(
            _our_merge(git, change, newer)
            or git.is_ancestor(head or change.head, base)
            or (head and git.merge(base, head).tree == git.tree_of(base))  # squashed by the owner
        )

    def checks(self, repo: Repo, branch: str | None, head: str, base: str) -> Checks:
        git, refs = self._look(repo)
        is_tip = head == self._target(repo).facts(repo, refs).head
        file = self._target(repo).notes(branch or (_TIP if is_tip else _EARLIER))
        recipe = recipe_for(repo, TreeFiles(git, base))
        key = fingerprint(head, repr(recipe))
        if (notes := file.read()) and notes.checked_with == key:
            return Checks(tuple(notes.checks))
        if not recipe.verify:
            return Checks()
        if self._sandbox is None:
            return Checks((Check(CHECK_NAME, head, "pending"),))
        with scratch_folder("ci-", self._scratch) as folder:
            bench = Bench(git, self._sandbox, folder, time.monotonic() + CI_SECONDS, f"{repo.full_name}: CI")
            failure = first_failure(bench.check(recipe, base, head))
        with file.edit() as notes:
            notes.title = notes.title or git.subject(head)
            notes.checks, notes.checked_with = [Check(CHECK_NAME, head, "failed" if failure else "passed")], key
            notes.check_output = f"{failure.describe()}\n{failure.output}" if failure else ""
        return Checks(tuple(notes.checks))

    def failure_log(self, repo: Repo, check: Check) -> str:
        found = (NotesFile(path).read() for path in self._target(repo).notes_folder.glob("*.json"))
        return next((notes.check_output for notes in found if notes and check in notes.checks), "")

    def push(self, repo: Repo, branch: str, commit: str) -> None:
        self._target(repo).take(mirror_of(repo, self._scratch), branch, commit)

    def open(self, repo: Repo, change: Change, title: str, body: str) -> Pull:
        with self._notes(repo, change).edit() as notes:
            notes.title, notes.body = notes.title or title, notes.body or body
        return Pull("open", change.head, f"{repo.path}#{change.branch}", title)

    def merge(self, repo: Repo, change: Change, base: str, squash: Squash) -> None:
        git, refs = self._look(repo)
        facts = self._target(repo).facts(repo, refs)
        head = git.commit_at(f"refs/heads/{change.branch}")
        if self._has_landed(git, change, head, facts.head):
            return
        if head != change.head or facts.head != base or not git.is_ancestor(base, change.head):
            raise MergeRefusedError("The branch or its base moved just before the merge.")
        parents = [base, change.head] if squash.method == "merge" else [base]
        message = f"{squash.title}\n\n{_trailer(change)}\n{squash.trailers}"
        try:
            self.push(repo, facts.branch, git.commit(git.tree_of(head), parents, message))
        except ForgeError as error:
            raise MergeRefusedError(str(error)) from None

    def close(self, repo: Repo, change: Change) -> None:
        with self._notes(repo, change).edit() as notes:
            notes.closed = True

    def delete_branch(self, repo: Repo, change: Change) -> None:
        if not self._target(repo).work_tree_on(change.branch):
            self._target(repo).git.call("update-ref", "-d", f"refs/heads/{change.branch}", change.head)
        self._notes(repo, change).path.unlink(missing_ok=True)

    def label(self, repo: Repo, change: Change, name: str, present: bool) -> None:
        with self._notes(repo, change).edit() as notes:
            notes.labels = [label for label in notes.labels if label != name] + [name] * present

    def comment(self, repo: Repo, change: Change, topic: str, text: str) -> None:
        with self._notes(repo, change).edit() as notes:
            notes.comments[topic] = text

    def rerun(self, repo: Repo, change: Change, failed: tuple[Check, ...]) -> None:
        with self._notes(repo, change).edit() as notes:
            notes.checked_with = ""

    def show_patch(self, repo: Repo, title: str, patch: bytes) -> str:
        path = self._target(repo).notes_folder / f"{hashlib.sha256(patch).hexdigest()}.patch"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(patch)
        path.with_suffix(".title").write_bytes(title.encode())
        return str(path)

    def shown_patch(self, repo: Repo, url: str) -> tuple[str, bytes]:
        try:
            return Path(url).with_suffix(".title").read_bytes().decode(), Path(url).read_bytes()
        except OSError as error:
            raise ForgeError(f"The patch cannot be read: {error}.") from None

    # A repo on disk has no one else's PRs, and no rules, reviews, queue or workflows.

    def pulls(self, repo: Repo) -> list[Pull]:
        return []

    def issues(self, repo: Repo, label: str) -> list[Issue]:
        return []

    def workflow_runs(self, repo: Repo, workflow: str, count: int) -> list[WorkflowRun]:
        return []

    def download_asset(self, repo: Repo, tag: str, name: str, into: Path) -> datetime | None:
        raise ForgeError('A repo on disk has no releases. Give the job a "path" in place of a "release".')

    def ci_minutes(self, repo: Repo, start: datetime, end: datetime) -> int:
        return 0

    def token_expiry(self) -> datetime | None:
        return None

    def commits(self, repo: Repo, pull: Pull) -> list[PullCommit]:
        return []

    def demands(self, repo: Repo, pull: Pull) -> Demands:
        return Demands()

    def enqueue(self, repo: Repo, change: Change) -> None:
        raise ForgeError("A repo on disk has no merge queue.")

    def request_review(self, repo: Repo, change: Change, reviewers: tuple[str, ...]) -> None:
        raise ForgeError("A repo on disk has no reviewers.")

    def dispatch(self, repo: Repo, change: Change, workflow: str) -> None:
        raise ForgeError("A repo on disk runs no workflows.")

    def create(self, repo: Repo, branch: str) -> None:
        path = Path(self.origin(repo))
        path.mkdir(parents=True, exist_ok=True)
        if not any(path.iterdir()):
            Git(path).run("init", "--quiet", "--bare", f"--initial-branch={branch}")


def _trailer(change: Change) -> str:
    return f"Loop-Change: {change.branch}"


def _our_merge(git: Git, change: Change, commits: str) -> str:
    return git.text("log", "-1", "--format=%H", "--fixed-strings", f"--grep={_trailer(change)}", commits)
