"""Which of a newer engine's files a control repo takes.

It goes by content, not by a merge base: a file is the engine's while it equals a version that was ever shipped. So a
fork, a template copy, a small control repo and a squashed upgrade are all one case.
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from loop_engine.generate.workflows import MARK
from loop_engine.git import Entry, Git
from loop_engine.setup.engine import SCHEMAS_IN_CONTROL, SCHEMAS_IN_ENGINE
from loop_engine.store.files import KILLSWITCH, SCHEMA_OF

_OWNERS = frozenset({*SCHEMA_OF, KILLSWITCH, "runs", "reports", "calendar", "experiments", "findings"})

Place = Callable[[str], str | None]  # where a path of the engine's belongs in the control repo, if anywhere


@dataclass
class Inherited:
    changes: dict[str, Entry | None] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)  # both sides changed them, and the owner's version stays


def in_a_fork(path: str) -> str | None:
    return None if path.partition("/")[0] in _OWNERS else path


def in_a_small_repo(path: str) -> str | None:
    if path.startswith(SCHEMAS_IN_ENGINE):
        return SCHEMAS_IN_CONTROL + path.removeprefix(SCHEMAS_IN_ENGINE)
    return path if path.startswith("prompts/") else None


def inherit(git: Git, head: str, engine: str, place: Place) -> Inherited:
    ours, theirs, had, inherited = git.entries(head), git.entries(engine), _versions(git, head), Inherited()
    for source, shipped in _versions(git, engine).items():
        if (path := place(source)) is None or (old := ours.get(path)) == (new := theirs.get(source)):
            continue
        base = next((oid for oid in shipped if oid in had.get(path, ())), None)
        if (new and new.oid == base and (old is None or old.oid not in shipped)) or _is_generated(
            git, path, old or new
        ):
            continue
        if old.oid in shipped if old else base is None:
            inherited.changes[path] = new
        elif old and new and base and not path.startswith("prompts/") and (merged := _merge(git, old, base, new)):
            if merged != old:
                inherited.changes[path] = merged
        else:
            inherited.kept.append(path)
    return inherited


def _versions(git: Git, commit: str) -> dict[str, list[str]]:
    """Every content that each path has had, newest first."""
    options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--root", "-c", "--topo-order", "--format=")
    fields, versions = git.names("log", *options, commit), dict[str, list[str]]()
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        if (oid := facts.split()[-2]).strip("0"):
            versions.setdefault(path, []).append(oid)
    return versions


def _is_generated(git: Git, path: str, entry: Entry | None) -> bool:
    if entry is None or not path.startswith((".github/workflows/", "actions/")):
        return False
    return MARK.encode() in next(git.blobs([entry.oid])).partition(b"\n")[0]


def _merge(git: Git, ours: Entry, base: str, theirs: Entry) -> Entry | None:
    with tempfile.TemporaryDirectory(prefix="loops-merge-") as folder:
        sides = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for side, content in zip(sides, git.blobs([ours.oid, base, theirs.oid]), strict=True):
            side.write_bytes(content)
        done = git.call("merge-file", "--stdout", *map(str, sides))
    return git.blob(done.stdout, theirs.mode) if done.returncode == 0 else None
