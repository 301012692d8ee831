"""A repo's matching files as tasks, in the order in which they are due."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from loop_engine.git import Git
from loop_engine.model.config import Globs, Job, Repo
from loop_engine.model.paths import outside
from loop_engine.model.task import Task
from loop_engine.model.text import LFS_POINTER, decoded
from loop_engine.sources.files.memory import Memory, Shelf
from loop_engine.sources.files.subjects import Selection, Subject
from loop_engine.sources.identity import glob_for
from loop_engine.sources.retrying import REST
from loop_engine.sources.source import Proposal, Scene, Target

OWN_FILES = "{file}"
MOST_LISTED = 100
LARGEST_COUNTED = 10 * 2**20  # bytes

# Chinese and Japanese put no spaces between words, so each of their characters counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}][^\s{_UNSPACED}]*")


def selection_of(options: Mapping[str, Any], repo: Repo) -> Selection:
    return Selection(_globs(options["glob"]), options.get("per", "file"), repo.hide_paths)


def _globs(value: str | list[str]) -> Globs:
    return (value,) if isinstance(value, str) else tuple(value)


def due(scene: Scene, target: Target, proposal: Proposal) -> Iterator[Task]:
    """Never done first, then longest ago. Content is read only for `max_words`, and only as far as tasks are taken."""
    job, repo, git = scene.job, target.repo, target.forge.mirror(target.repo)
    shelf, selection, entries = Shelf(job.name, repo), selection_of(job.options, repo), git.entries(target.facts.head)
    subjects = {shelf.id_of(subject.name): subject for subject in selection.subjects(entries)}
    # A slip in the glob must not wipe the memory.
    present = {shelf.id_of(name) for name in set(map(selection.name_of, entries))}
    memory = Memory(shelf, scene, {key: each.revision for key, each in subjects.items()}, present)
    if (days := job.options.get("max_age_days")) is not None:
        # A file that is meant to come round again, such as a topic's brief, may never change.
        proposal.ask_again |= memory.retry_failures(scene.now - max(timedelta(days=days), REST))
    proposal.effects += memory.updates()

    tasks = (_task(job, target, shelf, selection, subject) for subject in subjects.values())
    ready = [
        replace(task, why=why)
        for task in tasks
        if scene.is_on_offer(task) and not memory.is_skipped(task.id) and (why := _why_due(scene, memory, task.id))
    ]
    ready.sort(key=lambda task: ((last := memory.last_done(task.id)) is not None, last or scene.now))
    allowed = [task for task in ready if not _is_barred(job, task, subjects[task.id])]
    for count, why in (
        (len(selection.badly_named(entries)), "their names have control characters or are not UTF-8"),
        (len(ready) - len(allowed), '"allow_paths" does not let the job edit them'),
    ):
        if count:
            proposal.remark(repo, f"{count} of the matches were passed over, since {why}")
    if not subjects:
        proposal.remark(repo, 'no file matches "glob"')
    most = job.options.get("max_words")
    return (task for task in allowed if most is None or _words_in(git, subjects[task.id]) <= most)


def _why_due(scene: Scene, memory: Memory, task: str) -> str | None:
    if (last := memory.last_done(task)) is None:
        return "The job had not worked on this yet."
    if not memory.is_unchanged(task):
        return "It had changed since the job last worked on it."
    days, most = scene.days_since(last), scene.job.options.get("max_age_days")
    return f"The job last worked on it {days} days ago." if most is not None and days >= most else None


def _is_barred(job: Job, task: Task, subject: Subject) -> bool:
    """It may edit only its own files, and the job's or the repo's rules allow none of them."""
    rules = [globs for globs in (job.allow_paths, task.repo.allow_paths) if globs is not None]
    own_only = task.lands != "report" and _may_edit(job) == (OWN_FILES,)
    return own_only and len(outside(subject.blobs, rules)) == len(subject.blobs)


def _words_in(git: Git, subject: Subject) -> float:
    """A huge file, or one whose text is in Git LFS, must not pass for a short one."""
    if any(git.size(blob) > LARGEST_COUNTED for blob in subject.blobs.values()):
        return math.inf
    texts = map(decoded, git.blobs(list(subject.blobs.values())))
    return sum(math.inf if text.startswith(LFS_POINTER) else _WORD.subn("", text)[1] for text in texts)


def _may_edit(job: Job) -> Globs:
    return _globs(job.options.get("may_edit", OWN_FILES))


def _task(job: Job, target: Target, shelf: Shelf, selection: Selection, subject: Subject) -> Task:
    own = selection.globs if selection.per == "repo" else tuple(map(glob_for, subject.blobs))
    return Task(
        id=shelf.id_of(subject.name),
        source=shelf.source,
        revision=subject.revision,
        repo=target.repo,
        title=f"{job.name}: {'all matching files' if selection.per == 'repo' else subject.name}",
        goal=_goal(job, selection, subject),
        base=target.facts.head,
        lands="new-change" if "build" in job.steps else "report",
        allow_paths=tuple(glob for each in _may_edit(job) for glob in (own if each == OWN_FILES else (each,))),
        may_change_nothing=True,
        env={"LOOP_FILE": subject.name},
        memo={"name": subject.name, "options": dict(job.options)},
    )


def _goal(job: Job, selection: Selection, subject: Subject) -> str:
    paths = list(subject.blobs)
    lines = [f"Folder: {subject.name}"] * (selection.per == "folder") + [
        f"File: {path}" for path in paths[:MOST_LISTED]
    ]
    if len(paths) > MOST_LISTED:
        lines.append(f"And {len(paths) - MOST_LISTED} more that match {', '.join(selection.globs)}")
    what = job.purpose or f"Do the work of the job {job.name} on {'this file' if len(paths) == 1 else 'these files'}."
    return "\n".join((*lines, "", what))
