"""The control repo's files, from the disk or from a commit."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from loop_engine.errors import CannotStartError
from loop_engine.git import Git

SCHEDULE, REGISTRY, SETTINGS, STATE = "schedule.json", "registry.json", "loop-settings.json", "state.json"
SCHEMA_OF = {SCHEDULE: "schedule", REGISTRY: "registry", SETTINGS: "settings", STATE: "state"}
KILLSWITCH = "KILLSWITCH"


class Files(Protocol):
    def read(self, path: str) -> bytes | None: ...

    def names(self, folder: str) -> list[str]:
        """What lies directly in the folder, sorted."""


@dataclass(frozen=True)
class DiskFiles:
    root: Path

    def read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None
        except OSError as error:
            raise CannotStartError(f"Cannot read {self.root / path}: {error.strerror}.") from None

    def names(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self.root / folder).glob("*"))


@dataclass(frozen=True)
class CommitFiles:
    git: Git
    commit: str | None  # None before the first commit

    @cached_property
    def _seen(self) -> dict[str, bytes | None]:
        return {}

    def read(self, path: str) -> bytes | None:
        if path not in self._seen:
            self._seen[path] = self.git.read(self.commit, path) if self.commit else None
        return self._seen[path]

    def names(self, folder: str) -> list[str]:
        paths = self.git.names("ls-tree", "-z", "--name-only", self.commit, f"{folder}/") if self.commit else []
        return sorted(path.rpartition("/")[2] for path in paths)
