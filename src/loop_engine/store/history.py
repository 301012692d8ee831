"""The control files as they were. The state keeps no trace of a pause that has ended, but git does."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from loop_engine.model.control import Control
from loop_engine.model.times import iso
from loop_engine.store.files import CommitFiles, Files
from loop_engine.store.loading import inspect

_LEAD = timedelta(days=7)  # in which there is nearly always a commit


@dataclass(frozen=True)
class Head(CommitFiles):
    deepen: Callable[[datetime], None]  # fetches the history since then, in a clone that has too little


class History:
    """From `since` on. It reads nothing until it is asked."""

    def __init__(self, files: Files, since: datetime) -> None:
        self._files, self._since = files, since
        self._controls: dict[str, Control | None] = {}

    def at(self, moment: datetime) -> Control | None:
        """None where nothing is known: in a plain folder, before the first commit, or while a file had an error."""
        if not isinstance(self._files, CommitFiles):
            return None
        if not (index := bisect_right(self._commits, moment.timestamp(), key=lambda commit: commit[0])):
            return None
        commit = self._commits[index - 1][1]
        if commit not in self._controls:
            self._controls[commit] = inspect(CommitFiles(self._files.git, commit)).control
        return self._controls[commit]

    @cached_property
    def _commits(self) -> list[tuple[int, str]]:
        """Each time and commit, oldest first."""
        since = iso(self._since)
        first = self._listed("-1", f"--before={since}")
        if not first and isinstance(self._files, Head):
            self._files.deepen(self._since - _LEAD)
            first = self._listed("-1", f"--before={since}")
        return sorted(first + self._listed("--reverse", f"--since={since}"), key=lambda commit: commit[0])

    def _listed(self, *options: str) -> list[tuple[int, str]]:
        files = self._files
        if not isinstance(files, CommitFiles) or not files.commit:
            return []
        lines = files.git.optional("rev-list", "--first-parent", "--timestamp", *options, files.commit, "--") or ""
        return [(int(time), commit) for time, commit in map(str.split, lines.splitlines())]
