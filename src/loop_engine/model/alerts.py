"""What the owner is told."""

from dataclasses import dataclass, field
from typing import Literal

MOST_BULLETS = 6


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


@dataclass
class Alerts:
    outbox: list[Message] = field(default_factory=list)
