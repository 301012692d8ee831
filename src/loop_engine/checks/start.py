"""Where a task starts. Work and publish each work this out, and get the same tree."""

from dataclasses import dataclass

from loop_engine.git import Git
from loop_engine.model.reason import Reason
from loop_engine.model.task import Task


@dataclass(frozen=True)
class Start:
    """A patch is relative to `tree`: the base, with the engine's files, or with a commit merged in, markers and all."""

    tree: str
    parents: tuple[str, ...]
    conflicts: tuple[str, ...] = ()

    @staticmethod
    def parents_of(task: Task) -> tuple[str, ...]:
        """A new change takes in the other commit's content, and not its history."""
        return tuple(filter(None, (task.base, task.merge_in if task.lands == "existing-change" else None)))

    @classmethod
    def of(cls, git: Git, task: Task) -> "Start":
        if not (task.base and task.merge_in):
            written = {path: git.blob(content) for path, content in task.writes.items()}
            return cls(git.tree_with(task.base, written) if written else git.tree_of(task.base), cls.parents_of(task))
        merged, paths = git.merge(task.base, task.merge_in), {edit.path for edit in task.edits}
        # The engine's edits are made again afterwards, on the newer side's file.
        newer = git.entries(task.merge_in, *paths) if paths else {}
        tree = git.tree_with(merged.tree, {path: newer.get(path) for path in paths})
        return cls(tree, cls.parents_of(task), tuple(path for path in merged.conflicts if path not in paths))

    def unresolved(self, git: Git, tree: str) -> list[Reason]:
        return [
            Reason("conflict-left", f"{path} still has conflict markers.", path)
            for path in self.conflicts
            if f"<<<<<<< {self.parents[0]}".encode() in (git.read(tree, path) or b"")
        ]
