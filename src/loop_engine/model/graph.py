"""A checklist's needs, as plan last saw them. They are kept in the state, so that `loops status` reads no target."""

from dataclasses import dataclass

import msgspec

KEY_PREFIX = "graph:"


@dataclass(frozen=True)
class Node:
    name: str  # its id, or its line where it has none or that is withheld
    task: str
    done: bool
    needs: tuple[str, ...] = ()
    title: str = ""
    fault: str = ""  # a code


@dataclass(frozen=True)
class Graph:
    repo: str
    path: str | None  # None: withheld
    nodes: tuple[Node, ...]
    left_out: int = 0

    def as_text(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def of(cls, text: str) -> "Graph | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:
            return None
