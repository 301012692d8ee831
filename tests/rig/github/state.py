"""What a repo holds besides git. Tests may read and change any field."""

import itertools
from dataclasses import dataclass, field
from datetime import UTC, datetime

next_id = itertools.count(1000).__next__


def now():
    return datetime.now(UTC).replace(microsecond=0)


@dataclass
class Comment:
    body: str
    author: str
    id: int = field(default_factory=next_id)
    created_at: datetime = field(default_factory=now)


@dataclass
class Review:
    author: str
    state: str = "APPROVED"
    sha: str | None = None
    id: int = field(default_factory=next_id)


@dataclass(kw_only=True)
class Issue:
    number: int
    title: str
    author: str
    body: str | None = None
    state: str = "open"
    state_reason: str | None = None
    labels: list[str] = field(default_factory=list)
    assignees: list[str] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    id: int = field(default_factory=next_id)
    created_at: datetime = field(default_factory=now)
    closed_at: datetime | None = None
    association: str = "OWNER"

    def close(self):
        self.state, self.closed_at = "closed", now()


@dataclass(kw_only=True)
class Pull(Issue):
    branch: str
    base: str
    head: str = ""
    base_sha: str = ""  # follows the base while the PR is open
    fork: bool = False
    draft: bool = False
    computing: bool = False  # while true, `mergeable` is null
    queued: bool = False
    reviews: list[Review] = field(default_factory=list)
    requested_reviewers: list[str] = field(default_factory=list)
    merge_sha: str | None = None
    merged_by: str | None = None

    @property
    def merged(self):
        return self.merge_sha is not None

    @property
    def source_ref(self):
        return f"refs/pull/{self.number}/head" if self.fork else f"refs/heads/{self.branch}"


@dataclass
class Rules:
    """The ruleset of the default branch."""

    approvals: int | None = None  # any number, 0 too, requires a pull request
    dismiss_stale_reviews: bool = False
    merge_methods: tuple[str, ...] = ("merge", "squash", "rebase")
    checks: tuple[str, ...] = ()
    strict: bool = False  # the head must contain the base
    merge_queue: bool = False
    signatures: bool = False

    @property
    def active(self):
        return self.approvals is not None or bool(self.checks) or self.merge_queue or self.signatures


@dataclass
class Status:
    sha: str
    context: str
    state: str
    id: int = field(default_factory=next_id)


@dataclass
class Check:
    """A check run and, in a workflow run's suite, its job as well."""

    name: str
    conclusion: str | None = "success"
    log: str = ""
    annotation: str | None = None
    waiting_as: str = "in_progress"  # the status until there is a conclusion
    attempt: int = 1
    id: int = field(default_factory=next_id)
    started_at: datetime = field(default_factory=now)
    seconds: int = 0

    @property
    def status(self):
        return "completed" if self.conclusion else self.waiting_as


@dataclass
class Suite:
    sha: str
    app: str = "github-actions"
    checks: list[Check] = field(default_factory=list)
    outcome: str | None = None  # a conclusion that no check explains, such as action_required
    suite_id: int = field(default_factory=next_id)

    @property
    def latest(self):
        return list({check.name: check for check in self.checks}.values())

    @property
    def conclusion(self):
        found = [check.conclusion for check in self.latest]
        if self.outcome or not found or None in found:
            return self.outcome
        worst_first = ("action_required", "failure", "timed_out", "cancelled", "success")
        return next((each for each in worst_first if each in found), found[0])

    @property
    def status(self):
        if self.conclusion:
            return "completed"
        return "queued" if all(check.status == "queued" for check in self.latest) else "in_progress"


@dataclass(kw_only=True)
class Run(Suite):
    """A workflow run, which is also its own check suite."""

    workflow: str = "ci.yml"
    event: str = "pull_request"
    branch: str | None = None
    inputs: dict = field(default_factory=dict)
    attempt: int = 1
    tested: str | None = None  # the tree that `repo.ci` runs on
    id: int = field(default_factory=next_id)
    created_at: datetime = field(default_factory=now)


@dataclass
class Workflow:
    file: str
    name: str
    triggers: dict
    state: str
