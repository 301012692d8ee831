"""Whether a patch may be pushed at all."""

from collections.abc import Collection, Iterable, Iterator

from loop_engine.model.config import Globs
from loop_engine.model.paths import inside, outside
from loop_engine.model.reason import Reason
from loop_engine.model.task import Task


def refusals(task: Task, allow: Iterable[Globs], paths: Collection[str]) -> Iterator[Reason]:
    if not paths and not (task.merge_in and task.lands == "existing-change"):  # one side can be right as it is
        yield Reason("no-change", "The agent changed nothing.")
    for path in outside(paths, allow):
        yield Reason("path-not-allowed", f"{path} is outside the paths that this task may edit.", path)
    for path in inside(paths, task.repo.hide_paths):
        yield Reason("hidden-path", f"{path} is a hidden path, which no agent may write.", path)
    for path in {edit.path for edit in task.edits}.intersection(paths):
        yield Reason("engine-path", f"{path} is edited by the engine alone.", path)


def needs_approval(paths: Iterable[str]) -> Iterator[Reason]:
    """A pushed workflow runs at once, with the repo's secrets."""
    for path in paths:
        if path.lower().partition("/")[0] == ".github":
            yield Reason("needs-approval", f"{path} is under .github/, which is never pushed unasked.", path)
