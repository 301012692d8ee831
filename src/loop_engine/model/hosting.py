"""What a forge says about a repo and its PRs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

# All of a commit's checks in a word. None is unknown.
Rollup = Literal["passed", "failed", "pending", "none"] | None
Standing = Literal["absent", "empty", "filled"]


@dataclass(frozen=True)
class RepoFacts:
    branch: str  # the default one
    head: str
    public: bool = False  # unknown is not public
    archived: bool = False
    writable: bool = True
    as_person: bool = False  # the engine acts as a user, not as an App
    merge_methods: tuple[str, ...] = ("squash", "merge", "rebase")
    rollup: Rollup = None
    committed: datetime | None = None  # the head


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    author: str
    association: str  # GitHub's word for the author's standing in the repo


@dataclass(frozen=True)
class WorkflowRun:
    started: datetime
    conclusion: str | None  # GitHub's word; None while it runs
    url: str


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
    rollup: Rollup = None
    review: str | None = None  # the forge's own word, where reviews are required
    in_queue: bool = False
    created: datetime | None = None
    body: str = ""
    merge_commit: str | None = None


@dataclass(frozen=True)
class PullCommit:
    sha: str
    author: str | None
    verified: bool
    message: str


@dataclass(frozen=True)
class Demands:
    """What the repo itself asks of a PR."""

    checks: tuple[str, ...] = ()
    usual_checks: tuple[str, ...] = ()  # of other apps
    disabled_workflows: tuple[str, ...] = ()
    needs_review: bool = False
    changes_requested: bool = False
    update_would_dismiss: bool = False  # an approval that it has
    merge_queue: bool = False
    merge_methods: tuple[str, ...] = ()  # none: any


@dataclass(frozen=True)
class Check:
    name: str
    head: str
    state: Literal["passed", "failed", "pending", "skipped"]
    workflow: str | None = None  # its file's name
    run: int | None = None
    job: int | None = None
    event: str | None = None
    cut_short: bool = False  # cancelled or not allowed to start: red, but no word on the code


@dataclass(frozen=True)
class Checks:
    reported: tuple[Check, ...] = ()
    unseen: str | None = None  # what kind of check could not be read

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.reported if check.state == "failed"]

    def of_the_commit(self, ignore: tuple[str, ...]) -> list[Check]:
        """For the default branch. A scheduled job says nothing about the commit that happens to be at its head."""
        counted = (check for check in self.reported if check.event in (None, "push") and not check.cut_short)
        return [check for check in counted if not {check.name, check.workflow} & set(ignore)]


@dataclass(frozen=True)
class Squash:
    """The commit that a merge makes."""

    title: str
    trailers: str = ""
    method: str = "squash"
