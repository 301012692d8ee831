"""Every task that the owner could mean, whether or not it has ever run."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from loop_engine.model.config import Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.state import Approval, Change, Skipped
from loop_engine.model.task import Task
from loop_engine.run.claim import unclaimed_run
from loop_engine.run.session import Session
from loop_engine.run.visits import Visits
from loop_engine.sources import source_named
from loop_engine.sources.source import Scene

SHORTEST_PREFIX = 4  # or the label A2 would be the start of an id
_PASSING_OVER = ("unless_landed_today", "order")  # options by which a source leaves repos unread for now


@dataclass(frozen=True)
class Known:
    id: str
    repo: str
    source: str
    revision: str
    title: str = ""


@dataclass(frozen=True)
class _Census(Scene):
    """Notes each task that a source considers, and takes none, so that no limit cuts the list short."""

    seen: list[Task] = field(default_factory=list)

    def is_on_offer(self, task: Task) -> bool:
        self.seen.append(task)
        return False


def in_state(control: Control, only: Repo | None) -> dict[str, Known]:
    state = control.state
    entries: dict[str, Skipped | Approval | Change] = {**state.skips, **state.approvals, **state.changes}
    return {
        task: Known(task, each.repo, each.source, each.revision)
        for task, each in entries.items()
        if only is None or each.repo == only.key
    }


def in_sources(session: Session, control: Control, only: Repo | None) -> dict[str, Known]:
    """This reads the repos."""
    jobs = (job for job in control.schedule.loops if job.source and job.needs_agent)
    tasks = (task for job in jobs for task in _tasks_of(session, control, job, only))
    return {task.id: Known(task.id, task.repo.key, task.source, task.revision, task.title) for task in tasks}


def _tasks_of(session: Session, control: Control, job: Job, only: Repo | None) -> Iterator[Task]:
    job = replace(job, options={key: value for key, value in job.options.items() if key not in _PASSING_OVER})
    run = unclaimed_run(session, job, control)
    census = _Census(**vars(Visits(run).scene(only)))
    yield from source_named(job.source).plan(census).tasks
    yield from census.seen


def matching(word: str, known: dict[str, Known]) -> list[Known]:
    """By id, else by label or whole title, else by the start of an id."""
    word = " ".join(word.lower().split())
    if word in known:
        return [known[word]]
    titled = (each for each in known.values() if each.title)
    named = [each for each in titled if word in (title := each.title.lower(), *title.split(": ", 1))]
    return named or [each for each in known.values() if len(word) >= SHORTEST_PREFIX and each.id.startswith(word)]
