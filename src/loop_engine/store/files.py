"""The control repo's files, from the disk or from a commit."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from loop_engine.errors import CannotStartError
from loop_engine.git import Git, trees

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
        try:
            return sorted(os.listdir(self.root / folder))  # noqa: PTH208 (a Path for each record is slow)
        except OSError:
            return []


@dataclass(frozen=True)
class CommitFiles:
    git: Git
    commit: str | None  # None before the first commit

    @cached_property
    def _listings(self) -> dict[str, trees.Listing]:
        return {}

    def _listing(self, folder: str) -> trees.Listing:
        """Kept, since git would search a large folder again for each file in it."""
        if folder not in self._listings:
            self._listings[folder] = self.git.listing(f"{self.commit}:{folder}") if self.commit else {}
        return self._listings[folder]

    def read(self, path: str) -> bytes | None:
        folder, slash, name = path.rpartition("/")
        mode, oid = self._listing(folder + slash).get(os.fsencode(name), (b"", b""))
        return next(self.git.blobs([oid.hex()])) if mode.startswith((b"10", b"12")) else None  # a file or a link

    def names(self, folder: str) -> list[str]:
        return sorted(map(os.fsdecode, self._listing(f"{folder}/" if folder else "")))
