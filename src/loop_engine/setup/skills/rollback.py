"""Undoes installs. It goes by what is on disk, so it can follow an install or a rollback that was killed."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from loop_engine.setup.skills.pack import Content
from loop_engine.setup.skills.receipt import BACKUPS, Change, Install, read_receipt, write_receipt
from loop_engine.setup.skills.target import STORE, BlockedError, Target

EDITED = "edited since it was installed"


@dataclass(frozen=True)
class Kept:
    path: str
    reason: str
    backup: str | None = None


@dataclass
class Undone:
    installs: int = 0
    removed: list[str] = field(default_factory=list)
    restored: list[str] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    kept_folders: list[str] = field(default_factory=list)  # made by an install, and not empty


def roll_back(target: Target) -> Undone:
    earlier = read_receipt(target)
    left: list[Install] = []
    total = Undone(len(earlier))
    folders = {folder for each in earlier for folder in each.folders}
    found = {change.path: _state(target, change.path) for each in earlier for change in each.changes}
    if not earlier:  # an install may have been killed as it wrote its receipt
        _record(target, [], ())
    while earlier:
        newest = earlier.pop()
        total.kept += undo(target, earlier, newest, left)
    for path, was in sorted(found.items()):
        if (now := _state(target, path)) != was:
            (total.restored if now else total.removed).append(path)
    backed_up = {each.path for each in total.kept if each.backup}
    total.kept = [each for each in dict.fromkeys(total.kept) if each.backup or each.path not in backed_up]
    total.kept_folders = _innermost(target, folders, total.kept)
    return total


def undo(target: Target, earlier: list[Install], install: Install, left: list[Install]) -> list[Kept]:
    """What cannot be undone joins `left` and stays in the receipt, for another try."""
    reasons = {change: reason for change in install.changes if (reason := _revert(target, change))}
    for folder in sorted(install.folders, reverse=True):
        target.remove_if_empty(folder)
    if reasons:
        folders = tuple(filter(target.has, install.folders))
        left.insert(0, replace(install, state="undone", files={}, changes=tuple(reasons), folders=folders))
    _record(target, [*earlier, *left], install.changes)
    return [Kept(change.path, reason, change.backup) for change, reason in reasons.items()]


def _revert(target: Target, change: Change) -> str | None:
    """Why not, if it cannot."""
    try:
        target.clear_draft(change.path)
        if (found := target.digest(change.path)) == change.before:
            return None
        if found not in (change.after, None):
            return EDITED
        if change.backup is None:
            target.remove(change.path)
        elif (saved := target.read(change.backup)) and saved.digest == change.before:
            target.write(change.path, Content(saved.data, change.mode_before))
        else:
            return "its backup is missing or damaged"
    except BlockedError as error:
        return str(error)
    except OSError as error:
        return error.strerror or str(error)
    return None


def _record(target: Target, installs: list[Install], undone: tuple[Change, ...]) -> None:
    needed = {change.backup for each in installs for change in each.changes}
    for backup in filter(None, {change.backup for change in undone} - needed):
        with suppress(BlockedError):
            target.remove(backup)
    write_receipt(target, installs)
    target.remove_if_empty(BACKUPS)
    target.remove_if_empty(STORE)


def _state(target: Target, path: str) -> str | None:
    try:
        return target.digest(path)
    except BlockedError:
        return None


def _innermost(target: Target, folders: set[str], kept: list[Kept]) -> list[str]:
    """The folders that remain, less those that another entry accounts for."""
    remaining = set(filter(target.has, folders))
    listed = remaining | {each.path for each in kept}
    return sorted(folder for folder in remaining if not any(path.startswith(f"{folder}/") for path in listed))
