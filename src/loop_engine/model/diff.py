"""Two trees and what differs between them."""

from collections.abc import Mapping
from dataclasses import dataclass

FILE_MODES, SYMLINK_MODE, SUBMODULE_MODE = ("100644", "100755"), "120000", "160000"


@dataclass(frozen=True)
class FileChange:
    """A mode is git's, such as 100644, and None where the file is absent. A rename is a removal and an addition."""

    path: str
    old_mode: str | None
    new_mode: str | None


@dataclass(frozen=True)
class Diff:
    """`before` and `after` map every path of their tree to its content, changed or not."""

    changes: tuple[FileChange, ...]
    before: Mapping[str, bytes]
    after: Mapping[str, bytes]

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(change.path for change in self.changes)
