"""What a job has done, kept in `JobState.seen`. No entry names a file, since the state may be public.

| Key | Revision | Means |
|---|---|---|
| a task's id | the repo, then revisions | those count as done |
| `edit:<task>:<by>` | the repo, then a difference | another task's change touches this one's files |
| `turn:<repo>` | the repo | when the repo last had a task |
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.state import Seen
from loop_engine.model.task import fingerprint
from loop_engine.sources.files.subjects import NOTHING, combined
from loop_engine.sources.retrying import is_a_failure
from loop_engine.sources.source import Scene

MOST_REVISIONS = 4


@dataclass(frozen=True)
class Shelf:
    """The keys of one job in one repo. Two jobs may work on one file, so the job is part of each id."""

    job: str
    repo: Repo

    @property
    def source(self) -> str:
        return f"files:{self.job}"

    @property
    def turn(self) -> str:
        return f"turn:{self.repo.key}"

    def id_of(self, name: str) -> str:
        return fingerprint(self.repo.key, self.source, name)

    def entry(self, revisions: Sequence[str], at: datetime) -> Seen:
        return Seen(" ".join((self.repo.key, *list(dict.fromkeys(revisions))[:MOST_REVISIONS])), at)

    def mark(self, key: str, revisions: Sequence[str], at: datetime) -> Effect:
        return effects.Mark(self.job, key, self.entry(revisions, at))


def edit_key(task: str, by: str) -> str:
    return f"edit:{task}:{by}"


def of_repos_that_left(scene: Scene) -> Iterator[Effect]:
    known = {repo.key for repo in scene.control.registry.repos}
    for key, seen in scene.marks.items():
        if not key.startswith("requeued:") and seen.revision.partition(" ")[0] not in known:
            yield scene.mark(key, None)


class Memory:
    """One shelf, brought up to date with the repo as it is now."""

    def __init__(self, shelf: Shelf, scene: Scene, current: Mapping[str, str], present: Collection[str]) -> None:
        """`current` has each task's revision. `present` also has the ids of files that exist and do not match."""
        self._shelf, self._scene, self._current = shelf, scene, current
        self._seen = {key: seen for key, seen in scene.marks.items() if seen.revision.startswith(f"{shelf.repo.key} ")}
        self._skips = scene.skips_in(shelf.repo, shelf.source)
        self._stored_seen, self._stored_skips = dict(self._seen), dict(self._skips)
        self._follow_renames(present)
        self._take_in_own_edits()
        self._drop_stale_skips()

    def last_done(self, task: str) -> datetime | None:
        return self._seen[task].at if task in self._seen else None

    def is_unchanged(self, task: str) -> bool:
        return self._current[task] in self._revisions(task)

    def is_skipped(self, task: str) -> bool:
        """The state does not know yet of a skip that has just followed its file."""
        return task in self._skips and self._skips[task].revision == self._current[task]

    def retry_failures(self, up_to: datetime) -> bool:
        """Takes those that are so old off the skip list. True if there were any."""
        old = [task for task, each in self._skips.items() if is_a_failure(each) and each.since <= up_to]
        self._skips = {task: each for task, each in self._skips.items() if task not in old}
        return bool(old)

    def updates(self) -> Iterator[Effect]:
        freed = self._stored_skips.keys() - self._skips.keys()
        yield from map(effects.Unskip, sorted(freed))
        yield from (
            effects.Skip(task, each) for task, each in self._skips.items() if each != self._stored_skips.get(task)
        )
        for key in self._stored_seen | self._seen:
            # Unskip forgets a task altogether.
            if self._seen.get(key) != (None if key in freed else self._stored_seen.get(key)):
                yield effects.Mark(self._shelf.job, key, self._seen.get(key))

    def _revisions(self, key: str) -> list[str]:
        return self._seen[key].revision.split()[1:] if key in self._seen else []

    def _follow_renames(self, present: Collection[str]) -> None:
        """What is known of a file that is gone passes to a new one with the same content, or is dropped."""
        new: dict[str, list[str]] = {}
        for task, revision in self._current.items():
            if task not in self._seen and task not in self._skips:
                new.setdefault(revision, []).append(task)
        for old in [key for key in {**self._seen, **self._skips} if ":" not in key and key not in present]:
            revisions = self._revisions(old)
            seen, skip = self._seen.pop(old, None), self._skips.pop(old, None)
            heirs = (new[each].pop() for each in (*([skip.revision] if skip else []), *revisions) if new.get(each))
            if (heir := next(heirs, None)) and seen:
                self._seen[heir] = seen
            if heir and skip:
                self._skips[heir] = skip

    def _take_in_own_edits(self) -> None:
        """Or two tasks that edit each other's files would keep each other due for good."""
        edits: dict[str, list[tuple[str, datetime]]] = {}
        for key in [key for key in self._seen if key.startswith("edit:")]:
            task, _, by = key.removeprefix("edit:").partition(":")
            edits.setdefault(task, []).append((combined(*self._revisions(key)), self._seen[key].at))
            if by not in self._scene.control.state.changes:
                del self._seen[key]
        for task in edits.keys() & self._current.keys():
            now, differences = self._current[task], [difference for difference, _ in edits[task]]
            without_ours = {combined(now, each) for each in (*differences, combined(*differences))}
            if without_ours.intersection(done := self._revisions(task) or [NOTHING]) and now not in done:
                at = self.last_done(task) or edits[task][-1][1]
                self._seen[task] = self._shelf.entry((now, *self._revisions(task)), at)
            if task in self._skips and self._skips[task].revision in without_ours:
                self._skips[task] = replace(self._skips[task], revision=now)

    def _drop_stale_skips(self) -> None:
        # Until a revert has merged, its file is not yet at the revision that is skipped.
        if not self._scene.is_reverting(self._shelf.repo):
            self._skips = {
                task: each
                for task, each in self._skips.items()
                if each.revision == self._current.get(task, each.revision)
            }
