"""Which repo's turn it is."""

from datetime import datetime

from loop_engine.model.config import ORDINARY_LANE, Job, Repo
from loop_engine.model.control import Control
from loop_engine.model.needs import Key
from loop_engine.sources.source import Proposal, Scene
from loop_engine.store.records import records_between

# Only another try can clear these items, and no other job may be making one.
_MAYBE_STUCK = tuple(key.of("") for key in (Key.UNFIT, Key.NO_CI, Key.UNWRITABLE))


def takes_turns(job: Job) -> bool:
    return bool(job.options.get("order", "rotation") == "rotation")


def cursor_of(job: Job, control: Control) -> tuple[str | None, int]:
    """Whose it is, and where. rotation_cursor is the first ordinary backlog job's; any other keeps its own."""
    sharers = (
        each
        for each in control.schedule.loops
        if each.source == job.source
        and each.repos in (None, "rotation")
        and each.worked_by == ORDINARY_LANE
        and takes_turns(each)
    )
    if next(sharers, None) == job:
        return None, control.state.rotation_cursor
    return job.name, control.state.job(job.name).cursor or 0


def stalest_first(scene: Scene, proposal: Proposal) -> list[Repo]:
    """A repo in which nothing can land would stay the stalest for good, so it is passed over.

    One that may have been mended comes last, on one day a week.
    """
    state, ages = scene.control.state, []
    stuck = {change.repo for change in state.changes.values() if change.kind != "bot" and not change.owners_to_merge}
    stuck |= {need.repo or "" for key, need in state.needs_you.items() if Key.RED.begins(key)}
    doubtful = {need.repo or "": need.since for key, need in state.needs_you.items() if key.startswith(_MAYBE_STUCK)}
    stuck |= {repo for repo, since in doubtful.items() if not _is_weeks_after(since or scene.now, scene)}
    for repo in scene.repos:
        with scene.visit(repo) as target:
            if target and (repo.key in stuck or not repo.merges):
                proposal.remark(repo, "passed over, since nothing can land there now")
            elif target:
                ages.append((target.facts.committed or scene.now, repo))
    return [repo for _, repo in sorted(ages, key=lambda age: (age[1].key in doubtful, age[0]))]


def _is_weeks_after(then: datetime, scene: Scene) -> bool:
    return (days := scene.days_since(then)) > 0 and days % 7 == 0


def landed_today(scene: Scene) -> str | None:
    """A repo in which a change of the engine's has merged since the job's midnight."""
    state, midnight = scene.control.state, scene.midnight(scene.today)
    if landed := next((repo for repo, last in state.landed.items() if midnight <= last.since <= scene.now), None):
        return landed
    records = (
        each for each in records_between(scene.files, midnight, scene.now) if midnight <= each.started <= scene.now
    )
    events = [event for each in records for event in each.events]
    return next((event.repo for event in events if event.kind in ("merged", "created")), None)
