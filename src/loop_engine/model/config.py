"""What the owner configures: jobs, repos and settings. The JSON Schemas define each key."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from loop_engine.model.budget import Budget
from loop_engine.model.sources import SOURCES, Traits

ORDINARY_LANE = "claude"
DEFAULT_RUNNER = "ubuntu-24.04"
REHEARSAL = "doctor"  # stands for the job in `doctor --repos`
RESERVED_NAMES = ("setup", "gate", REHEARSAL)  # other folders in actions/
REPAIRS_A_RUN = 3  # upkeep's default for limits.tasks
DISPATCHER_PROMPT = "prompts/dispatch.md"
VERSION_2_AGENTS = frozenset({"claude-cloud", "claude-laptop", "zai", "zai-sandbox", "zai-cloud"})

Globs = tuple[str, ...]


@dataclass(frozen=True)
class Limits:
    tasks: int | None = None
    attempts: int = 3
    minutes: float = 120
    usd: float | None = None
    tokens: int | None = None
    calls: int | None = None
    per_task: Budget = Budget()
    open_prs: int = 3
    diff_lines: int = 1500


@dataclass(frozen=True)
class Rubric:
    criteria: tuple[str, ...]
    pass_mark: float = 7  # of 10
    needs_sources: bool = False


@dataclass(frozen=True)
class Calendar:
    dtstart: str
    rrule: str
    note: str = ""


@dataclass(frozen=True)
class Job:
    name: str
    schedule: str
    timezone: str = "UTC"
    schedule_kind: Literal["cron", "natural"] = "cron"
    calendar: Calendar | None = None
    enabled: bool = True
    paused_until: date | None = None
    source: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # `with` in the file
    repos: Literal["rotation", "all", "public"] | tuple[str, ...] | None = None
    worked_by: str = ORDINARY_LANE
    steps: tuple[str, ...] = ("build",)
    agent: tuple[str, ...] = ()
    judge: tuple[str, ...] = ()
    prompt: str | None = None
    skills: Mapping[str, str] = field(default_factory=dict)  # the one pinned for each step
    writes_prs: bool = True
    merges: bool = False
    allow_paths: Globs | None = None
    hold_paths: Globs = ()
    allow_deletes: bool = False
    leaves_open: bool = True
    continues: bool = False
    proofs: tuple[str, ...] = ()
    verify: tuple[str, ...] = ()
    rubric: Rubric | None = None
    allow_hosts: tuple[str, ...] = ()
    window: str | None = None
    limits: Limits = Limits()
    title: str = ""
    purpose: str = ""
    details: str = ""
    in_calendar: bool = True
    runner: str = DEFAULT_RUNNER

    @property
    def traits(self) -> Traits:
        return SOURCES[self.source] if self.source else Traits()

    @property
    def is_dispatcher(self) -> bool:
        return self.prompt == DISPATCHER_PROMPT

    @property
    def starts_new_work(self) -> bool:
        return self.traits.starts_new_work

    @property
    def takes_goal(self) -> bool:
        return self.traits.takes_goal

    @property
    def is_watchdog(self) -> bool:
        return self.traits.is_watchdog

    @property
    def workflow(self) -> str:
        return f"loop-{self.name}.yml"

    @property
    def needs_agent(self) -> bool:
        return self.traits.needs_agent(self.options)

    @property
    def has_workflow(self) -> bool:
        return self.source is not None and not self.runs_locally

    @property
    def runs_locally(self) -> bool:
        return self.runner.lower() == "local"

    @property
    def is_timed(self) -> bool:
        return self.schedule_kind == "cron" and self.schedule.lower() != "manual"


@dataclass(frozen=True)
class CheckRules:
    require: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    trust_verify: bool = False


@dataclass(frozen=True)
class Repo:
    owner: str
    name: str
    path: str | None = None
    branch: str | None = None
    role: Literal["rotation", "bridge", "read-only", "cloud-owned", "maintenance-only"] = "rotation"
    worked_by: str = ORDINARY_LANE
    in_rotation: bool | None = None
    visibility: Literal["public", "private"] | None = None
    is_archived: bool = False
    notes: str = ""
    dir: str = "."
    setup: tuple[str, ...] | None = None
    verify: Literal["ci"] | tuple[str, ...] | None = None
    tools: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    merges: bool = True
    allow_paths: Globs | None = None
    hold_paths: Globs = ()
    hide_paths: Globs = ()
    allow_hosts: tuple[str, ...] = ()
    checks: CheckRules = CheckRules()
    reviewers: tuple[str, ...] = ()
    public_records: bool = False
    created_by: Literal["manual", "genesis-loop"] = "manual"

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def key(self) -> str:
        """GitHub ignores case in names, so the state does too."""
        return self.full_name.lower()

    def folder_from(self, control_folder: Path) -> Path:
        """Of a repo on disk."""
        return control_folder / os.path.expanduser(self.path or "")  # noqa: PTH111  (pathlib raises on an unknown ~user)


@dataclass(frozen=True)
class Rotation:
    order: tuple[str, ...]


@dataclass(frozen=True)
class Registry:
    repos: tuple[Repo, ...] = ()
    rotation: Rotation | None = None

    @cached_property
    def _by_name(self) -> dict[str, list[Repo]]:
        index: dict[str, list[Repo]] = {}
        for repo in self.repos:
            for name in (repo.key, repo.name.lower()):
                index.setdefault(name, []).append(repo)
        return index

    def named(self, name: str) -> list[Repo]:
        """The repos that `name` or `owner/name` could mean."""
        return self._by_name.get("".join(name.lower().split()), [])

    def find(self, name: str) -> Repo | None:
        matches = self.named(name)
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _listed(self) -> dict[tuple[str, ...], frozenset[str]]:
        return {}

    def is_among(self, repo: Repo, names: tuple[str, ...]) -> bool:
        if names not in self._listed:
            self._listed[names] = frozenset(found.key for found in map(self.find, names) if found)
        return repo.key in self._listed[names]

    @property
    def rotation_order(self) -> tuple[Repo, ...]:
        if self.rotation is None:
            return tuple(repo for repo in self.repos if repo.in_rotation is not False)
        return tuple(filter(None, map(self.find, self.rotation.order)))


@dataclass(frozen=True)
class MergePolicy:
    auto_merge: bool = True
    merge_method: Literal["squash", "merge", "rebase"] = "squash"
    protected_paths: Globs = ()
    forbidden_paths: Globs = ()  # its name in older settings
    stale_pr_days: int = 7


@dataclass(frozen=True)
class RotationPolicy:
    repos_per_run: int = 2
    items_per_repo: int = 1


@dataclass(frozen=True)
class GenesisSettings:
    duplicate_guard_days: int = 21


@dataclass(frozen=True)
class Review:
    pr_ci_poll_minutes: float = 20
    dependabot_rebase_attempts: int = 2
    wait_for_ci: bool | None = None  # None: where minutes are free


@dataclass(frozen=True)
class PullRequests:
    title: str = "{title}"
    branch: str = "loop/{job}/{slug}-{id}"
    co_author: str | None = None


@dataclass(frozen=True)
class Engine:
    url: str
    commit: str


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens."""

    input: float
    output: float
    cached: float | None = None  # None: as input


