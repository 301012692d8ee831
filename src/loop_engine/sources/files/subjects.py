"""What a task is about: a file, a folder's files or all of them, and a revision that takes no reading."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import xor
from typing import Literal

from loop_engine.git import Entry
from loop_engine.model.config import Globs
from loop_engine.model.diff import FILE_MODES, Diff
from loop_engine.model.paths import inside
from loop_engine.model.task import fingerprint
from loop_engine.sources.identity import blob_id

NOTHING = "0" * 16  # the revision of no files

_UNSPEAKABLE = re.compile("[\0-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")  # in no prompt, glob or JSON as itself


def combined(*revisions: str) -> str:
    """By XOR, so the difference that an edit makes can be told from the edit alone, and added to any revision."""
    return f"{reduce(xor, (int(each, 16) for each in revisions), 0):016x}"


@dataclass(frozen=True)
class Subject:
    name: str  # its path; "." for the root
    blobs: Mapping[str, str]  # by path
    revision: str


@dataclass(frozen=True)
class Selection:
    globs: Globs
    per: Literal["file", "folder", "repo"]
    hidden: Globs

    def name_of(self, path: str) -> str:
        return {"file": path, "folder": path.rpartition("/")[0] or ".", "repo": "."}[self.per]

    def subjects(self, entries: Mapping[str, Entry]) -> list[Subject]:
        groups = defaultdict[str, dict[str, str]](dict)
        for path in self._chosen(path for path, entry in entries.items() if entry.mode in FILE_MODES):
            groups[self.name_of(path)][path] = entries[path].oid
        return [
            Subject(name, blobs, combined(*(self._revision_of(*each) for each in blobs.items())))
            for name, blobs in groups.items()
        ]

    def badly_named(self, paths: Iterable[str]) -> list[str]:
        return self._matching(filter(_UNSPEAKABLE.search, paths))

    def differences(self, diff: Diff) -> dict[str, str]:
        """What the diff adds to the revision of each subject that it touches."""
        found, chosen = defaultdict[str, str](lambda: NOTHING), set(self._chosen(diff.paths))
        for change in diff.changes:
            for mode, files in ((change.old_mode, diff.before), (change.new_mode, diff.after)):
                if change.path in chosen and mode in FILE_MODES:
                    name, blob = self.name_of(change.path), blob_id(files[change.path])
                    found[name] = combined(found[name], self._revision_of(change.path, blob))
        return dict(found)

    def _matching(self, paths: Iterable[str]) -> list[str]:
        matches = inside(paths, self.globs)
        hidden = set(inside(matches, self.hidden))
        return [path for path in matches if path not in hidden]

    def _chosen(self, paths: Iterable[str]) -> list[str]:
        return [path for path in self._matching(paths) if not _UNSPEAKABLE.search(path)]

    def _revision_of(self, path: str, blob: str) -> str:
        """It leaves out the subject's own name, and so outlasts a rename."""
        return fingerprint({"file": "", "folder": path.rpartition("/")[2], "repo": path}[self.per], blob)
