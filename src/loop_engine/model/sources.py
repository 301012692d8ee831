"""The table of sources. Each is the module of that name in `sources`, and other layers know only its traits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Traits:
    needs_agent: Callable[[Mapping[str, Any]], bool] = lambda options: True
    starts_new_work: bool = True  # so it keeps to the rotation, and to each repo's role and lane
    reviews: bool = False  # it reads a repo that it may not change, and changes nothing there even under a grant
    keeps_notes: bool = False  # the repos that it lists hold no code, and are meant to be its alone
    makes_repos: bool = False
    takes_goal: bool = False
    works_backlog: bool = False
    mends_changes: bool = False
    writes_digest: bool = False
    is_watchdog: bool = False


SOURCES = {
    "upkeep": Traits(starts_new_work=False, mends_changes=True),
    "backlog": Traits(works_backlog=True),
    "repos": Traits(reviews=True),
    "files": Traits(),
    "goal": Traits(takes_goal=True),
    "vault": Traits(keeps_notes=True),
    "dataset": Traits(needs_agent=lambda options: bool(options.get("diagnose"))),
    "genesis": Traits(makes_repos=True),
    "digest": Traits(needs_agent=lambda options: False, starts_new_work=False, writes_digest=True),
    "watchdog": Traits(needs_agent=lambda options: False, starts_new_work=False, is_watchdog=True),
}
