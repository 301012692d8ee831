"""What a detector reads, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Project:
    """One folder of a commit."""

    files: Mapping[str, bytes]
    folder: str

    @property
    def _prefix(self) -> str:
        return "" if self.folder == "." else f"{self.folder}/"

    @property
    def paths(self) -> list[str]:
        return [path.removeprefix(self._prefix) for path in self.files if path.startswith(self._prefix)]

    def has(self, *names: str) -> bool:
        return any(self._prefix + name in self.files for name in names)

    def text(self, name: str) -> str:
        return self.files.get(self._prefix + name, b"").decode("utf-8-sig", errors="replace")


@dataclass(frozen=True)
class Commands:
    setup: tuple[str, ...]
    verify: tuple[str, ...]
    bin: str | None = None  # where set-up puts programs
