"""Dependency PRs become changes of ours, and so take the one merge path."""

from dataclasses import replace

from loop_engine.model import bumps, effects
from loop_engine.model.hosting import Pull
from loop_engine.model.state import Change, Evidence
from loop_engine.model.task import fingerprint
from loop_engine.sources.upkeep.visit import SOURCE, Visit


def adopt_bumps(visit: Visit) -> None:
    scene, repo, forge = visit.scene, visit.target.repo, visit.target.forge
    skips = scene.control.state.skips.values()
    reverted = {entry.revision for entry in skips if entry.repo == repo.key and entry.code == "reverted"}
    for pull in filter(bumps.is_by_a_bot, forge.pulls(repo)):
        task = fingerprint(repo.key, "pull", str(pull.number))
        known = scene.control.state.changes.get(task)
        if known and pull.head in (known.head, known.next_head):
            continue
        commits = forge.commits(repo, pull)
        if not bumps.is_all_the_bots(pull, commits):
            visit.proposal.remark(repo, f"#{pull.number} has a commit that is not the bot's own")
        elif (release := bumps.release_of(pull, commits)) in reverted:
            visit.proposal.remark(repo, f"#{pull.number} is a bump that had to be reverted")
        else:
            change = replace(_change(visit, task, release, pull, known), major=bumps.is_major(pull, commits))
            visit.proposal.effects.append(effects.Adopt(change))


def _change(visit: Visit, task: str, revision: str, pull: Pull, known: Change | None) -> Change:
    scene = visit.scene
    if known and known.revision == revision:
        return replace(known.at(pull.head), asks=0, asked_at=None)
    # The bot can move a PR on to a newer release, which has to cool off for itself.
    since = scene.now if known else pull.created or scene.now
    return Change(
        task=task,
        source=SOURCE,
        revision=revision,
        repo=visit.target.repo.key,
        job=scene.job.name,
        run=scene.run,
        branch=pull.branch,
        head=pull.head,
        evidence=Evidence(patch="", verified=False),
        since=since,
        kind="bot",
        number=pull.number,
        url=pull.url,
        labelled=bool(known and known.labelled),
    )
