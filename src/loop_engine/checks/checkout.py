"""A throwaway work tree, and reading back what an agent made of it.

The checkout has a .git for the agent's sake. The engine never uses it: it works from its own repo and index.
"""

import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from loop_engine.errors import LoopError
from loop_engine.git import TAGS, Entry, Git, null_separated
from loop_engine.model.config import Globs
from loop_engine.model.paths import inside
from loop_engine.sandbox import Room

MAX_PATCH_BYTES = 20 * 2**20
# An agent that runs the tests makes these in places where the baseline did not.
_LITTER = frozenset({"__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".venv", "node_modules"})


class PatchTooLargeError(LoopError):
    def __init__(self) -> None:
        super().__init__(f"The change is larger than {MAX_PATCH_BYTES // 2**20} MB.")


class Checkout:
    def __init__(self, git: Git, commit: str, folder: Path, hide: Globs = ()) -> None:
        self.room = Room(folder)
        self._source = git
        self._index = folder / "index"
        self._produced: tuple[str, ...] = ()
        self._rewritten: dict[str, Entry | None] = {}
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
        self._git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        own = Git(self.room.checkout)
        own.run("init", "--quiet", "--template=", "--initial-branch=work")
        own.fetch(str(git.path), commit, *refspecs)
        own.run("update-ref", "HEAD", commit)
        shutil.copyfile(self._index, self.room.checkout / ".git/index")

    def set_products_aside(self) -> None:
        """Whatever set-up and verify have made so far stays out of every patch."""
        made = self._git.names("ls-files", "-z", "--others", "--directory", "--no-empty-directory")
        self._produced = tuple(made)
        with suppress(PatchTooLargeError):
            self._rewritten = self.changes()
        self._git.run("checkout-index", "--all", "--force", "--index")

    def changes(self) -> dict[str, Entry | None]:
        paths = [*self._git.names("ls-files", "-z", "--modified"), *self._new_files()]
        if sum(_size(self.room.checkout / path) for path in paths) > MAX_PATCH_BYTES:
            raise PatchTooLargeError
        if not paths:
            return {}
        scratch = self._git.with_env(GIT_INDEX_FILE=str(shutil.copy2(self._index, self._index.with_suffix(".next"))))
        # Not `git add`, which runs git inside nested repos and so obeys a config that the agent wrote.
        if gone := [path for path in paths if not self._is_there(path)]:
            scratch.stage(dict.fromkeys(gone))
        present = null_separated(path for path in paths if self._is_there(path))
        scratch.run("update-index", "-z", "--add", "--replace", "--stdin", stdin=present)
        changes = self._source.changed(self._commit, scratch.text("write-tree"))
        return {path: entry for path, entry in changes.items() if (path, entry) not in self._rewritten.items()}

    def _is_there(self, path: str) -> bool:
        """As a file or a link, and not by way of a folder that has become a link."""
        file = self.room.checkout.resolve() / path
        return file.parent.resolve() == file.parent and (file.is_symlink() or file.is_file())

    def _new_files(self) -> list[str]:
        folders = tuple(path for path in self._produced if path.endswith("/"))
        paths = [
            path
            for path in self._git.names("ls-files", "-z", "--others", "--exclude-standard")
            if not (path in self._produced or path.startswith(folders) or _LITTER & set(PurePosixPath(path).parts))
        ]
        # git lists a nested repo as one entry. Its files are wanted, its .git is not.
        nested = [self.room.checkout / path / ".git" for path in paths if path.endswith("/")]
        for number, git_dir in enumerate(nested):
            git_dir.rename(self.room.folder / f"nested-{number}-{git_dir.lstat().st_ino}")
        return self._new_files() if nested else paths


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
