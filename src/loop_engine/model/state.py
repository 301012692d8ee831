"""What is live, as kept in state.json. A write edits a fresh copy, so the containers here are mutable."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Literal

from loop_engine.model.alerts import Alerts
from loop_engine.model.budget import ActionsMinutes, Spend
from loop_engine.model.config import Repo
from loop_engine.model.reason import Reason
from loop_engine.model.task import Edit, Landing, Task

Decision = Literal["merge", "wait", "hold", "refuse"]
Right = Literal["write", "merge"]
Outcome = Literal["pass", "fail", "void"]  # void: it is needed, and there is none for this very patch

NOBODY = "nobody"
_DELIVERY_FIELDS = ("source", "revision", "lands", "base", "change", "merge_in", "repairs", "edits")


@dataclass(frozen=True)
class Evidence:
    """What work found out about exactly one patch."""

    patch: str  # SHA-256
    verified: bool
    head: str | None = None  # the commit that is exactly its base and the patch
    judged: Outcome | None = None
    figures: Outcome | None = None  # fail: they differ
    by_code: bool = False  # the engine wrote it, or its source has checked it

    def followed_by(self, fix: "Evidence") -> "Evidence":
        """A fix is a new patch. What was shown of the old one stands only if it is shown of the fix too."""

        def both(old: Outcome | None, new: Outcome | None) -> Outcome | None:
            return "fail" if "fail" in (old, new) else new if old in (None, new) else "void"

        return replace(fix, judged=both(self.judged, fix.judged), figures=both(self.figures, fix.figures))


@dataclass(frozen=True)
class Skipped:
    """A task that is not offered again until its revision changes."""

    repo: str
    source: str
    revision: str
    code: str
    since: datetime
    url: str | None = None  # of the change that tells why


@dataclass(frozen=True)
class Closing:
    """What follows once a change is closed."""

    code: str | None = None
    skip: Skipped | None = None  # without one, its task is to be done again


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
    kind: Literal["agent", "bot", "revert", "template", "engine"] = "agent"  # who wrote it
    major: bool = False  # a bot's, to a new major version
    repairs: bool = False  # it is to mend the default branch, so it does not wait for that
    replaces: str | None = None  # the task of a bot's change that it has, with a fix
    inherited: tuple[str, ...] = ()  # the commits of version 2's agent, if that opened it; the last was its head
    owners_to_merge: bool = False
    goes_on: bool = False  # when it ends, its job is to run again
    approved: bool = False  # the owner approved its edits under .github/
    number: int | None = None
    url: str | None = None
    next_head: str | None = None  # about to be pushed
    closing: Closing | None = None  # noted first, so that it is never taken for the owner's doing
    # The last verdict.
    decision: Decision = "wait"
    reasons: tuple[Reason, ...] = ()
    last_view: str | None = None  # while the survey and the rules still give this, the verdict stands
    labelled: bool = False  # the hold label is ours to take off
    waiting_since: datetime | None = None
    met_red_base: bool = False  # so its merge shows that the default branch is mended
    # What has been tried.
    rerun_head: str | None = None
    dispatched_head: str | None = None
    queued_head: str | None = None
    review_asked: bool = False
    asks: int = 0  # for a rebase
    asked_at: datetime | None = None
    fixes: int = 0
    updates: int = 0  # merges of a newer base

    @property
    def need_key(self) -> str:
        return f"change:{self.task}"

    @property
    def review_key(self) -> str:
        """Of an item that asks the owner to look at it, for as long as it is open."""
        return f"review:{self.task}"

    def at(self, head: str) -> "Change":
        """On a new head, of which nothing is known yet."""
        fresh = (Reason("check-pending", "Its new head has not been checked."),)
        return replace(
            self, head=head, next_head=None, decision="wait", reasons=fresh, last_view=None, waiting_since=None
        )


@dataclass(frozen=True)
class Landed:
    """Our last merge in a repo, kept in case it turns the default branch red."""

    commit: str
    task: str
    source: str
    revision: str
    url: str
    since: datetime
    repairs: bool = False


@dataclass(frozen=True)
class Approval:
    """A patch that waits for `loops approve`, with what it takes to deliver it. The patch is in the target."""

    patch: str  # SHA-256
    repo: str
    job: str
    source: str
    revision: str
    lands: Landing
    base: str | None = None
    change: str | None = None
    merge_in: str | None = None
    repairs: bool = False
    edits: tuple[Edit, ...] = ()
    url: str = ""
    judged: Outcome | None = None
    figures: Outcome | None = None

    @classmethod
    def of(cls, task: Task, job: str, evidence: Evidence) -> "Approval":
        kept = {name: getattr(task, name) for name in _DELIVERY_FIELDS}
        return cls(evidence.patch, task.repo.key, job, judged=evidence.judged, figures=evidence.figures, **kept)

    def task(self, task_id: str, repo: Repo, title: str) -> Task:
        kept = {name: getattr(self, name) for name in _DELIVERY_FIELDS}
        return Task(id=task_id, repo=repo, title=title, goal=f"{title}\n\nThe owner approved it: {self.url}", **kept)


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
    kind: Literal["opened", "updated", "merged", "closed", "created", "reported", "dispatched", "enabled", "cleared"]
    repo: str | None = None
    task: str | None = None
    url: str | None = None
    key: str | None = None  # a needs-you item's, a report's path, a workflow's file or why we closed it


@dataclass(frozen=True)
class Seen:
    """What a repo or a file was like when a job last dealt with it."""

    revision: str
    at: datetime


@dataclass(frozen=True)
class Intent:
    """A repo that a job is making. It is written down first, so that no crash can lead to a second."""

    owner: str
    name: str
    commit: str  # its first
    path: str | None = None

    @property
    def repo(self) -> Repo:
        return Repo(self.owner, self.name, self.path)


@dataclass(frozen=True)
class Grant:
    """A right that a job has for a while, beside its standing ones. The right to merge includes that to write."""

    job: str
    right: Right
    repo: str
    until: datetime
    by: str
    since: datetime


@dataclass(frozen=True)
class Spending:
    """The fleet's running totals for the day and the month of `day`."""

    day: date = date.min
    in_day: Spend = Spend()
    in_month: Spend = Spend()

    def on(self, today: date) -> "Spending":
        if today <= self.day:
            return self
        return Spending(today, in_month=self.in_month if today.replace(day=1) <= self.day else Spend())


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
    goes_on: bool = False  # after progress, the job is to run again by itself
    halted: bool = False  # the owner stopped it, so it does nothing more even after a resume
    put_aside: datetime | None = None  # since when GitHub has kept it from publishing its finished work
    reserved: Spend | None = None  # its tasks' shares of the fleet's budget
    legs: dict[str, int] = field(default_factory=dict)  # tasks that may run at once, by account
    actions_minutes: ActionsMinutes | None = None
    events: list[Event] = field(default_factory=list)
    raised: list[Need] = field(default_factory=list)

    def is_live(self, now: datetime) -> bool:
        """Its run can be expected to end in a record of its work."""
        return self.expires > now or self.put_aside is not None

    @property
    def is_unheld(self) -> bool:
        """It waits for another run to take it over, from `expires` on."""
        return self.holder == NOBODY


@dataclass
class JobState:
    last_run: datetime | None = None
    status: Literal["idle", "running", "done", "failed", "paused", "retired"] = "idle"
    consecutive_failures: int = 0
    last_slot: datetime | None = None
    retry_slot: datetime | None = None
    next_run: datetime | None = None  # of a job that continues
    last_record: str | None = None
    cursor: int | None = None
    claim: Claim | None = None
    last_error: str | None = None  # its signature
    same_errors: int = 0
    stalled_runs: int = 0
    seen: dict[str, Seen] = field(default_factory=dict)  # by a key of the source's choosing
    intent: Intent | None = None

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
    approvals: dict[str, Approval] = field(default_factory=dict)  # by task id
    landed: dict[str, Landed] = field(default_factory=dict)  # by repo
    grants: list[Grant] = field(default_factory=list)
    rests: dict[str, datetime] = field(default_factory=dict)  # when each account's quota comes back
    spending: Spending = Spending()
    alerts: Alerts = field(default_factory=Alerts)

    def job(self, name: str) -> JobState:
        return self.loops.get(name) or JobState()

    @property
    def claims(self) -> dict[str, Claim]:
        return {name: entry.claim for name, entry in self.loops.items() if entry.claim}
