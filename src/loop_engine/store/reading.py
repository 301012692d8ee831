"""The freshest files that a view can get, and what the reader should know about where they came from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from loop_engine.errors import LoopError
from loop_engine.store.files import KILLSWITCH, SCHEMA_OF, CommitFiles, DiskFiles, Files
from loop_engine.store.repo import Store

PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Reading:
    files: Files
    origin: Literal["remote", "local"]
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Checkout(CommitFiles):
    """The folder, and the commit for what a sparse checkout leaves out."""

    def read(self, path: str) -> bytes | None:
        content = DiskFiles(self.git.path).read(path)
        return super().read(path) if content is None else content

    def names(self, folder: str) -> list[str]:
        on_disk = DiskFiles(self.git.path).names(folder)
        # Such a checkout has all of a month's records or none.
        return on_disk if on_disk and folder.count("/") > 1 else sorted({*on_disk, *super().names(folder)})

    def edited(self) -> list[str]:
        def words(content: bytes | None) -> list[bytes]:
            return (content or b"").split()  # git may have changed the line endings

        return [name for name in SCHEMA_OF if words(self.read(name)) != words(CommitFiles.read(self, name))]


def freshest(folder: Path, open_store: Callable[[Path], Store]) -> Reading:
    if not (folder / ".git").exists():
        return Reading(DiskFiles(folder), "local")
    store = None
    try:
        store = open_store(folder)
        if store.remote is None:
            return _local(store)
        store.patience = PATIENCE_SECONDS
        if (head := store.head()).commit is None:
            return _local(store)
    except (LoopError, OSError) as error:
        notice = f"This is the local copy, which may be out of date. {error}"
        if store is None or "branch" not in vars(store):
            return Reading(DiskFiles(folder), "local", (notice,))
        return _local(store, notice)
    stops_here = head.read(KILLSWITCH) is None and (folder / KILLSWITCH).exists()
    notice = f"A {KILLSWITCH} file stops runs from this folder, but the remote has none. `loops resume` removes it."
    return Reading(head, "remote", (notice,) * stops_here)


def _local(store: Store, *notices: str) -> Reading:
    git, own = store.git, store.git.commit_at(f"refs/heads/{store.branch}")
    fetched = git.commit_at(f"refs/remotes/{store.remote}/{store.branch}") if store.remote else None
    if fetched and not (own and git.is_ancestor(fetched, own)):
        return Reading(CommitFiles(git, fetched), "local", notices)
    if own and store.checked_out != store.branch:
        return Reading(CommitFiles(git, own), "local", notices)
    files = _Checkout(git, own)
    if edited := files.edited():
        notices += (f"Runs will not see your edits to {', '.join(edited)} until `loops commit-state -m MESSAGE`.",)
    return Reading(files, "local", notices)
