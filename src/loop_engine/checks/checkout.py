"""A throwaway work tree, and reading back what an agent made of it.

The checkout has a .git for the agent's sake. The engine never uses it: it works from its own repo and index.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from loop_engine.errors import LoopError
from loop_engine.git import TAGS, Entry, Git, null_separated
from loop_engine.model.config import Globs
from loop_engine.model.diff import SUBMODULE_MODE
from loop_engine.model.paths import inside
from loop_engine.model.reason import Reason
from loop_engine.sandbox import Room

MAX_PATCH_BYTES = 20 * 2**20
MOST_CHANGED_FILES = 10_000
# An agent that runs the tests makes these in places where the baseline did not.
_LITTER = frozenset({"__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".venv", "node_modules"})


class PatchTooLargeError(LoopError):
    def __init__(self) -> None:
        super().__init__(f"The change is larger than {MAX_PATCH_BYTES // 2**20} MB or {MOST_CHANGED_FILES:,} files.")


@dataclass(frozen=True)
class _Submodule:
    files: frozenset[tuple[str, bytes]] = frozenset()  # with their digests
    has_moved: bool = False  # to another commit


class Checkout:
    def __init__(self, git: Git, commit: str, folder: Path, hide: Globs = ()) -> None:
        self.room = Room(folder)
        self._source = git
        self._index = folder / "index"
        self._produced: frozenset[str] = frozenset()
        self._rewritten: dict[str, Entry | None] = {}
        self._submodules_before: dict[str, _Submodule] = {}
        refspecs = [TAGS]  # builds read their version from tags
        if hide:
            # History may hold a hidden file under any name, so there is none.
            visible = git.tree_with(commit, dict.fromkeys(inside(git.entries(commit), hide)))
            commit, refspecs = git.commit(visible, [], "The base, without its history"), []
        self._commit = commit
        self.room.checkout.mkdir(parents=True)
        self._git = Git(
            self.room.checkout,
            {"GIT_DIR": str(git.path), "GIT_WORK_TREE": str(self.room.checkout), "GIT_INDEX_FILE": str(self._index)},
        )
        own = Git(self.room.checkout)
        own.run("init", "--quiet", "--template=", "--initial-branch=work")
        with ThreadPoolExecutor() as beside:  # the files and the history take about as long as each other
            history = beside.submit(own.fetch, str(git.path), commit, *refspecs)
            self._git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
            history.result()
        own.run("update-ref", "HEAD", commit)
        shutil.copyfile(self._index, self.room.checkout / ".git/index")
        # Or the agent's own `git checkout` would write files in a form that the engine takes for an edit.
        (self.room.checkout / ".git/info").mkdir()
        (self.room.checkout / ".git/info/attributes").write_text("* -ident -working-tree-encoding\n")

    def set_products_aside(self) -> None:
        """Whatever set-up and verify have made so far stays out of every patch."""
        made = self._git.names("ls-files", "-z", "--others", "--directory", "--no-empty-directory")
        self._produced = frozenset(made)
        self._submodules_before = self._submodules()
        with suppress(PatchTooLargeError):
            self._rewritten = self.changes()
            if not self._rewritten:
                return
        self._git.run("checkout-index", "--all", "--force", "--index")

    def changes(self) -> dict[str, Entry | None]:
        modified = (path for path in self._git.names("ls-files", "-z", "--modified") if not self._is_submodule(path))
        paths = [*modified, *self._new_files()]
        if len(paths) > MOST_CHANGED_FILES or sum(_size(self.room.checkout / path) for path in paths) > MAX_PATCH_BYTES:
            raise PatchTooLargeError
        if not paths:
            return {}
        index = str(shutil.copy2(self._index, self._index.with_suffix(".next")))
        scratch = self._git.with_env(GIT_INDEX_FILE=index)
        # Not `git add`, which runs git inside nested repos and so obeys a config that the agent wrote.
        if gone := [path for path in paths if not self._is_there(path)]:
            scratch.stage(dict.fromkeys(gone))
        present = null_separated(path for path in paths if self._is_there(path))
        scratch.run("update-index", "-z", "--add", "--replace", "--stdin", stdin=present)
        # With the work tree in sight, git would read every file again.
        changes = self._source.changed(self._commit, self._source.with_env(GIT_INDEX_FILE=index).text("write-tree"))
        return {path: entry for path, entry in changes.items() if (path, entry) not in self._rewritten.items()}

    def submodule_edits(self) -> Iterator[Reason]:
        """They are in no patch, so the rest would land without them."""
        for path, now in self._submodules().items():
            before = self._submodules_before.get(path, _Submodule())
            was_only_fetched = not (before.files or now.has_moved) and (self.room.checkout / path / ".git").exists()
            if now != before and not was_only_fetched:
                yield Reason("submodule-edit", f"{path} is a submodule, which no task can edit or move.", path)

    @cached_property
    def _gitlinks(self) -> list[str]:
        rows = (row.partition("\t") for row in self._source.names("ls-tree", "-rdz", self._commit))
        return [path for facts, _, path in rows if facts.startswith(SUBMODULE_MODE)]

    def _is_submodule(self, path: str) -> bool:
        folder = self.room.checkout.resolve() / path
        return folder.is_dir() and folder.resolve() == folder and path in self._gitlinks

    def _submodules(self) -> dict[str, _Submodule]:
        found = {}
        for path in filter(self._is_submodule, self._gitlinks):
            folder, no_index = self.room.checkout / path, str(self._index.with_suffix(".none"))
            within = replace(self._git, path=folder).with_env(GIT_WORK_TREE=str(folder), GIT_INDEX_FILE=no_index)
            listed = within.names("ls-files", "-z", "--others", "--exclude-standard")
            names = [f"{path}/{name}" for name in listed if not (name.endswith("/") or _is_litter(name))]
            kept = set(names) - self._built_in(path, names)
            files = frozenset((name, _digest(self.room.checkout / name)) for name in kept)
            found[path] = _Submodule(files, has_moved=bool(self._git.run("ls-files", "--modified", "--", path)))
        return found

    def _built_in(self, submodule: str, names: list[str]) -> set[str]:
        """A build may write there, and what it makes is usually ignored from above. So may its sources be."""
        asking = self._git.with_env(GIT_LITERAL_PATHSPECS="0")  # check-ignore refuses that setting
        said = asking.call("check-ignore", "-z", "--no-index", "--stdin", stdin=null_separated([submodule, *names]))
        if submodule in (ignored := _names_in(said.stdout)):
            return set()
        if not (ignored and (git_dir := self._git.optional("rev-parse", "--resolve-git-dir", f"{submodule}/.git"))):
            return ignored
        # Only its index is read, since its config could name a program to run.
        index = self._source.with_env(GIT_INDEX_FILE=str(self.room.checkout / git_dir / "index"))
        return ignored - {f"{submodule}/{name}" for name in _names_in(index.call("ls-files", "-z").stdout)}

    def _is_there(self, path: str) -> bool:
        """As a file or a link, and not by way of a folder that has become a link."""
        file = self.room.checkout.resolve() / path
        return file.parent.resolve() == file.parent and (file.is_symlink() or file.is_file())

    def _new_files(self) -> list[str]:
        folders = tuple(path for path in self._produced if path.endswith("/"))
        paths = [
            path
            for path in self._git.names("ls-files", "-z", "--others", "--exclude-standard")
            if not (path in self._produced or path.startswith(folders) or _is_litter(path))
        ]
        # git lists a nested repo as one entry. Its files are wanted, its .git is not.
        nested = [self.room.checkout / path / ".git" for path in paths if path.endswith("/")]
        for number, git_dir in enumerate(nested):
            git_dir.rename(self.room.folder / f"nested-{number}-{git_dir.lstat().st_ino}")
        return self._new_files() if nested else paths


def _names_in(output: bytes) -> set[str]:
    return {os.fsdecode(name) for name in output.split(b"\0") if name}


def _is_litter(path: str) -> bool:
    return not _LITTER.isdisjoint(PurePosixPath(path).parts)


def _digest(path: Path) -> bytes:
    if path.is_symlink():
        return os.fsencode(path.readlink())
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest()
    return b""


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
