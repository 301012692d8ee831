"""Acts as data. `run.perform` carries them out, and each is safe to repeat."""

import re
from dataclasses import dataclass

from loop_engine.model.config import Repo
from loop_engine.model.hosting import Squash
from loop_engine.model.state import Change, Event, Need, Skipped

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
class ShowPatch:
    """Put a patch where the owner can read it and nothing runs it, then raise `need` with its address."""

    repo: Repo
    title: str
    patch: bytes
    need: Need


@dataclass(frozen=True)
class CreateRepo:
    repo: Repo
    branch: str


# Inward: these are commits to the control repo.


@dataclass(frozen=True)
class Track:
    change: Change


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
class Raise:
    need: Need


@dataclass(frozen=True)
class Clear:
    key: str


@dataclass(frozen=True)
class WriteReport:
    path: str
    text: str


Outward = Push | Open | Merge | Close | DeleteBranch | Label | Comment | ShowPatch | CreateRepo
Inward = Track | Forget | Note | Skip | Unskip | MoveCursor | Raise | Clear | WriteReport
Effect = Outward | Inward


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
            case str() | int() if name not in ("body", "text"):
                shown[name] = str(value)
    return shown
