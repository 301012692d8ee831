"""Where a task starts. Work and publish each work this out, and get the same tree."""

from dataclasses import dataclass

from loop_engine.git import Git
from loop_engine.model.reason import Reason
from loop_engine.model.task import Task


@dataclass(frozen=True)
class Start:
    """A patch is relative to `tree`: the base, with the commit to merge in and any conflict markers."""

    tree: str
    parents: tuple[str, ...]
    conflicts: tuple[str, ...] = ()

    @classmethod
    def of(cls, git: Git, task: Task) -> "Start":
        if task.base and task.merge_in:
            merged = git.merge(task.base, task.merge_in)
            return cls(merged.tree, (task.base, task.merge_in), merged.conflicts)
        return cls(git.tree_of(task.base), (task.base,) if task.base else ())

    def unresolved(self, git: Git, tree: str) -> list[Reason]:
        return [
            Reason("conflict-left", f"{path} still has conflict markers.", path)
            for path in self.conflicts
            if f"<<<<<<< {self.parents[0]}".encode() in (git.read(tree, path) or b"")
        ]
