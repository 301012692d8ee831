"""No repo is started soon after the last one, so that the button is safe to press."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from loop_engine.model import effects
from loop_engine.model.config import Repo
from loop_engine.model.scope import why_closed_to
from loop_engine.model.state import Seen
from loop_engine.model.times import parse_time
from loop_engine.sources.source import Scene
from loop_engine.store.records import records_between

CREATED_BY = "genesis-loop"
_LAST_REPO = "last-repo"

Birth = tuple[datetime, str]


@dataclass(frozen=True)
class Verdict:
    is_open: bool
    remark: str


def mark(job: str, repo: Repo, now: datetime) -> effects.Mark:
    return effects.Mark(job, _LAST_REPO, Seen(repo.key, now))


def verdict(scene: Scene) -> Verdict:
    days = scene.job.options.get("guard_days", scene.control.settings.genesis.duplicate_guard_days)
    span = timedelta(days=min(days, 3650))
    since = scene.now - span
    births = (*_in_state(scene), *_in_records(scene, since), *_in_registry(scene, since))
    made, name = max(births, default=(since, ""))
    # In whole days: a retry a week late must not cost the next slot for the sake of some minutes.
    if made.date() <= since.date():
        return Verdict(True, f"guard: no repo was made in the last {days} days")
    return Verdict(
        False, f"guard: {name} was made on {made:%Y-%m-%d}, so none is started before {made + span:%Y-%m-%d}"
    )


def _in_state(scene: Scene) -> Iterator[Birth]:
    """Of every job, since one may have been renamed."""
    marks = (entry.seen.get(_LAST_REPO) for entry in scene.control.state.loops.values())
    return ((seen.at, seen.revision) for seen in marks if seen)


def _in_records(scene: Scene, since: datetime) -> Iterator[Birth]:
    """Version 2's, whose job had "genesis" in its name."""
    for record in records_between(scene.files, since, scene.now):
        is_ours = record.engine is None and (record.loop == scene.job.name or "genesis" in record.loop)
        if is_ours and (record.status == "success" or (record.status != "skipped" and record.repos_touched)):
            yield record.started, "version 2's last repo"


def _in_registry(scene: Scene, since: datetime) -> Iterator[Birth]:
    """A repo is as old as its first commit, which a move to another owner does not change."""
    registry = scene.control.registry
    for repo in registry.repos:
        if repo.created_by != CREATED_BY or why_closed_to(scene.job, repo, registry):
            continue
        with scene.visit(repo) as target:
            if target and (target.facts.committed or scene.now) > since:
                roots = target.forge.mirror(repo).text("log", "--max-parents=0", "--format=%cI", target.facts.head)
                yield min(map(parse_time, roots.split())), repo.full_name
