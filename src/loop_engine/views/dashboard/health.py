"""How each repo is doing, in codes and figures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from loop_engine.model.config import Registry, Repo
from loop_engine.model.record import Record, TaskRecord
from loop_engine.model.result import Usage, total_usage
from loop_engine.views.dashboard.reverts import Reverts
from loop_engine.views.digest import Shipped
from loop_engine.views.status import Status

# The worst first.
Condition = Literal["CI is red", "needs you", "last task failed", "work skipped", "fine", "unknown", "no activity"]
_FAILURES = ("failed", "refused", "blocked", "lost")


@dataclass(frozen=True)
class Health:
    repo: str
    condition: Condition
    merged: int
    reverted: int
    failed: int  # tasks
    open: int  # changes, now
    skipped: int  # tasks, now
    usd: float | None
    last_run: str | None


def health(
    registry: Registry, status: Status, oldest_first: Sequence[Record], shipped: Sequence[Shipped], reverts: Reverts
) -> list[Health]:
    def key_of(name: str) -> str:
        """Version 2 left the owner out."""
        return repo.key if (repo := registry.find(name)) else name

    merged = Counter[str]()
    for each in shipped:
        if len(each.repos) == 1:  # version 2 does not say how a run's merges were shared among several
            merged[key_of(each.repos[0])] += each.merges
    tasks: dict[str, list[TaskRecord]] = {}
    last: dict[str, Record] = {}
    unpriced: set[str] = set()
    for record in oldest_first:
        touched = {*map(key_of, record.repos_touched), *(task.repo for task in record.tasks)}
        last |= dict.fromkeys(touched, record)
        unpriced |= set() if record.engine else touched
        for task in record.tasks:
            tasks.setdefault(task.repo, []).append(task)

    def of(repo: Repo) -> Health:
        own, needs = tasks.get(repo.key, []), {need.code for need in status.needs_you if need.repo == repo.key}
        skipped = sum(skip.repo == repo.key for skip in status.skips)
        changes = sum(change.repo == repo.key for change in status.changes)
        signs: dict[Condition, object] = {
            "CI is red": "default-branch-red" in needs,
            "needs you": needs,
            "last task failed": own and own[-1].outcome in _FAILURES,
            "work skipped": skipped,
            "fine": changes or (repo.key in last and last[repo.key].engine),
            "unknown": repo.key in last,  # version 2 did not record how its work in each repo went
        }
        usage = Usage(usd=None) if repo.key in unpriced else total_usage(task.usage for task in own)
        return Health(
            repo=repo.full_name,
            condition=next((condition for condition, holds in signs.items() if holds), "no activity"),
            merged=merged[repo.key],
            reverted=reverts.by_repo[repo.key],
            failed=sum(task.outcome in _FAILURES for task in own),
            open=changes,
            skipped=skipped,
            usd=usage.usd,
            last_run=last[repo.key].id if repo.key in last else None,
        )

    return sorted(map(of, registry.repos), key=lambda each: (get_args(Condition).index(each.condition), each.repo))
