"""A target on disk: its branches, which of them is the default, and how a commit gets in."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from loop_engine.forge.local_notes import NotesFile
from loop_engine.forge.protocol import NO_COMMITS, ForgeError
from loop_engine.git import USUAL_DEFAULT_BRANCHES, Git, complaint
from loop_engine.git.worktree import fast_forward
from loop_engine.model.config import Repo
from loop_engine.model.hosting import RepoFacts
from loop_engine.model.printable import printable
from loop_engine.model.task import fingerprint

_LONGEST_NOTES_NAME = 240  # a file's name has at most 255 bytes


@dataclass(frozen=True)
class Refs:
    """A repo's branches and tags at one moment."""

    branches: dict[str, str]
    tags: dict[str, str]
    current: str  # the branch that HEAD names
    upstream: str  # origin's default branch

    @classmethod
    def of(cls, git: Git) -> "Refs":
        patterns = ("refs/heads", "refs/tags", "refs/remotes/origin/HEAD")
        listed = git.run("for-each-ref", "--format=%(refname):%(objectname):%(HEAD):%(symref)", *patterns)
        found: dict[str, dict[str, str]] = {"heads": {}, "tags": {}, "remotes": {}}
        current = upstream = ""
        for line in listed.splitlines():
            ref, oid, mark, target = os.fsdecode(line).split(":")
            _, kind, name = ref.split("/", 2)
            found[kind][name] = oid
            if mark == "*":
                current = name
            if kind == "remotes":
                upstream = target.removeprefix("refs/remotes/origin/")
        return cls(found["heads"], found["tags"], current, upstream)


@dataclass(frozen=True)
class LocalRepo:
    git: Git
    git_dir: Path

    @classmethod
    def open(cls, repo: Repo, folder: Path) -> "LocalRepo":
        git = Git(folder)
        found = git.call("rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
        if found.returncode != 0:
            fault = f"is no git repo ({complaint(found)})" if os.path.exists(folder) else "does not exist"
            raise ForgeError(f'{repo.path} {fault}. Correct its "path" in registry.json, or take it out.')
        hashes, _, git_dir = os.fsdecode(found.stdout).removesuffix("\n").partition("\n")
        if hashes != "sha1":
            raise ForgeError(f"{repo.path} uses {hashes}, and the engine only SHA-1. Take it out of registry.json.")
        if git.optional("config", "--get-regexp", r"^remote\..*\.promisor$"):
            raise ForgeError(f"{repo.path} is a partial clone. Clone it again without --filter.")
        return cls(git, Path(git_dir))

    @property
    def is_bare(self) -> bool:
        return self.git.path == self.git_dir

    @property
    def notes_folder(self) -> Path:
        return self.git_dir / "loop-engine"

    def notes(self, branch: str) -> NotesFile:
        name = quote(os.fsencode(branch), safe="")
        return NotesFile(self.notes_folder / f"{name if len(name) <= _LONGEST_NOTES_NAME else fingerprint(name)}.json")

    def facts(self, repo: Repo, refs: Refs) -> RepoFacts:
        if not refs.branches:
            raise ForgeError(NO_COMMITS)
        for branch in [repo.branch] if repo.branch else self._likely_defaults(refs):
            if head := refs.branches.get(branch):
                return RepoFacts(branch, head, public=repo.visibility == "public", committed=self.git.date_of(head))
        names = printable(", ".join(refs.branches))[:500]
        raise ForgeError(f'Set its "branch" in registry.json to the default one of: {names}.')

    def _likely_defaults(self, refs: Refs) -> list[str]:
        if self.is_bare and refs.current:
            return [refs.current]
        # In a work tree, HEAD is wherever the owner happens to be working.
        owners = [branch for branch in refs.branches if self.notes(branch).read() is None]
        return [refs.upstream, *USUAL_DEFAULT_BRANCHES, *(owners if len(owners) == 1 else [])]

    def take(self, mirror: Git, branch: str, commit: str) -> None:
        there = self.git.commit_at(f"refs/heads/{branch}")
        if there and self.git.is_ancestor(commit, there):
            return
        if work_tree := self.work_tree_on(branch):
            # Moving the ref alone would let the owner's next commit undo this one.
            self.git.run("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", str(mirror.path), commit)
            done = fast_forward(Git(work_tree), commit)
        else:
            # A bare repo's hooks are its owner's branch protection. A work tree's may be files of the repo itself.
            receiver = "git receive-pack" if self.is_bare else "git -c core.hooksPath=/dev/null receive-pack"
            refspec = f"{commit}:refs/heads/{branch}"
            done = mirror.call("push", "-q", f"--receive-pack={receiver}", str(self.git.path), refspec)
        if done.returncode != 0:
            raise ForgeError("The repo did not take the commit.", quoting=complaint(done))

    def work_tree_on(self, branch: str) -> Path | None:
        folder = ""
        for line in self.git.names("worktree", "list", "--porcelain", "-z"):
            if line.startswith("worktree "):
                folder = line.removeprefix("worktree ")
            elif line == f"branch refs/heads/{branch}":
                return Path(folder)
        return None
