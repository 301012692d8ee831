"""A roadmap as a tree: each item stands under the deepest item that it needs, and names the others."""

from collections.abc import Iterator

from loop_engine.model.printable import printable_line
from loop_engine.views.account import Part, Tone
from loop_engine.views.graph import Roadmap, Standing, Step

DEEPEST_INDENT = 8
_TONES: dict[Standing, Tone] = {
    "done": "quiet",
    "ready": "good",
    "failed": "bad",
    "invalid": "bad",
    "skipped": "warn",
    "blocked by": "warn",
}


def drawing(roadmap: Roadmap) -> Part:
    rows = [(_branch(step, depth), _state(step), step) for step, depth in _in_order(roadmap.items)]
    names = max((len(name) for name, _, _ in rows), default=0)
    states = max((len(state) for _, state, _ in rows), default=0)
    parts = [
        Part(
            f"{name:{names}}  {state:{states}}  {_about(step)}".rstrip(), (), _TONES.get(step.state, "plain"), step.url
        )
        for name, state, step in rows
    ]
    parts += [Part(f"and {roadmap.left_out} more", tone="quiet")] * bool(roadmap.left_out)
    return Part(" ".join(filter(None, (roadmap.repo, roadmap.path, f"({roadmap.job})"))), tuple(parts))


def _in_order(steps: list[Step]) -> Iterator[tuple[Step, int]]:
    names, depths, left = {step.id for step in steps}, dict[str, int](), list(steps)
    under: dict[str | None, list[Step]] = {}
    while left:
        # A cycle has no first item, so it is entered at its top line.
        free = (each for each in left if names.intersection(each.needs) <= depths.keys())
        step = next(free, None) or min(left, key=lambda each: each.code != "cycle")
        parent = max((need for need in step.needs if need in depths), key=depths.__getitem__, default=None)
        depths[step.id] = depths[parent] + 1 if parent else 0
        under.setdefault(parent, []).append(step)
        left.remove(step)

    def below(parent: str | None) -> Iterator[tuple[Step, int]]:
        for step in under.pop(parent, ()):
            yield step, depths[step.id]
            yield from below(step.id)

    return below(None)


def _branch(step: Step, depth: int) -> str:
    return "   " * min(depth - 1, DEEPEST_INDENT) + "+- " * bool(depth) + step.id


def _state(step: Step) -> str:
    return " ".join(filter(None, (step.state, ", ".join(step.on), step.code and f"({step.code})")))


def _about(step: Step) -> str:
    is_drawn = len(step.needs) < 2 and step.code != "cycle"
    return printable_line(step.title or "") + ("" if is_drawn else f" (needs {', '.join(step.needs)})")
