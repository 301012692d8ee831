"""Commits the conversion to the new folder, in one step. Run again, it brings over only what has run since."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from loop_engine.errors import CannotStartError
from loop_engine.forge.github.host import Host
from loop_engine.git import FILE_MODE, Entry, Git
from loop_engine.setup.hosted import owner_token
from loop_engine.setup.moving.convert import CHECKLIST, convert
from loop_engine.setup.moving.old import ASIDE, Old
from loop_engine.setup.moving.since import catch_up
from loop_engine.setup.scaffold import as_drafted, start_repo
from loop_engine.store.document import parse
from loop_engine.store.draft import Draft
from loop_engine.store.files import KILLSWITCH, SCHEDULE, STATE, CommitFiles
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
        refuse_to_publish(old.repos)
    resumes = _resumes(new, old)
    files = {} if resumes else convert(old, now)

    def change(draft: Draft) -> str:
        draft.entries |= _blobs(draft.files.git, old.carried)
        for path, content in (_leave_what_is_newer(draft, old) if resumes else files).items():
            draft.put(path, content)
        load(drafted := as_drafted(draft))
        return (drafted.read(CHECKLIST) or b"").decode(errors="replace")

    start_repo(new)
    # Once it is pushed, the remote is the truth: a commit made only here would never reach it.
    is_pushed = resumes and _is_pushed(Git(new))
    token = owner_token(os.environ) if is_pushed else ""
    login = Host.of(os.environ).git_env(token, os.environ) if token else None
    return Store(new, login, offline=not is_pushed).write(MESSAGE, change)


def _is_pushed(git: Git) -> bool:
    """A remote without the conversion is not this repo's. It may be the old one, named by mistake."""
    heads = git.text("for-each-ref", "--format=%(objectname)", "refs/remotes").split()
    return any(git.read(head, f"{ASIDE}/{SCHEDULE}") for head in heads)


def _leave_what_is_newer(draft: Draft, old: Old) -> dict[str, bytes]:
    """Takes out of the draft what the owner or the engine has changed here. Returns the files that are merged."""
    git, head = draft.files.git, draft.files.commit or "HEAD"
    others = ("log", "-z", "--format=", "--name-only", "--no-renames", "--invert-grep", f"--grep=^{MESSAGE}$")
    changed_here = set(git.names(*others, head))
    both = {path: draft.entries.pop(path) for path in draft.entries.keys() & {*changed_here, KILLSWITCH}}
    # A version that this repo's history holds is one that the old repo has not changed since.
    unseen = [
        path
        for path, entry in both.items()
        if entry
        and path not in (STATE, KILLSWITCH)
        and not git.text("log", "-1", "--format=%H", f"--find-object={entry.oid}", head, "--", path)
    ]
    return catch_up(old, draft.files, changed_here, unseen)


def refuse_to_publish(repos: Iterable[Mapping[str, Any]]) -> None:
    hidden = (each for each in repos if each.get("visibility") != "public" and not each.get("public_records"))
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
    # Disabling or deleting old jobs is one way to turn them off, so only a job that is new tells another repo.
    if {job["name"] for job in old.jobs} - {job["name"] for job in parse(SCHEDULE, converted).value["loops"]}:
        raise CannotStartError(f"{new} was converted from other jobs than {old.root} has now. Name a new folder.")
    return True


def _blobs(git: Git, files: Mapping[str, Path]) -> dict[str, Entry]:
    paths, oids = list(map(str, files.values())), []
    for start in range(0, len(paths), _FILES_A_CALL):
        oids += git.text("hash-object", "-w", "--no-filters", "--", *paths[start : start + _FILES_A_CALL]).split()
    return {path: Entry(FILE_MODE, oid) for path, oid in zip(files, oids, strict=True)}
