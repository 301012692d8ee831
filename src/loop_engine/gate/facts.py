"""Everything that the gate knows about an open change."""

from dataclasses import dataclass
from datetime import datetime

from loop_engine.gate.policy import Policy
from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff
from loop_engine.model.hosting import Check, Checks, Pull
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
    default_branch: str
    base: str
    diff: Diff
    behind: Behind | None
    checks: Checks | None  # None: they could not be read
    policy: Policy
    now: datetime
    stowaways: bool = False  # the branch has commits that are neither ours nor on the default branch

    @property
    def counted_checks(self) -> list[Check]:
        """Those of an outdated head say nothing, and will run again."""
        reported, ignored = self.checks.reported if self.checks and not self.behind else (), self.policy.checks.ignore
        return [
            each for each in reported if each.head == self.pull.head and not {each.name, each.workflow} & {*ignored}
        ]
