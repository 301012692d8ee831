"""What a forge says about a repo and its PRs."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RepoFacts:
    branch: str  # the default one
    head: str
    public: bool = False  # unknown is not public
    archived: bool = False
    writable: bool = True


@dataclass(frozen=True)
class Pull:
    state: Literal["open", "merged", "closed"]
    head: str
    url: str
    title: str = ""
    number: int | None = None
    draft: bool = False
    labels: tuple[str, ...] = ()
    branch: str = ""
    base: str | None = None  # None: it can only be the default branch
    from_fork: bool = False
    author: str = ""
    mergeable: bool | None = True  # None: the forge has not worked it out yet
    unstable: bool = False  # the forge knows of a check that is not passing


@dataclass(frozen=True)
class Check:
    name: str
    head: str
    state: Literal["passed", "failed", "pending", "skipped"]
    workflow: str | None = None  # its file's name
    run: int | None = None
    job: int | None = None


@dataclass(frozen=True)
class Checks:
    reported: tuple[Check, ...] = ()
    unseen: str | None = None  # what kind of check could not be read


@dataclass(frozen=True)
class Squash:
    """The commit that a merge makes."""

    title: str
    trailers: str = ""
    method: str = "squash"
