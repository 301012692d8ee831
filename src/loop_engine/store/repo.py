"""The control repo as a database, and the one function that writes to it."""

import fcntl
import random
import re
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.git import USUAL_DEFAULT_BRANCHES, Git, GitError, complaint
from loop_engine.git.worktree import fast_forward, step_forward
from loop_engine.model.times import iso
from loop_engine.store import threeway
from loop_engine.store.document import parse, render
from loop_engine.store.draft import Draft
from loop_engine.store.files import STATE, CommitFiles, DiskFiles
from loop_engine.store.history import Head
from loop_engine.store.problem import InvalidFilesError

T = TypeVar("T")
GitEnv = Mapping[str, str]

MAX_TRIES = 30
MAX_TRIES_WITH_NO_RIVAL = 4
LOCK_WAIT_SECONDS = 300
LARGE_INDEX_BYTES = 200_000  # about 2,000 files
_BRANCH_SETTING = "loops.branch"
_DEFAULT_BRANCH = re.compile(r"ref: refs/heads/(\S+)\tHEAD")
_REFUSAL = re.compile(
    r"GH0\d\d|hook declined|protected branch|denied|refusing to allow|error: 40[13]|checked out branch", re.IGNORECASE
)


class StoreError(LoopError):
    pass


class Store:
    def __init__(
        self, folder: Path, git_env: GitEnv | Callable[[], GitEnv] | None = None, *, offline: bool = False
    ) -> None:
        """`git_env` holds the credential for the remote. A function gives one that may need renewing."""
        self.folder = folder.resolve()
        self.git, self._git_env = Git(self.folder), git_env or {}
        git_dir = self.git.optional("rev-parse", "--absolute-git-dir") if (self.folder / ".git").exists() else None
        if git_dir is None:
            raise CannotStartError(
                f"{self.folder} is not the top of a git repo, and the engine keeps its state in git. Name the control "
                "folder with `loops -C DIR`, or run `git init` and `loops commit-state -m 'Start'` in it."
            )
        self.git.require_version()
        self._tidied = False
        self.patience: float | None = None  # seconds for the remote to answer, at one try; for someone who waits
        self.git_dir = Path(git_dir)
        self.checked_out = self.git.optional("symbolic-ref", "--quiet", "--short", "HEAD")
        remotes = [] if offline else self.git.text("remote").split()
        self.remote = "origin" if "origin" in remotes else next(iter(remotes), None)

    @cached_property
    def branch(self) -> str:
        """The default branch. The state must not follow the owner to whichever one they check out."""
        prefix = f"refs/remotes/{self.remote}/"
        if known := self.git.optional("symbolic-ref", "--quiet", f"{prefix}HEAD"):
            return known.removeprefix(prefix)
        listed = self.remote and self.online.optional("ls-remote", "--symref", self.remote, "HEAD", "refs/heads/*")
        if listed and (default := _DEFAULT_BRANCH.match(listed)):
            return default[1]
        branches = re.findall(r"refs/heads/(\S+)", listed or self.git.text("for-each-ref", "refs/heads"))
        usual = [name for name in USUAL_DEFAULT_BRANCHES if name in branches]
        chosen = self.git.optional("config", _BRANCH_SETTING)
        if branch := chosen or next(iter(usual), None) or (branches[0] if len(branches) == 1 else None):
            return branch
        if self.checked_out and not branches:
            return self.checked_out
        raise CannotStartError(
            f"Say which branch holds the state: `git -C {self.folder} config {_BRANCH_SETTING} NAME`."
        )

    @property
    def online(self) -> Git:
        git = replace(self.git, seconds=self.patience)
        return git.with_env(**(self._git_env() if callable(self._git_env) else self._git_env))

    def _failure_of(self, *args: str) -> str | None:
        """Of a call to the remote. No answer in time is a failure like any other."""
        try:
            done = self.online.call(*args)
        except GitError as error:
            return str(error)
        return complaint(done) if done.returncode else None

    def head(self) -> CommitFiles:
        """The files as they are now on the remote, or in the last commit where there is no remote."""
        with self._locked():
            return Head(self.git, self._fetch() or self._local_head(), self._deepen)

    def _deepen(self, since: datetime) -> None:
        """Actions checks out one commit."""
        if self.remote and self.git.optional("rev-parse", "--is-shallow-repository") == "true":
            with self._locked():
                self._failure_of(
                    "fetch", "--quiet", "--no-tags", f"--shallow-since={iso(since)}", self.remote, self.branch
                )

    def write(self, message: str, change: Callable[[Draft], T]) -> T:
        """Apply `change` to the fresh head and publish it. After a lost race, do both again."""
        # Without an id, two writers making the same change in one second make one commit, and both "succeed".
        message = f"{message}\n\nWrite-Id: {uuid.uuid4()}"
        tried: dict[str, tuple[Draft, T]] = {}
        with self._locked():
            head, unrivalled = self._fetch(), 0
            for number in range(MAX_TRIES):
                draft = Draft(CommitFiles(self.git, head or self._local_head()))
                answer = change(draft)
                commit = self._commit(draft, message, must_publish=head is None)
                if commit is None:
                    self._catch_up(head, draft)
                    return answer
                if (failure := self._publish(commit, draft)) is None:
                    self._tidy()
                    return answer
                if "rejected]" not in failure:
                    tried[commit] = draft, answer
                if not _REFUSAL.search(failure):
                    time.sleep(random.uniform(0, min(4, 0.25 * 2**number)))
                lost_to, head = head, self._fetch()
                # A push can land although git reports a failure.
                if head and (landed := next((each for each in tried if self.git.is_ancestor(each, head)), None)):
                    self._catch_up(head, tried[landed][0])
                    return tried[landed][1]
                unrivalled += head == lost_to
                if unrivalled >= (1 if _REFUSAL.search(failure) else MAX_TRIES_WITH_NO_RIVAL):
                    break
        raise StoreError(f"The control repo did not take the write, so nothing changed. git said: {failure}")

    def _commit(self, draft: Draft, message: str, must_publish: bool) -> str | None:
        parent, tree = draft.files.commit, draft.tree()
        if tree is None or (tree == self.git.tree_of(parent) and not draft.also_parent):
            return parent if must_publish else None
        return self.git.commit(tree, list(filter(None, (parent, draft.also_parent))), message)

    def _tidy(self) -> None:
        """git would check whether to pack the repo after each fetch and merge. Once a process is enough."""
        if not self._tidied and self.git.optional("config", "--bool", "--local", "maintenance.auto") != "false":
            self.git.call("maintenance", "run", "--auto", "--quiet")
        self._tidied = True

    def _local_head(self) -> str | None:
        return self.git.commit_at(f"refs/heads/{self.branch}")

    def _fetch(self) -> str | None:
        """None when the branch does not exist yet."""
        if self.remote is None:
            return self._local_head()
        tracking = f"refs/remotes/{self.remote}/{self.branch}"
        for pause in (0,) if self.patience else (0.5, 2, 0):
            failure = self._failure_of(
                "fetch", "--quiet", "--no-tags", self.remote, f"+refs/heads/{self.branch}:{tracking}"
            )
            if failure is None:
                return self.git.commit_at(tracking)
            if "couldn't find remote ref" in failure:
                self._require_not_renamed(self.remote)
                return None
            time.sleep(pause)
        raise StoreError(f"Cannot read the control repo's remote. Check its address and your access: {failure}")

    def _require_not_renamed(self, remote: str) -> None:
        """A write would make the old branch again, and split the state in two."""
        listed = self.online.optional("ls-remote", "--symref", remote, "HEAD") or ""
        if (default := _DEFAULT_BRANCH.match(listed)) and default[1] != self.branch:
            raise CannotStartError(
                f"The control repo's default branch is now {default[1]}, and {self.branch} is gone. In {self.folder}, "
                f"rename yours (`git branch -m`), and run `git fetch {remote}` and `git remote set-head {remote} -a`."
            )

    def _publish(self, commit: str, draft: Draft) -> str | None:
        """What went wrong, if anything."""
        if self.remote is None and self.checked_out == self.branch:
            return self._catch_up(commit, draft)
        if failure := self._failure_of("push", "--quiet", self.remote or ".", f"{commit}:refs/heads/{self.branch}"):
            return failure
        self._catch_up(commit, draft)  # a courtesy: the remote is the truth
        return None

    def _catch_up(self, commit: str | None, draft: Draft) -> str | None:
        """Bring the folder to `commit`, keeping edits that are not committed. Returns what stood in the way."""
        if commit is None or self.checked_out != self.branch:
            return None
        if not draft.from_disk and self.git.commit_at("HEAD") == commit:
            return None
        edited_state = self._edited_state(commit) if STATE not in draft.from_disk else None
        kept = draft.from_disk | ({STATE} if edited_state else set())
        entries = self.git.entries(commit, *kept) if kept else {}
        if kept:
            # git leaves a file alone when the index already has what the merge brings.
            self.git.stage({path: entries.get(path) for path in kept})
        elif self._has_many_files() and step_forward(self.git, commit):
            return None
        done = fast_forward(self.git, commit)
        if done.returncode != 0:
            if kept:
                self.git.call("reset", "--quiet", "--", *kept)
            return complaint(done)
        if edited_state:
            (self.folder / STATE).write_bytes(edited_state)
        if merged := draft.from_disk & entries.keys():
            self.git.run("checkout-index", "--force", "--index", "--", *merged)
        return None

    def _has_many_files(self) -> bool:
        index = self.git_dir / "index"
        return index.exists() and index.stat().st_size > LARGE_INDEX_BYTES

    def _edited_state(self, commit: str) -> bytes | None:
        """With no remote the branch has to move, so a hand edit of the state is carried over to its new content."""
        if self.remote:
            return None
        sides = [self.git.read("HEAD", STATE), DiskFiles(self.folder).read(STATE), self.git.read(commit, STATE)]
        if sides[1] in (sides[0], None) or sides[2] == sides[0]:
            return None
        # git may have changed its line endings on checking it out.
        if self.git.text("hash-object", STATE) == self.git.optional("rev-parse", f"HEAD:{STATE}"):
            return None
        with suppress(InvalidFilesError):
            return render(threeway.merge(*(parse(STATE, side or b"{}").value for side in sides))[0])
        return None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Processes that share this folder take turns."""
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        with (self.git_dir / "loop-engine.lock").open("a") as lock:
            while not try_lock(lock.fileno()):
                if time.monotonic() > deadline:
                    raise StoreError(f"Another `loops` process has held {lock.name} for minutes. End it and try again.")
                time.sleep(0.02)
            yield


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
