"""A job that paused itself over a repo's own fault goes on by itself once that repo has moved."""

from contextlib import suppress

from loop_engine.errors import LoopError
from loop_engine.gate.conduct import SAME_ERRORS
from loop_engine.model.control import Control
from loop_engine.model.record import TaskRecord
from loop_engine.model.state import JobState
from loop_engine.run.session import Session
from loop_engine.store.draft import Draft
from loop_engine.store.records import find_record


def resume_the_mended(session: Session, control: Control) -> None:
    for name, entry in () if control.stopped else control.state.loops.items():
        record = find_record(session.store.head(), entry.last_record or "") if _paused_by_errors(entry) else None
        tasks = record.tasks if record else ()
        if all(task.outcome == "blocked" for task in tasks) and any(
            _has_moved(session, control, each) for each in tasks
        ):
            _resume(session, name)


def _paused_by_errors(entry: JobState) -> bool:
    return entry.status == "paused" and entry.same_errors >= SAME_ERRORS


def _has_moved(session: Session, control: Control, task: TaskRecord) -> bool:
    with suppress(LoopError):
        if repo := control.registry.find(task.repo):
            return session.forge(repo).facts(repo).head != task.evidence.base
    return False


def _resume(session: Session, name: str) -> None:
    def change(draft: Draft) -> None:
        if _paused_by_errors(entry := draft.state.job(name)):
            entry.status, entry.same_errors, entry.last_error = "idle", 0, None

    session.store.write(f"{name}: resume, as the repo that it failed in has a new commit", change)
