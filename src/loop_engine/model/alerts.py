"""What the owner is told."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

MOST_BULLETS = 6
ISSUE = "issue"  # the channel that needs no setting up
ISSUES_ARE_OFF = "Issues are turned off in the control repo."


@dataclass(frozen=True)
class Bullet:
    text: str
    url: str | None = None


@dataclass(frozen=True)
class Message:
    """Plain text, which each channel has to make inert."""

    key: str
    kind: Literal["OK", "NEEDS YOU", "FAILED"]
    title: str
    bullets: tuple[Bullet, ...] = ()
    advice: str = ""  # what to do
    more: int = 0  # bullets that were left out
    raises: tuple[str, ...] = ()  # the causes of which it is the first word


@dataclass(frozen=True)
class Sign:
    """One place where a cause shows: a needs-you item, or a failure that has none."""

    cause: str
    code: str
    text: str
    seen: datetime
    repo: str | None = None
    url: str | None = None
    # The rest is for a failure.
    job: str | None = None
    waits: bool = False  # it may yet pass by itself, and is no news so far
    in_work: bool = False  # so a run with no task proves nothing about it
    good_runs: int = 0  # of its job since, in other repos
    slot: datetime | None = None  # that is owed once more

    @property
    def bullet(self) -> Bullet:
        where = " in ".join(filter(None, (self.job, self.repo)))
        return Bullet(f"{where}: {self.text}" if where else self.text, self.url)


@dataclass
class Told:
    """A cause that the owner knows of."""

    code: str
    since: datetime
    places: list[str] = field(default_factory=list)  # every repo or job in which it has shown
    mended: bool = False  # somewhere it was seen to be fixed, and did not merely drop out of sight


@dataclass(frozen=True)
class Delivery:
    """One try. A channel is named after its URL's scheme, and an error quotes nothing."""

    message: str
    channel: str
    error: str | None = None


@dataclass
class Progress:
    done: list[str] = field(default_factory=list)
    failures: dict[str, int] = field(default_factory=dict)  # by channel


@dataclass(frozen=True)
class Sender:
    holder: str
    since: datetime
    messages: tuple[str, ...] = ()  # the keys of those that it has taken


@dataclass(frozen=True)
class Issue:
    number: int
    id: int  # a copy of the control repo inherits the state, and has another issue by that number
    shown: str = ""  # a fingerprint of the list in its body


@dataclass
class Alerts:
    outbox: list[Message] = field(default_factory=list)
    signs: dict[str, Sign] = field(default_factory=dict)
    told: dict[str, Told] = field(default_factory=dict)  # by cause
    progress: dict[str, Progress] = field(default_factory=dict)  # by a message's key
    sent: list[str] = field(default_factory=list)  # the keys of the latest messages
    broken: dict[str, str] = field(default_factory=dict)  # each channel's error, until it works again
    sender: Sender | None = None  # the one process that may send
    issue: Issue | None = None

    @property
    def open(self) -> list[Bullet]:
        return [sign.bullet for sign in self.signs.values() if not sign.waits]
