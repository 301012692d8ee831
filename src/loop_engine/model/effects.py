"""Acts as data. `run.perform` carries them out, and each is safe to repeat."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from loop_engine.model.alerts import Message
from loop_engine.model.budget import ActionsMinutes
from loop_engine.model.config import Repo
from loop_engine.model.hosting import Check, Squash
from loop_engine.model.state import Approval, Change, Closing, Event, Evidence, Intent, Landed, Need, Seen, Skipped

# Outward: these reach a target.


@dataclass(frozen=True)
class Push:
    repo: Repo
    branch: str
    commit: str


@dataclass(frozen=True)
class Open:
    repo: Repo
    change: Change
    title: str
    body: str


@dataclass(frozen=True)
class Merge:
    """Only if the head is still the change's and the default branch is still at `base`."""

    repo: Repo
    change: Change
    base: str
    squash: Squash


@dataclass(frozen=True)
class Enqueue:
    repo: Repo
    change: Change


@dataclass(frozen=True)
class RequestReview:
    repo: Repo
    change: Change
    reviewers: tuple[str, ...]


@dataclass(frozen=True)
class Dispatch:
    """Start a workflow by hand on the change's branch."""

    repo: Repo
    change: Change
    workflow: str


@dataclass(frozen=True)
class Close:
    repo: Repo
    change: Change


@dataclass(frozen=True)
class DeleteBranch:
    """Only while it holds nothing but the merged change."""

    repo: Repo
    change: Change


@dataclass(frozen=True)
class Label:
    repo: Repo
    change: Change
    name: str
    present: bool


@dataclass(frozen=True)
class Comment:
    """There is one comment for each topic, updated in place."""

    repo: Repo
    change: Change
    topic: str
    text: str


@dataclass(frozen=True)
class Rerun:
    """Run the failed checks again."""

    repo: Repo
    change: Change
    failed: tuple[Check, ...]


@dataclass(frozen=True)
class ShowPatch:
    """Put a patch where the owner can read it and nothing runs it, then ask for its approval."""

    repo: Repo
    title: str
    patch: bytes
    task: str
    approval: Approval


@dataclass(frozen=True)
class CreateRepo:
    repo: Repo
    branch: str


# Homeward: these reach the control repo's own workflows.


@dataclass(frozen=True)
class CatchUp:
    """Start a job's workflow, to run the slot that it owes."""

    workflow: str


@dataclass(frozen=True)
class Enable:
    workflow: str


# Inward: these are commits to the control repo.


@dataclass(frozen=True)
class Track:
    """Dropped if the change has ended or has another head by now, since it was then judged on stale facts."""

    change: Change


@dataclass(frozen=True)
class Advance:
    """A new head of ours: announced before it is pushed, so that it is never taken for a person's."""

    task: str
    commit: str
    pushed: bool
    evidence: Evidence | None = None
    approved: bool = False


@dataclass(frozen=True)
class Adopt:
    """Take on a PR of a bot or of version 2's agent, at this head."""

    change: Change


@dataclass(frozen=True)
class CountFixes:
    task: str
    total: int


@dataclass(frozen=True)
class AwaitApproval:
    task: str
    approval: Approval


@dataclass(frozen=True)
class Remember:
    repo: str
    landed: Landed | None


@dataclass(frozen=True)
class Forget:
    task: str


@dataclass(frozen=True)
class Note:
    event: Event


@dataclass(frozen=True)
class Skip:
    task: str
    entry: Skipped


@dataclass(frozen=True)
class Unskip:
    task: str


@dataclass(frozen=True)
class MoveCursor:
    """Only from `old`, so that a task that was put off keeps the rotation where it is."""

    job: str | None  # None: the fleet's rotation_cursor
    old: int
    new: int


@dataclass(frozen=True)
class Mark:
    """Note what the job has dealt with. None forgets it."""

    job: str
    key: str
    seen: Seen | None


@dataclass(frozen=True)
class Intend:
    job: str
    intent: Intent | None


@dataclass(frozen=True)
class Register:
    """Add a private repo to the registry and the rotation."""

    repo: Repo
    created_by: str


@dataclass(frozen=True)
class OweSlot:
    """The run's slot is tried once more, unless this was that try."""

    job: str


@dataclass(frozen=True)
class Rest:
    """Start no task on an account until its quota is back."""

    account: str
    until: datetime


@dataclass(frozen=True)
class Meter:
    minutes: ActionsMinutes


@dataclass(frozen=True)
class Announce:
    """Tell the owner, once for each key."""

    message: Message


@dataclass(frozen=True)
class Raise:
    need: Need


@dataclass(frozen=True)
class Clear:
    key: str


@dataclass(frozen=True)
class WriteReport:
    path: str
    text: str
    repo: str | None = None  # the target that it quotes
    bare: str = ""  # the part that quotes nothing, which stands where the rest is withheld


Outward = (
    Push
    | Open
    | Merge
    | Enqueue
    | Close
    | DeleteBranch
    | Label
    | Comment
    | RequestReview
    | Rerun
    | Dispatch
    | ShowPatch
    | CreateRepo
)
Inward = (
    Track
    | Adopt
    | Advance
    | CountFixes
    | Forget
    | Note
    | Remember
    | Skip
    | Unskip
    | AwaitApproval
    | MoveCursor
    | Mark
    | Intend
    | Register
    | OweSlot
    | Rest
    | Meter
    | Announce
    | Raise
    | Clear
    | WriteReport
)
Homeward = CatchUp | Enable
Effect = Outward | Homeward | Inward


def advancing(
    repo: Repo, change: Change, commit: str, by: str, evidence: Evidence | None = None, *, approved: bool = False
) -> list[Effect]:
    """Push a further commit to an open change, for the task `by`."""
    return [
        Advance(change.task, commit, pushed=False),
        Push(repo, change.branch, commit),
        Advance(change.task, commit, pushed=True, evidence=evidence, approved=approved),
        Note(Event("updated", change.repo, by, change.url)),
    ]


def closing(
    repo: Repo, change: Change, why: str, skip_from: datetime | None = None, code: str | None = None
) -> list[Effect]:
    """Close a change of ours, saying why. With `skip_from` its task goes on the skip list."""
    about = change.repo, change.source, change.revision, code or "could-not-be-mended"
    how = Closing(code, Skipped(*about, skip_from, change.url) if skip_from else None)
    return [
        Track(replace(change, closing=how)),
        Comment(repo, change, "closed", f"Loop Engine is closing this. {why}"),
        Close(repo, change),
        *closed(change, how),
    ]


def closed(change: Change, how: Closing) -> list[Effect]:
    return [
        Skip(change.task, how.skip) if how.skip else Mark(change.job, change.task, None),
        Note(Event("closed", change.repo, change.task, change.url, how.code)),
        *forgetting(change),
    ]


def forgetting(change: Change) -> list[Effect]:
    return [Clear(change.need_key), Clear(change.review_key), Forget(change.task)]


def kind_of(effect: Effect) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "-", type(effect).__name__).lower()


def outline(effect: Effect) -> dict[str, str]:
    """What a dry run shows of an effect."""
    shown = {"kind": kind_of(effect)}
    for name, value in vars(effect).items():
        match value:
            case Repo():
                shown["repo"] = value.key
            case Change():
                shown |= {"repo": value.repo, "branch": value.branch}
            case Need():
                shown |= {"key": value.key, "text": value.text}
            case Event():
                shown |= {"event": value.kind, "repo": value.repo or ""}
            case str() | int() if name not in ("body", "text", "bare"):
                shown[name] = str(value)
    return shown
