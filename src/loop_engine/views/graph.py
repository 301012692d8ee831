"""Where each item of a checklist with needs stands: the graph that plan kept, and what has happened since."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Literal

from loop_engine.model.control import Control
from loop_engine.model.graph import KEY_PREFIX, Graph, Node
from loop_engine.model.state import State
from loop_engine.store.files import Files
from loop_engine.store.records import paths_back_from, read_record

RECORDS_SEARCHED = 200  # for merges since plan last read a list
LONGEST_RUN = timedelta(days=1)

Standing = Literal[
    "done", "open change", "running", "ready", "waiting for", "failed", "skipped", "blocked by", "invalid"
]


@dataclass(frozen=True)
class Step:
    id: str
    task: str
    title: str | None
    needs: tuple[str, ...]
    state: Standing
    on: tuple[str, ...]  # what it is waiting for, or is blocked by
    code: str | None  # why it failed, or is invalid
    url: str | None


@dataclass(frozen=True)
class Roadmap:
    job: str
    repo: str
    path: str | None
    items: list[Step]
    left_out: int


def roadmaps(control: Control, files: Files, now: datetime) -> list[Roadmap]:
    kept = [
        (job.name, seen.at, graph)
        for job in control.schedule.loops
        for key, seen in control.state.job(job.name).seen.items()
        if key.startswith(KEY_PREFIX) and (graph := Graph.of(seen.revision)) and control.registry.find(graph.repo)
    ]
    merges = dict(_merges(control.state, files, min(at for _, at, _ in kept), now)) if kept else {}
    found = []
    for job, at, graph in kept:
        merged = {task for task, moment in merges.items() if moment >= at}
        found.append(Roadmap(job, graph.repo, graph.path, _steps(graph, control.state, merged), graph.left_out))
    return found


def _merges(state: State, files: Files, since: datetime, now: datetime) -> list[tuple[str | None, datetime]]:
    """Oldest first."""
    found = [(each.task, now) for claim in state.claims.values() for each in claim.events if each.kind == "merged"]
    paths = islice(paths_back_from(files, now), RECORDS_SEARCHED)
    for record in filter(None, (read_record(files, path) for path in paths)):
        if record.started < since - LONGEST_RUN:
            break
        found += ((each.task, record.ended) for each in record.events if each.kind == "merged")
    return found[::-1]


def _steps(graph: Graph, state: State, merged: Collection[str | None]) -> list[Step]:
    own = {node.name: _by_itself(node, state, merged) for node in graph.nodes}
    needs = {node.name: node.needs for node in graph.nodes if own[node.name][0] == "ready"}
    above = {name: tuple(_above(name, needs)) for name in needs}
    own |= {name: ("invalid", "cycle", None) for name in needs if name in above[name]}
    stuck = {name for name, (standing, _, _) in own.items() if standing in ("failed", "skipped", "invalid")}
    done = {name for name, (standing, _, _) in own.items() if standing == "done"}

    def step(node: Node) -> Step:
        standing, code, url = own[node.name]
        on: tuple[str, ...] = ()
        if standing == "ready":
            if on := tuple(name for name in above[node.name] if name in stuck):
                standing = "blocked by"
            elif on := tuple(name for name in node.needs if name not in done):
                standing = "waiting for"
        return Step(node.name, node.task, node.title or None, node.needs, standing, on, code, url)

    return list(map(step, graph.nodes))


def _by_itself(node: Node, state: State, merged: Collection[str | None]) -> tuple[Standing, str | None, str | None]:
    """With its code and link. "ready" here is for its needs to decide."""
    if change := state.changes.get(node.task):
        return "open change", None, change.url
    if skip := state.skips.get(node.task):
        return "skipped" if "owner" in skip.code else "failed", skip.code, skip.url
    if node.done or node.task in merged:
        return "done", None, None
    if any(node.task in claim.tasks for claim in state.claims.values()):
        return "running", None, None
    return ("invalid", node.fault, None) if node.fault else ("ready", None, None)


def _above(name: str, needs: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
    """All that it needs, however indirectly."""
    found = list(needs[name])
    for each in found:
        yield each
        found += [need for need in needs.get(each, ()) if need not in found]
