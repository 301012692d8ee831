"""What a change function edits: the control repo's fresh head, and what is to differ from it."""

from functools import cached_property
from typing import Any

import msgspec

from loop_engine.errors import LoopError
from loop_engine.git import Entry
from loop_engine.model.state import State
from loop_engine.store.document import render
from loop_engine.store.files import STATE, CommitFiles
from loop_engine.store.loading import load_state, read_state
from loop_engine.store.problem import InvalidFilesError


class Draft:
    def __init__(self, files: CommitFiles) -> None:
        self.files = files
        self.entries: dict[str, Entry | None] = {}
        self.from_disk: set[str] = set()  # paths whose edits in the work tree this write takes in
        self.also_parent: str | None = None

    @cached_property
    def state(self) -> State:
        """Edit it in place."""
        return load_state(self.files)[0]

    def put(self, path: str, content: bytes) -> None:
        self.entries[path] = self.files.git.blob(content)

    def tree(self) -> str | None:
        """None when there is nothing to write."""
        if "state" in vars(self):
            unedited, written = load_state(self.files)
            if self.state != unedited:
                edited = _overlay(written, *map(msgspec.to_builtins, (unedited, self.state)))
                self.put(STATE, _readable(render(edited)))
        if not self.entries and not self.also_parent:
            return None
        return self.files.git.tree_with(self.files.commit, self.entries)


def _readable(state: bytes) -> bytes:
    """A state that could not be read again would stop every job."""
    try:
        read_state(state)
    except InvalidFilesError as error:
        raise LoopError(f"The state was not written, since it would be invalid: {error.problems[0]}") from None
    return state


def _overlay(written: Any, before: Any, after: Any) -> Any:
    """`written` with only what was edited, so that unknown keys, their order and their spelling stay."""
    if isinstance(written, list) and isinstance(before, list | tuple) and isinstance(after, list | tuple):
        return [written[before.index(item)] if item in before else _without_nulls(item) for item in after]
    if not all(isinstance(value, dict) for value in (written, before, after)):
        return _without_nulls(after)
    result = {key: value for key, value in written.items() if key in after or key not in before}
    for key, value in after.items():
        if value != before.get(key):
            result[key] = _overlay(written.get(key), before.get(key), value)
            if value is None:
                del result[key]
    return result


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        # Version 2 requires last_run, null or not.
        return {key: _without_nulls(item) for key, item in value.items() if item is not None or key == "last_run"}
    return [_without_nulls(item) for item in value] if isinstance(value, list | tuple) else value
