"""What is live, as kept in state.json. A write edits a fresh copy, so the containers here are mutable."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from loop_engine.model.reason import Reason
from loop_engine.model.task import Edit

Decision = Literal["merge", "wait", "hold", "refuse"]


@dataclass(frozen=True)
class Evidence:
    """What work found out about exactly one patch."""

    patch: str  # SHA-256
    verified: bool
    head: str | None = None  # the commit that is exactly its base and the patch


@dataclass(frozen=True)
class Change:
    """A PR of ours. It is written down before its branch is pushed, and has no `url` until it is open."""

    task: str
    source: str
    revision: str
    repo: str
    job: str
    run: str
    branch: str
    head: str
    evidence: Evidence
    since: datetime
    edits: tuple[Edit, ...] = ()
    number: int | None = None
    url: str | None = None
    next_head: str | None = None  # about to be pushed
    decision: Decision = "wait"
    reasons: tuple[Reason, ...] = ()
    labelled: bool = False  # the hold label is ours to take off
    rerun_head: str | None = None  # whose failed checks have had their one re-run
    waiting_since: datetime | None = None


@dataclass(frozen=True)
class Skipped:
    """A task that is not offered again until its revision changes."""

    repo: str
    source: str
    revision: str
    code: str
    since: datetime


@dataclass(frozen=True)
class Need:
    """A needs-you item. Its key names the cause, so one cause is raised once."""

    key: str
    code: str
    text: str
    repo: str | None = None
    url: str | None = None
    since: datetime | None = None


@dataclass(frozen=True)
class Event:
    kind: Literal["opened", "updated", "merged", "closed", "created", "cleared"]
    repo: str | None = None
    task: str | None = None
    url: str | None = None
    key: str | None = None  # of the cleared needs-you item


@dataclass
class Claim:
    """One run's hold on its job. It notes what the run has done, so that anyone can write the run's record."""

    run: str
    holder: str
    started: datetime
    expires: datetime
    slot: datetime | None = None
    is_retry: bool = False
    run_url: str | None = None
    digest: str | None = None  # of the plan that was handed off
    tasks: list[str] = field(default_factory=list)
    lease: str | None = None  # the repo in which only this run may merge
    events: list[Event] = field(default_factory=list)
    raised: list[Need] = field(default_factory=list)


@dataclass
class JobState:
    last_run: datetime | None = None
    status: Literal["idle", "running", "done", "failed", "paused", "retired"] = "idle"
    consecutive_failures: int = 0
    last_slot: datetime | None = None
    retry_slot: datetime | None = None
    last_record: str | None = None
    cursor: int | None = None
    claim: Claim | None = None

    @property
    def is_paused(self) -> bool:
        return self.status in ("paused", "retired")


@dataclass
class State:
    version: int = 2
    rotation_cursor: int = 0
    loops: dict[str, JobState] = field(default_factory=dict)
    changes: dict[str, Change] = field(default_factory=dict)  # by task id
    skips: dict[str, Skipped] = field(default_factory=dict)  # by task id
    needs_you: dict[str, Need] = field(default_factory=dict)  # by key

    def job(self, name: str) -> JobState:
        return self.loops.get(name) or JobState()

    @property
    def claims(self) -> dict[str, Claim]:
        return {name: entry.claim for name, entry in self.loops.items() if entry.claim}
