"""Keeps a checklist's graph in the state. Of a secret target it keeps only line numbers."""

from collections.abc import Collection, Iterator, Mapping

from loop_engine.model import effects
from loop_engine.model.checklist import Item
from loop_engine.model.config import Repo
from loop_engine.model.graph import KEY_PREFIX, Graph, Node
from loop_engine.model.task import Task, fingerprint
from loop_engine.sources.source import Scene, Target

MOST_NODES, MOST_NEEDS, LONGEST_NAME, LONGEST_TITLE = 50, 20, 30, 50


def graph_key(repo: Repo, path: str) -> str:
    return f"{KEY_PREFIX}{repo.key}:{fingerprint(path)}"


def outlining(
    scene: Scene, target: Target, path: str, tasks: Mapping[Item, Task], refused: Collection[Item]
) -> Iterator[effects.Mark]:
    key = graph_key(target.repo, path)
    is_wanted = any(item.needs for item in tasks) and not all(item.done for item in tasks)
    text = _graph(target, path, tasks, refused).as_text() if is_wanted else None
    kept = scene.marks.get(key)
    if text != (kept.revision if kept else None):
        yield scene.mark(key, text)


def _graph(target: Target, path: str, tasks: Mapping[Item, Task], refused: Collection[Item]) -> Graph:
    bearers: dict[str, list[Item]] = {}
    for item in tasks:
        bearers.setdefault((item.label or "").lower(), []).append(item)

    def name(item: Item) -> str:
        label = item.label if len(bearers[(item.label or "").lower()]) == 1 else None
        return label if label and len(label) <= LONGEST_NAME and not target.secret else f"line {item.line}"

    # Open items first, then the done ones that they need.
    wanted = {need.lower() for item in tasks if not item.done for need in item.needs}
    ranked = sorted(tasks, key=lambda item: (item.done, item.done and (item.label or "").lower() not in wanted))
    shown = set(ranked[:MOST_NODES])

    def node(item: Item) -> Node:
        needed = (each for need in item.needs for each in bearers.get(need.lower(), ()))
        # A need that is not drawn counts as open, so a done one must not be named.
        names = dict.fromkeys(
            name(each) for each in sorted(needed, key=lambda e: e.done) if each in shown or not each.done
        )
        is_unknown = any(need.lower() not in bearers for need in item.needs)
        fault = "unknown-id" if is_unknown else "unknown-agent" if item in refused else ""
        title = "" if target.secret else item.title[:LONGEST_TITLE]
        return Node(name(item), tasks[item].id, item.done, tuple(names)[:MOST_NEEDS], title, fault)

    nodes = tuple(node(item) for item in tasks if item in shown)
    return Graph(target.repo.key, None if target.secret else path, nodes, len(tasks) - len(nodes))
