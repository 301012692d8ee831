"""What a forge says about a repo and its PRs."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RepoFacts:
    branch: str  # the default one
    head: str
    public: bool = False  # unknown is not public
    archived: bool = False


@dataclass(frozen=True)
class Pull:
    state: Literal["open", "merged", "closed"]
    head: str
    url: str
    title: str = ""
    number: int | None = None
    draft: bool = False
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    name: str
    head: str
    state: Literal["passed", "failed", "pending", "skipped"]
