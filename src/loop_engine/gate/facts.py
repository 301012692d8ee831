"""Everything that the gate knows about an open change."""

from dataclasses import dataclass
from datetime import datetime

from loop_engine.gate.policy import Policy
from loop_engine.gate.workflows import Workflow
from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff
from loop_engine.model.hosting import Check, Checks, Demands, Pull, RepoFacts
from loop_engine.model.state import Change


@dataclass(frozen=True)
class Behind:
    """The default branch has moved on since the head was made."""

    update: str | None = None  # the head with the base merged in and the engine's edits made again
    conflicts: tuple[str, ...] = ()
    lost_edits: tuple[str, ...] = ()  # files in which the line to edit is gone
    edits_clash: bool = False  # the owner could not merge it as it is


@dataclass(frozen=True)
class Facts:
    repo: Repo
    change: Change
    pull: Pull
    target: RepoFacts
    diff: Diff
    policy: Policy
    now: datetime
    checks: Checks | None = None  # None: they could not be read
    behind: Behind | None = None
    demands: Demands = Demands()
    workflows: tuple[Workflow, ...] = ()
    red_on_base: frozenset[str] = frozenset()  # names of checks
    is_needless: bool = False  # what it was to mend or replace is gone
    original_taken_over: bool = False  # a person has stopped, or pushed to, the PR that it replaces
    stowaways: bool = False  # the branch has commits that are neither ours nor on the default branch
    bump_under_way: bool = False  # another dependency PR here is being checked on the newest base

    @property
    def default_branch(self) -> str:
        return self.target.branch

    @property
    def needs_update(self) -> bool:
        """A merge queue does its own check on the newest base."""
        return self.behind is not None and not (
            self.demands.merge_queue and self.behind.update and not self.behind.edits_clash
        )

    @property
    def counted_checks(self) -> list[Check]:
        """Those of an outdated head say nothing, and will run again."""
        reported = self.checks.reported if self.checks and not self.needs_update else ()
        ignored = set(self.policy.checks.ignore)
        return [each for each in reported if each.head == self.pull.head and not {each.name, each.workflow} & ignored]

    @property
    def own_failures(self) -> list[Check]:
        return [each for each in self.counted_checks if each.state == "failed" and each.name not in self.red_on_base]
