"""One run, as kept in runs/. Free text stands only under the keys in FREE_TEXT; the rest is codes and figures."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from loop_engine.model.alerts import Delivery
from loop_engine.model.budget import ActionsMinutes
from loop_engine.model.reason import Reason
from loop_engine.model.result import Attempt, CommandRun, Figures, Frame, Inspection, Proofs, Usage
from loop_engine.model.state import Event, Need

FREE_TEXT = frozenset({"summary", "errors", "title", "text", "file", "command", "output", "remedy"})

Status = Literal["success", "partial", "failed", "skipped"]
Outcome = Literal["merged", "delivered", "open", "waiting", "held", "refused", "failed", "blocked", "deferred", "lost"]
DONE: frozenset[Outcome] = frozenset({"merged", "delivered", "open"})
NOT_TRIED: frozenset[Outcome] = frozenset({"blocked", "deferred"})


@dataclass(frozen=True)
class TaskEvidence:
    base: str | None = None
    patch: str | None = None
    verified: bool = False
    baseline: tuple[CommandRun, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    proofs: Proofs = Proofs()
    frame: Frame | None = None
    inspection: Inspection | None = None
    figures: Figures | None = None


@dataclass(frozen=True)
class PassedOver:
    code: Literal["malformed", "failed-last-use"]
    file: str
    text: str
    digest: str | None = None


@dataclass(frozen=True)
class SkillUse:
    """The skill that one step of a task was given, and why."""

    step: str
    reason: Literal["bundled", "pinned", "declared"]
    title: str  # its name, which is a target's free text
    file: str | None = None
    digest: str | None = None  # of a specialist's text
    passed_over: tuple[PassedOver, ...] = ()
    failed: bool | None = None  # None: it was not put to the test


@dataclass(frozen=True)
class TaskRecord:
    id: str
    repo: str
    outcome: Outcome
    title: str = ""
    reasons: tuple[Reason, ...] = ()
    url: str | None = None
    tests_added: int = 0
    evidence: TaskEvidence = TaskEvidence()
    usage: Usage = Usage()
    text: str = ""
    seconds: float = 0  # of its work
    skills: tuple[SkillUse, ...] = ()


@dataclass(frozen=True)
class Record:
    loop: str
    started: datetime
    ended: datetime
    status: Status
    reason: str | None = None
    id: str | None = None
    slot: datetime | None = None
    run_url: str | None = None
    prs_opened: int = 0
    prs_merged: int = 0
    prs_closed: int = 0
    tests_added: int = 0
    repos_touched: tuple[str, ...] = ()
    pr_urls: tuple[str, ...] = ()
    summary: str = ""
    errors: tuple[str, ...] = ()
    tasks: tuple[TaskRecord, ...] = ()
    events: tuple[Event, ...] = ()
    usage: Usage = Usage(0, None, None)  # what a version-2 run spent is unknown
    needs_you: tuple[Need, ...] = ()
    alerts: tuple[Delivery, ...] = ()  # added by a second commit, once they have been tried
    actions_minutes: ActionsMinutes | None = None
    engine: str | None = None  # absent from version-2 records


def run_id(job: str, started: datetime) -> str:
    return f"{started:%Y%m%dT%H%M%SZ}-{job}"


def record_path(run: str) -> str:
    return f"runs/{run[:4]}/{run[4:6]}/{run}.json"
