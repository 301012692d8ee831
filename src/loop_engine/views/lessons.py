"""Memory: what has gone wrong in a repo before, and what mended it. It is worked out from the records each time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loop_engine.agents.cli import UNAVAILABLE
from loop_engine.model.markdown import fenced
from loop_engine.model.record import Record, TaskRecord
from loop_engine.model.signature import error_of, signature
from loop_engine.model.task import Task
from loop_engine.views.figures import counted

RECORDS_READ = 200
MOST_LESSONS = 3
LONGEST_PART = 600  # characters
_TEACH_NOTHING = UNAVAILABLE | {"no-change", "bad-answer", "agent-failed", "timeout", "over-budget"}


@dataclass
class _Lesson:
    error: str
    tasks: set[str]
    times: int = 0
    cure: str = ""


def lessons_for(task: Task, newest_first: Sequence[Record]) -> str:
    # Until its change has merged, an account is unproved, and is about an item that is still open.
    merged = {event.task for record in newest_first for event in record.events if event.kind == "merged"}
    found: dict[str, _Lesson] = {}
    for earlier in (each for record in newest_first for each in record.tasks if each.repo == task.repo.key):
        for mark, error in dict(_errors(earlier, task)).items():
            lesson = found.setdefault(mark, _Lesson(error, set()))
            lesson.times += 1
            lesson.tasks.add(earlier.id)
            lesson.cure = lesson.cure or (earlier.text if earlier.id in merged and earlier.url else "")

    def relevance(lesson: _Lesson) -> tuple[bool, int]:
        shared = len(_words(task.goal) & _words(f"{lesson.error} {lesson.cure}"))
        return task.id in lesson.tasks, min(shared, 5) + min(lesson.times, 5) + 2 * bool(lesson.cure)

    return "\n\n".join(map(_told, sorted(found.values(), key=relevance, reverse=True)[:MOST_LESSONS]))


def _errors(earlier: TaskRecord, task: Task) -> Iterator[tuple[str, str]]:
    for attempt in earlier.evidence.attempts:
        code, error = attempt.failure.code if attempt.failure else None, error_of(attempt)
        if code == "verify-failed" and not attempt.checks:
            continue  # the same files as an earlier try, which has the output
        # A verdict on another item says nothing of this one, and may quote it.
        if code and code not in _TEACH_NOTHING and (code != "rejected" or earlier.id == task.id) and error:
            # The record's output is from a copy that had the hidden files.
            yield signature(error), error.partition("\n")[0] if task.repo.hide_paths else error


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]{5,}", text.lower()))


def _told(lesson: _Lesson) -> str:
    first, _, output = lesson.error.partition("\n")
    seen = fenced(f"{first[:LONGEST_PART]}\n{output[-LONGEST_PART:]}")
    cure = (
        f"The agent that got past it said:\n\n{fenced(lesson.cure[-LONGEST_PART:])}"
        if lesson.cure
        else "No cure is known."
    )
    return f"In {counted(lesson.times, 'earlier task')}:\n\n{seen}\n\n{cure}"