@dataclass(frozen=True)
class AgentEntry:
    """Either a command, or a CLI with what differs from its usual provider."""

    command: tuple[str, ...] = ()
    cli: str | None = None
    model: str | None = None
    endpoint: str | None = None
    secret: str | None = None
    subscription: bool | None = None
    prices: Prices | None = None


@dataclass(frozen=True)
class DailyBudget(Budget):
    minutes: float | None = 1440
    calls: int | None = 200
    tokens: int | None = 300_000_000
    usd: float | None = 50


@dataclass(frozen=True)
class MonthlyBudget(Budget):
    minutes: float | None = 15_000
    calls: int | None = 3000
    tokens: int | None = 3_000_000_000
    usd: float | None = 500


@dataclass(frozen=True)
class FleetLimits:
    day: DailyBudget = DailyBudget()
    month: MonthlyBudget = MonthlyBudget()
    legs_per_account: int = 4


@dataclass(frozen=True)
class DashboardSettings:
    pages: bool = False


@dataclass(frozen=True)
class AlertSettings:
    successes: bool = False
    mention: str | None = None  # None: the control repo's owner


@dataclass(frozen=True)
class Settings:
    merge_policy: MergePolicy = MergePolicy()
    rotation_policy: RotationPolicy = RotationPolicy()
    genesis: GenesisSettings = GenesisSettings()
    review: Review = Review()
    pull_requests: PullRequests = PullRequests()
    engine: Engine | None = None  # None in a fork, which holds the engine itself
    agents: Mapping[str, AgentEntry] = field(default_factory=dict)
    limits: FleetLimits = FleetLimits()
    dashboard: DashboardSettings = DashboardSettings()
    alerts: AlertSettings = AlertSettings()
    window: str | None = None
    allow_hosts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schedule:
    loops: tuple[Job, ...]
    timezone_default: str = "UTC"
    calendar_start: date = date(2026, 1, 1)
    control_repo: str | None = None
    calendar_domain: str | None = None

    def find(self, name: str) -> Job | None:
        return next((job for job in self.loops if job.name == name.strip().lower()), None)
