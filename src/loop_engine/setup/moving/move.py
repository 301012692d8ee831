"""Commits the conversion to the new folder, in one step. Run again, it brings over only what has run since."""

import os
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from loop_engine.errors import CannotStartError
from loop_engine.git import FILE_MODE, Entry, Git
from loop_engine.setup.moving.convert import CHECKLIST, convert
from loop_engine.setup.moving.old import ASIDE, Old
from loop_engine.store.document import parse
from loop_engine.store.draft import Draft
from loop_engine.store.files import SCHEDULE, CommitFiles
from loop_engine.store.loading import load
from loop_engine.store.repo import Store

MESSAGE = "Move in from version 2"
_FILES_A_CALL = 500


def move_in(new: Path, source: Path, now: datetime, *, public: bool) -> str:
    """Returns the checklist."""
    new, source = new.resolve(), source.resolve()
    if new.is_relative_to(source):
        raise CannotStartError(f"{new} is in the old repo, which is left untouched. Name a new folder beside it.")
    old = Old.read(source)
    if public:
        _refuse_to_publish(old)
    resumes = _resumes(new, old)
    files = {} if resumes else convert(old, now)

    def change(draft: Draft) -> str:
        git, head = draft.files.git, draft.files.commit
        # Whatever the owner or the engine has changed here since is newer than the old repo's.
        others = ("log", "-z", "--format=", "--name-only", "--no-renames", "--invert-grep", f"--grep=^{MESSAGE}$")
        changed_here = set(git.names(*others, head)) if head else set()
        draft.entries |= _blobs(git, {path: file for path, file in old.carried.items() if path not in changed_here})
        for path, content in files.items():
            draft.put(path, content)
        load(drafted := CommitFiles(git, draft.tree() or head))
        return (drafted.read(CHECKLIST) or b"").decode(errors="replace")

    new.mkdir(parents=True, exist_ok=True)
    if not (new / ".git").exists():
        Git(new).run("init", "--quiet", "--initial-branch=main")
    return Store(new, offline=True).write(MESSAGE, change)


def _refuse_to_publish(old: Old) -> None:
    hidden = (each for each in old.repos if each.get("visibility") != "public" and not each.get("public_records"))
    if names := [each["name"] for each in hidden]:
        raise CannotStartError(
            f"The old records and notes may quote repos that are not public: {', '.join(names)}. Leave out --public."
        )


def _resumes(new: Path, old: Old) -> bool:
    if not new.exists():
        return False
    if not os.path.isdir(new):
        raise CannotStartError(f"{new} is a file. Name a new folder.")
    git = Git(new)
    head = git.commit_at("HEAD") if (new / ".git").exists() else None
    if head is None and all(path.name == ".git" for path in new.iterdir()):
        return False
    if (converted := CommitFiles(git, head).read(f"{ASIDE}/{SCHEDULE}")) is None:
        raise CannotStartError(f"{new} is not empty. Name a new folder.")
    if parse(SCHEDULE, converted).value["loops"] != old.written(SCHEDULE)["loops"]:
        raise CannotStartError(f"{new} was converted from other jobs than {old.root} has now. Name a new folder.")
    return True


def _blobs(git: Git, files: Mapping[str, Path]) -> dict[str, Entry]:
    paths, oids = list(map(str, files.values())), []
    for start in range(0, len(paths), _FILES_A_CALL):
        oids += git.text("hash-object", "-w", "--no-filters", "--", *paths[start : start + _FILES_A_CALL]).split()
    return {path: Entry(FILE_MODE, oid) for path, oid in zip(files, oids, strict=True)}
