"""Which of a checklist's ready items share a run, and with which agent."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from loop_engine.agents.choosing import chain_of, has_key, keys_present
from loop_engine.gate.allowance import LANE
from loop_engine.model import checklist, effects
from loop_engine.model.checklist import Item
from loop_engine.model.config import Repo
from loop_engine.model.effects import Effect
from loop_engine.model.overlap import overlap
from loop_engine.model.state import Need
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.backlog import items
from loop_engine.sources.backlog.notes import with_notes
from loop_engine.sources.backlog.outline import graph_key, outlining
from loop_engine.sources.source import Proposal, Scene, Target


def is_unusable(scene: Scene, repo: Repo, path: str, content: bytes | None, proposal: Proposal) -> bool:
    """If so, the owner is told, until `side_by_side` has read the list."""
    if why := checklist.why_unusable(content or b"", path):
        proposal.effects.append(effects.Raise(Need(_need_keys(scene, repo, path)[0], "backlog-invalid", why, repo.key)))
        proposal.remark(repo, "passed over, since its list is too large, is not text or has a bad glob")
    return bool(why)


def side_by_side(
    scene: Scene, target: Target, path: str, content: bytes | None, proposal: Proposal, most: int
) -> list[Task]:
    """The ready items that may share this run, best first, with their agents and notes."""
    listed = checklist.parse(content or b"")
    tasks = items.as_tasks(scene, target, path, listed)
    items.drop_stale_skips(scene, target, path, tasks, proposal)
    if not (on_offer := items.ready(scene, tasks)):
        proposal.remark(target.repo, _why_none(path, content, listed))
    agents = {item: _agents_for(scene, item.agent) for item in listed if item.agent and not item.done}
    refused = [item for item, chain in agents.items() if not chain]
    _report_faults(scene, target, path, listed, refused, proposal)
    proposal.effects += outlining(scene, target, path, tasks, refused)

    ready = [item for item in on_offer if agents.get(item) != ()]
    chosen = _apart(scene, target, ready, list(_in_hand(scene, tasks)), most)
    if ready and most > 0 and not chosen:
        proposal.remark(target.repo, "each ready item shares paths with one that is under way")
    return [
        replace(with_notes(scene, target, path, item, tasks), agent=agents.get(item, ()), memo={LANE: bool(item.paths)})
        for item in chosen
    ]


def _why_none(path: str, content: bytes | None, listed: Sequence[Item]) -> str:
    if content is None:
        return f"it has no {path}"
    if not all(item.done for item in listed):
        return "each open item is in a change, on the skip list or waiting for another"
    line = checklist.lookalike(content)
    hint = f'. Line {line} is none: it is in code or a comment, or does not start with "- [ ]"' if line else ""
    return f"{path} has no open item{hint}"


def forgetting(scene: Scene, repo: Repo, path: str) -> list[Effect]:
    """For a checklist that the job will not read again."""
    graph = scene.mark(graph_key(repo, path), None)
    return [graph, *map(effects.Clear, _need_keys(scene, repo, path))]


def _in_hand(scene: Scene, tasks: Mapping[Item, Task]) -> Iterator[Item]:
    state = scene.control.state
    ids = {*state.changes, *(task for claim in state.claims.values() for task in claim.tasks)}
    return (item for item, task in tasks.items() if task.id in ids and not item.done)


def _apart(scene: Scene, target: Target, ready: Sequence[Item], in_hand: Sequence[Item], most: int) -> list[Item]:
    files, chosen = cache(lambda: list(target.files())), list[Item]()
    for item in ready:
        if len(chosen) >= most:
            break
        if item.paths is None:
            # It overlaps everything. Only the owner's items_per_repo lets it go along with others of its kind.
            has_room = len(chosen) < scene.control.settings.rotation_policy.items_per_repo
            fits = has_room and not any(each.paths for each in chosen)
        else:
            clashes = (overlap(item.paths, each.paths, files) for each in (*chosen, *in_hand) if each.paths)
            fits = all(each.paths for each in chosen) and not any(clashes)
        chosen += [item] * fits
    return chosen


def _allowed_agents(scene: Scene) -> list[str]:
    """A built-in CLI is the job's only by its key. An item that waited for one would keep its turn for good."""
    chain, keys = chain_of(scene.job, scene.control.settings), keys_present(os.environ)
    usable = [agent for agent in chain if scene.job.agent or has_key(agent, keys)]
    return [agent.name for agent in usable or chain]


def _agents_for(scene: Scene, name: str) -> tuple[str, ...]:
    """Only names that the owner gave the job come back. A name without a model means each model that it has."""

    def plain(text: str) -> str:
        return "".join(text.lower().split())

    allowed = _allowed_agents(scene)
    exact = tuple(each for each in allowed if plain(each) == plain(name))
    return exact or tuple(each for each in allowed if plain(each).partition(":")[0] == plain(name))


def _need_keys(scene: Scene, repo: Repo, path: str) -> tuple[str, str]:
    """For a fault in the order, and for an agent. A mission's path has words of its goal, which may be secret."""
    place = path if scene.job.traits.works_backlog else fingerprint(path)
    return f"backlog:{repo.key}:{place}", f"item-agent:{repo.key}:{scene.job.name}:{place}"


def _report_faults(
    scene: Scene, target: Target, path: str, listed: Sequence[Item], refused: Sequence[Item], proposal: Proposal
) -> None:
    # In a list without needs, a repeated label such as P1 is more likely a priority than an id.
    in_order = checklist.fault(listed, path) if any(item.needs for item in listed if not item.done) else None
    of_agents = " ".join(
        f'In {path}, {item.label or "the item"} at line {item.line} asks for the agent "{(item.agent or "")[:60]}".'
        for item in refused[:5]
    )
    if of_agents:
        allowed = ", ".join(_allowed_agents(scene))
        of_agents += f' {scene.job.name} has only {allowed}. Name one of those, or add to the job\'s "agent".'
    repo = target.repo
    order_key, agent_key = _need_keys(scene, repo, path)
    for key, text, kind in (
        (order_key, in_order, "a cycle, an unknown id or an id used twice"),
        (agent_key, of_agents, "an agent that the job does not have"),
    ):
        if text:
            proposal.effects.append(effects.Raise(Need(key, "backlog-invalid", text, repo.key)))
            told = f"its list has {kind}" if target.secret else text.rstrip(".")
            proposal.remark(repo, f"error: {told}")
        else:
            proposal.effects.append(effects.Clear(key))
