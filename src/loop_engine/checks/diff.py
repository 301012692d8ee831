"""Reads git trees into the plain mappings that pure code works on."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from loop_engine.errors import CannotStartError
from loop_engine.git import Git
from loop_engine.model.diff import SUBMODULE_MODE, Diff, FileChange


class TreeFiles(Mapping[str, bytes]):
    """A tree's files by path. Content is read when first asked for."""

    def __init__(self, git: Git, tree: str) -> None:
        self._git = git
        self.entries = git.entries(tree)
        self._content: dict[str, bytes] = {}

    def size(self, path: str) -> int:
        """Without reading the file."""
        return self._git.size(self.entries[path].oid)

    def __getitem__(self, path: str) -> bytes:
        if path not in self._content:
            entry = self.entries[path]
            self._content[path] = b"" if entry.mode == SUBMODULE_MODE else next(self._git.blobs([entry.oid]))
        return self._content[path]

    def __contains__(self, path: object) -> bool:
        return path in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def read_diff(git: Git, old: str, new: str) -> Diff:
    before, after = TreeFiles(git, old), TreeFiles(git, new)
    changes = []
    for path in sorted(before.entries.keys() | after.entries.keys()):
        was, now = before.entries.get(path), after.entries.get(path)
        if was != now:
            changes.append(FileChange(path, was.mode if was else None, now.mode if now else None))
    return Diff(tuple(changes), before, after)


def diff_of_branch(folder: Path, base: str, head: str) -> Diff:
    """What `head` changes since it left `base`, in the repo that `folder` is in."""
    git = Git(folder, {"GIT_CEILING_DIRECTORIES": ""})
    if git.optional("rev-parse", "--git-dir") is None:
        raise CannotStartError(f"{folder.resolve()} is in no git repo. Run this inside one, or name it with -C.")
    for name in (name for name in (base, head) if git.commit_at(name) is None):
        raise CannotStartError(f'This repo has no commit "{name}". In a shallow clone, fetch its history first.')
    return read_diff(git, git.optional("merge-base", base, head) or base, head)
