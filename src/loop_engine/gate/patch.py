"""Whether an agent's patch may be pushed at all. Adding a rule takes a function and a line in RULES."""

from collections.abc import Callable, Iterable, Iterator

from loop_engine.model.config import Globs
from loop_engine.model.diff import Diff
from loop_engine.model.paths import inside, outside
from loop_engine.model.reason import Reason
from loop_engine.model.task import Task


def empty(task: Task, diff: Diff) -> Iterator[Reason]:
    if not diff.paths and not (task.merge_in and task.lands == "existing-change"):  # one side can be right as it is
        yield Reason("no-change", "The agent changed nothing, or only files that git ignores.")


def hidden_paths(task: Task, diff: Diff) -> Iterator[Reason]:
    for path in inside(diff.paths, task.repo.hide_paths):
        yield Reason("hidden-path", f"{path} is a hidden path, which no agent may write.", path)


def engine_paths(task: Task, diff: Diff) -> Iterator[Reason]:
    for path in {edit.path for edit in task.edits}.intersection(diff.paths):
        yield Reason("engine-path", f"{path} is edited by the engine alone.", path)


RULES: tuple[Callable[[Task, Diff], Iterator[Reason]], ...] = (empty, hidden_paths, engine_paths)


def refusals(task: Task, allow: Iterable[Globs], diff: Diff) -> Iterator[Reason]:
    """Work asks, so that the agent can try again, and publish asks once more."""
    for path in outside(diff.paths, allow):
        yield Reason("path-not-allowed", f"{path} is outside the paths that this task may edit.", path)
    for rule in RULES:
        yield from rule(task, diff)


def needs_approval(paths: Iterable[str]) -> Iterator[Reason]:
    """A pushed workflow runs at once, with the repo's secrets."""
    for path in paths:
        if path.lower().partition("/")[0] == ".github":
            yield Reason("needs-approval", f"{path} is under .github/, which is never pushed unasked.", path)
