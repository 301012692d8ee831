"""What a source is given and what it returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from loop_engine.checks.diff import TreeFiles
from loop_engine.forge.protocol import Home, Reader
from loop_engine.gate.allowance import most_tasks
from loop_engine.model.config import Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.diff import Diff
from loop_engine.model.effects import Clear, Effect, Inward, Mark, Raise
from loop_engine.model.hosting import RepoFacts
from loop_engine.model.needs import Key
from loop_engine.model.reason import Reason
from loop_engine.model.record import Outcome
from loop_engine.model.result import Result
from loop_engine.model.scope import candidates
from loop_engine.model.state import Change, Intent, JobState, Need, Seen, Skipped
from loop_engine.model.task import Task
from loop_engine.model.wishes import Wishes
from loop_engine.store.files import Files

NEW_REPO_BRANCH = "main"


def has_arrived(forge: Reader, intent: Intent) -> bool:
    """For a repo that is filled: whether it was we who filled it."""
    return forge.mirror(intent.repo).is_ancestor(intent.commit, forge.facts(intent.repo).head)


def raised_if(stands: bool, need: Need) -> Effect:
    return Raise(need) if stands else Clear(need.key)


def starting_at(cursor: int, repos: Sequence[Repo]) -> list[Repo]:
    first = cursor % max(len(repos), 1)
    return [*repos[first:], *repos[:first]]


@dataclass(frozen=True)
class Target:
    """A repo that is open to the job. A source only reads it, and returns what should be done."""

    repo: Repo
    facts: RepoFacts
    forge: Reader
    secret: bool = True  # its free text must stay out of the control repo, file names included

    def read(self, path: str) -> bytes | None:
        return self.forge.read(self.repo, self.facts.head, path)

    def files(self) -> TreeFiles:
        """This takes a clone."""
        return TreeFiles(self.forge.mirror(self.repo), self.facts.head)


@dataclass(frozen=True)
class Scene:
    job: Job
    run: str
    control: Control  # its state has the verdict on each open change, just settled
    now: datetime
    only: Repo | None  # the one repo that the owner asked for
    # Gives None for a repo that is closed to the job. An error in the block is recorded, and costs only that repo.
    visit: Callable[[Repo], AbstractContextManager[Target | None]]
    files: Files  # of the control repo: records, reports and prompts
    home: Home | None  # None where the control repo is not on GitHub, or there is no login
    control_is_public: bool
    # For a repo that is yet to be made, and so cannot be visited.
    forge_of: Callable[[Repo], Reader]
    why_unsealed: Callable[[Repo], str | None]
    wishes: Wishes

    @property
    def repos(self) -> tuple[Repo, ...]:
        return (self.only,) if self.only else candidates(self.job, self.control.registry)

    @property
    def marks(self) -> Mapping[str, Seen]:
        return self.control.state.job(self.job.name).seen

    def mark(self, key: str, revision: str | None) -> Mark:
        """None forgets the key."""
        return Mark(self.job.name, key, None if revision is None else Seen(revision, self.now))

    @property
    def today(self) -> date:
        return self._day_of(self.now)

    def days_since(self, then: datetime) -> int:
        """By the calendar: cron is late by hours, and a weekly job must not miss 7 days by a minute."""
        return (self.today - self._day_of(then)).days

    def _day_of(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.job.timezone)).date()

    def midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), ZoneInfo(self.job.timezone)).astimezone(UTC)

    def most_tasks(self, usual: int) -> int:
        return min(self.job.limits.tasks or usual, most_tasks(self.job))

    def own_key(self, kind: str) -> str:
        """For a needs-you item about the job itself, which then goes when the job does."""
        return Key.JOB.of(f"{kind}:{self.job.name}")

    def is_on_offer(self, task: Task) -> bool:
        state = self.control.state
        skipped = state.skips.get(task.id)
        in_hand = task.id in state.changes or any(task.id in claim.tasks for claim in state.claims.values())
        return not in_hand and not (skipped and skipped.revision == task.revision)

    def changes_in(self, repo: Repo) -> list[Change]:
        """The open ones, of any job."""
        key = repo.key
        return [each for each in self.control.state.changes.values() if each.repo == key]

    def is_reverting(self, repo: Repo) -> bool:
        return any(each.kind == "revert" for each in self.changes_in(repo))

    def skips_in(self, repo: Repo, source: str) -> dict[str, Skipped]:
        skips = self.control.state.skips.items()
        return {task: each for task, each in skips if (each.repo, each.source) == (repo.key, source)}

    def room_in(self, repo: Repo) -> int:
        """How many more changes the job may open there."""
        ours = (each for each in self.changes_in(repo) if each.job == self.job.name and each.kind != "bot")
        return self.job.limits.open_prs - len(list(ours))

    def crowding(self, repo: Repo, is_full: bool) -> Effect:
        """Raises or clears the item that says that work is waiting for room."""
        key, job = f"open-prs:{repo.key}:{self.job.name}", self.job
        text = f"{job.name} has {job.limits.open_prs} open changes here and starts no more. Merge or close one."
        return raised_if(is_full, Need(key, "open-prs", text, repo.key))

    def within_room(self, repo: Repo, tasks: list[Task], proposal: "Proposal") -> list[Task]:
        room = self.room_in(repo)
        proposal.effects.append(self.crowding(repo, bool(tasks) and room <= 0))
        if tasks and room <= 0:
            proposal.remark(repo, "it has as many open changes as limits.open_prs allows")
        elif len(tasks) > room > 0:
            proposal.remark(
                repo, f"{len(tasks)} tasks could share this run, but limits.open_prs leaves room for {room}"
            )
        return tasks[: max(room, 0)]


@dataclass
class Proposal:
    tasks: list[Task] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # why a repo gave no task; they quote nothing from it
    ask_again: bool = False  # once the engine has delivered the tasks that need no agent

    def remark(self, repo: Repo, text: str) -> None:
        self.remarks.append(f"{repo.full_name}: {text}")


@dataclass(frozen=True)
class Ending:
    """What publish made of a task."""

    job: str
    run: str
    now: datetime
    outcome: Outcome
    url: str | None = None
    diff: Diff | None = None  # of the agent's patch, where it was pushed or is a report
    change: Change | None = None  # the open one that it ended up in


@dataclass(frozen=True)
class Source:
    """Only `plan` is needed. Of the hooks that serve publish, only `sequel` reads anything."""

    plan: Callable[[Scene], Proposal]
    check: Callable[[Task, Diff], Iterable[Reason]] = lambda task, diff: ()
    finish: Callable[[Task, Result, Ending], Iterable[Effect]] = lambda task, result, ending: ()
    # For a task that is done and left no patch: the same task as one that the engine carries out, with `writes`.
    # It may read the target, which can have moved on.
    sequel: Callable[[Task, Result, Target], Task | None] = lambda task, result, target: None
    # For a new repo: each repo that it may become, best first, and the engine's files that go on top of the patch.
    homes: Callable[[Task, Diff], Iterable[Repo]] = lambda task, diff: (task.repo,)
    boilerplate: Callable[[Task, Diff], Mapping[str, bytes]] = lambda task, diff: {}
    # Why the owner's wishes cannot be met, before a run is claimed.
    refusal: Callable[[Job, Control, Repo | None, Wishes], str | None] = lambda job, control, only, wishes: (
        f'{job.name} takes no goal. Only a job with "source": "goal" does.' if wishes.are_for_a_mission else None
    )
    spares_control_repo: Callable[[Job], bool] = lambda job: False
    # For a run that KILLSWITCH has halted, in place of `plan`.
    while_stopped: Callable[[Job, JobState, datetime], Iterable[Inward]] = lambda job, entry, now: ()
    # The JSON Schema of the job's `with`. After a change, run `python -m loop_engine.sources`.
    settings: Mapping[str, Any] = field(default_factory=lambda: {"properties": {}})
