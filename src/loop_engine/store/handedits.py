"""`commit-state`: the write function, with a three-way merge of the owner's edits as its change."""

import os
from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import datetime

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.git import Git, null_separated
from loop_engine.model.times import iso
from loop_engine.store import threeway
from loop_engine.store.document import parse, render
from loop_engine.store.draft import Draft
from loop_engine.store.files import KILLSWITCH, SCHEMA_OF, CommitFiles
from loop_engine.store.loading import errors_in, inspect
from loop_engine.store.problem import InvalidFilesError, show, spell
from loop_engine.store.repo import Store

# A new file anywhere else might be a secret, so it is committed only once the owner has staged it.
CONTROL_PATHS = (
    *SCHEMA_OF,
    KILLSWITCH,
    *("prompts/", "runs/", "reports/", "experiments/", "findings/", "calendar/", "actions/", ".github/"),
)


class ConflictError(LoopError):
    pass


@dataclass(frozen=True)
class Committed:
    paths: list[str]
    left_out: list[str]


def commit_hand_edits(store: Store, message: str, now: datetime) -> Committed:
    git = store.git
    if any((store.git_dir / name).exists() for name in ("MERGE_HEAD", "rebase-merge", "rebase-apply")):
        raise CannotStartError("A merge or rebase is under way in the control folder. Finish or abort it first.")
    if (branch := git.optional("symbolic-ref", "--quiet", "--short", "HEAD")) != store.branch:
        raise CannotStartError(f"The state lives on {store.branch}, not {branch}. Run `git switch {store.branch}`.")
    untracked = git.names("ls-files", "-z", "--others", "--exclude-standard")
    new = [path for path in untracked if path.startswith(CONTROL_PATHS)]

    def change(draft: Draft) -> list[str]:
        last = git.commit_at("HEAD")
        local = _work_tree_commit(git, last, new)
        draft.from_disk = set(git.changed(git.tree_of(last), local))
        head = draft.files.commit
        tree = _merged_tree(git, local, head, now) if head else git.tree_of(local)
        _refuse_new_errors(draft.files, CommitFiles(git, tree))
        draft.entries = git.changed(git.tree_of(head), tree)
        _refuse_to_overwrite(store, git.changed(local, tree), git.entries(local))
        if last and head and not git.is_ancestor(last, head):
            draft.also_parent = last  # commits that were never pushed keep their history
        return list(draft.entries)

    paths = store.write(message, change)
    if git.commit_at("HEAD") != store.head().commit and git.names("diff", "-z", "--name-only", "HEAD"):
        raise LoopError("Your edits were pushed, but this folder could not follow. Run `git stash` and `git pull`.")
    return Committed(paths, [path for path in untracked if path not in new])


def _refuse_to_overwrite(store: Store, incoming: Iterable[str], tracked: Container[str]) -> None:
    """A folder that could not follow the push would merge its next edits from a stale base."""
    if clashes := [path for path in incoming if path not in tracked and os.path.lexists(store.folder / path)]:
        raise ConflictError(f"The remote has added {', '.join(clashes)}. Move your own file away, and try again.")


def uncommitted_config(store: Store, head: CommitFiles) -> list[str]:
    """Control files that the owner has changed here and runs do not see."""
    base = store.git.optional("merge-base", "HEAD", head.commit) if head.commit else None
    edited = store.git.names("diff", "-z", "--name-only", base, "--", *SCHEMA_OF, "prompts") if base else []
    return edited + store.git.names("ls-files", "-z", "--others", "--", *SCHEMA_OF)


def _work_tree_commit(git: Git, parent: str | None, new: list[str]) -> str:
    paths = [*new, *git.names("diff", "-z", "--name-only", "--no-renames", git.tree_of(parent))]
    with git.index(parent) as scratch:
        scratch.run("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=null_separated(paths))
        # `git rm --cached` leaves the file on disk.
        unstaged = git.names("diff", "-z", "--cached", "--name-only", "--no-renames", "--diff-filter=D")
        scratch.stage(dict.fromkeys(path for path in unstaged if path not in new))
        return git.commit(scratch.text("write-tree"), [parent] if parent else [], "Hand edits")


def _merged_tree(git: Git, local: str, head: str, now: datetime) -> str:
    base = git.optional("merge-base", local, head)
    if base is None:
        raise ConflictError("This folder shares no history with its remote. Clone the control repo and edit there.")
    merged, replaced = git.merge(head, local), {}
    # The repair of a file that was committed broken can only be merged by its lines.
    by_value = [name for name in SCHEMA_OF if all(_parses(name, git.read(commit, name)) for commit in (base, head))]
    conflicts = [f"{path}: both sides changed the same lines." for path in merged.conflicts if path not in by_value]
    for name in by_value:
        old, ours, theirs = (git.read(commit, name) for commit in (base, local, head))
        if ours in (old, theirs):
            continue
        value, clashes = threeway.merge(*(_value(name, side) for side in (old, ours, theirs)))
        conflicts += [
            f"{name}: {spell(clash.path)}: yours is {_side(clash.local)}, the remote's is {_side(clash.remote)}."
            for clash in clashes
        ]
        if isinstance(value, dict) and "updated_at" in value and value != _value(name, theirs):
            value = value | {"updated_at": iso(now)}
        # The owner's own layout stays wherever the merge adds nothing to it.
        content = None if value is threeway.ABSENT else render(value)
        content = ours if threeway.same(value, _value(name, ours)) else content
        replaced[name] = None if content is None else git.blob(content)
    if conflicts:
        fix = "Nothing was pushed, and your edits are still in place. Take the remote's value, run this again, "
        raise ConflictError("\n  ".join(["Conflict with the remote:", *conflicts]) + f"\n{fix}then make your edit.")
    return git.tree_with(merged.tree, replaced)


def _value(name: str, content: bytes | None) -> object:
    try:
        return threeway.ABSENT if content is None else parse(name, content).value
    except InvalidFilesError as error:
        raise LoopError(f"{error}\nNothing was committed, and your edits are still in place.") from None


def _parses(name: str, content: bytes | None) -> bool:
    try:
        _value(name, content)
    except LoopError:
        return False
    return True


def _side(value: object) -> str:
    return "deleted" if value is threeway.ABSENT else show(value)


def _refuse_new_errors(before: CommitFiles, after: CommitFiles) -> None:
    """An error in these files would stop every job."""
    known = {(problem.file, problem.message) for problem in inspect(before).problems}
    if errors := [each for each in errors_in(inspect(after).problems) if (each.file, each.message) not in known]:
        raise LoopError(f"{InvalidFilesError(errors)}\nNothing was committed, and your edits are still in place.")
