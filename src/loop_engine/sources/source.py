"""What a source is given and what it returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from loop_engine.model.config import Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Effect
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.task import Task


class UnreadableError(Exception):
    """From `Tip.read`. It is on record already, and the source should go on to its next repo."""


@dataclass(frozen=True)
class Tip:
    """A target's default branch."""

    commit: str
    read: Callable[[str], bytes | None]


@dataclass(frozen=True)
class Scene:
    job: Job
    control: Control  # its state has the verdict on each open change, just settled
    now: datetime
    only: Repo | None  # the one repo that the owner asked for
    look: Callable[[Repo], Tip | None]  # None for a repo that is closed to the job or cannot be read

    def is_on_offer(self, task: Task) -> bool:
        state = self.control.state
        skipped = state.skips.get(task.id)
        in_hand = task.id in state.changes or any(task.id in claim.tasks for claim in state.claims.values())
        return not in_hand and not (skipped and skipped.revision == task.revision)


@dataclass
class Proposal:
    tasks: list[Task] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # why a repo gave no task; they quote nothing from it


@dataclass(frozen=True)
class Source:
    """`check` and `finish` serve publish, and are pure."""

    plan: Callable[[Scene], Proposal]
    check: Callable[[Task, Diff], Iterable[Reason]] = lambda task, diff: ()
    finish: Callable[[Task, Result], Iterable[Effect]] = lambda task, result: ()
