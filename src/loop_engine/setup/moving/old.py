"""A version-2 control repo, as it lies on disk. Nothing here writes to it."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from loop_engine.errors import CannotStartError
from loop_engine.generate.outputs import CALENDAR
from loop_engine.git import Git
from loop_engine.model.config import Registry, Repo
from loop_engine.model.task import text_lines
from loop_engine.run.bookkeeping import REPORT_FOLDERS
from loop_engine.setup.hosted import origin_of
from loop_engine.store import schema
from loop_engine.store.document import Document, parse
from loop_engine.store.files import KILLSWITCH, REGISTRY, SCHEDULE, SCHEMA_OF, SETTINGS, STATE, DiskFiles
from loop_engine.store.loading import errors_in, inspect
from loop_engine.store.problem import InvalidFilesError

ASIDE = "version-2"  # a job's prompt must lie in prompts/, so no job reads these
HISTORY = ("runs", *REPORT_FOLDERS)

Json = dict[str, Any]


@dataclass(frozen=True)
class _AsItCounts:
    """The old files, less what does not stand in the way of a conversion."""

    disk: DiskFiles

    def read(self, path: str) -> bytes | None:
        if path not in SCHEMA_OF:
            return b""  # every prompt is replaced, so one may be missing
        content = self.disk.read(path)
        return None if path == SETTINGS and content and _is_permission_list(content) else content

    def names(self, folder: str) -> list[str]:
        return self.disk.names(folder)


def _is_permission_list(content: bytes) -> bool:
    try:
        value = parse(SETTINGS, content).value
    except InvalidFilesError:
        return False
    return isinstance(value, dict) and "permissions" in value and "merge_policy" not in value


@dataclass(frozen=True)
class Old:
    root: Path
    documents: dict[str, Document]
    has_settings: bool

    @classmethod
    def read(cls, root: Path) -> "Old":
        if not os.path.isfile(root / SCHEDULE):
            raise CannotStartError(f"{root} has no {SCHEDULE}. Give --from the top of the old control repo's clone.")
        found = inspect(files := _AsItCounts(DiskFiles(root)))
        # Version 2 never parsed a cron line. A job whose line is none becomes a manual one.
        if errors := [each for each in errors_in(found.problems) if "is no cron line" not in each.message]:
            lines = "".join(f"\n  {root}/{each}" for each in errors)
            raise CannotStartError(f"The old control files have errors, so nothing was made:{lines}")
        old = cls(root, found.documents, files.read(SETTINGS) is not None)
        if old.jobs and all("source" in job for job in old.jobs):
            raise CannotStartError(f'{root} needs no converting: each job has a "source". Run `loops init` in it.')
        return old

    def written(self, name: str) -> Json:
        """As the owner spelt it, for writing back."""
        return dict(self.documents[name].value)

    def tidied(self, name: str) -> Json:
        """In its usual spelling, for reading."""
        return dict(schema.check(self.documents[name], SCHEMA_OF[name])[0])

    @cached_property
    def jobs(self) -> list[Json]:
        return list(self.tidied(SCHEDULE)["loops"])

    @cached_property
    def repos(self) -> list[Json]:
        return list(self.tidied(REGISTRY)["repos"])

    @cached_property
    def registry(self) -> Registry:
        return Registry(
            tuple(
                Repo(each["owner"], each["name"], role=each.get("role", "rotation"), notes=each.get("notes", ""))
                for each in self.repos
            )
        )

    def prompt_of(self, job: Json) -> str:
        """On one line, however it was wrapped."""
        return " ".join(self._text(job.get("prompt")).split())

    def _text(self, path: str | None) -> str:
        content = DiskFiles(self.root).read(path) if path else None
        return "".join(f"{line.rstrip()}\n" for line in text_lines(content or b"")[0])

    @cached_property
    def calendar_domain(self) -> str | None:
        """What its calendar's UIDs end in: as last generated, or else from the repo's own name."""
        if uid := re.search(r"(?m)^UID:[^@\n]+@([\w.-]+)$", re.sub(r"\n[ \t]", "", self._text(CALENDAR))):
            return uid[1]
        listed = [(repo.owner, repo.name) for repo in self.registry.repos if repo.role == "read-only"]
        remote = re.findall(r"^(?:\w+://|\w+@).*[:/]([\w-]+)/([\w.-]+?)(?:\.git)?/?$", origin_of(Git(self.root)) or "")
        here = [each for each in listed if each[1] == self.root.name]
        own = listed if len(listed) == 1 else remote or here
        return f"{own[0][1]}.{own[0][0].lower()}" if own else None

    @cached_property
    def _entries(self) -> list[Path]:
        def refuse(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                raise CannotStartError(f"Cannot read {error.filename}: {error.strerror}.")

        walks = (os.walk(self.root / top, onerror=refuse) for top in (*HISTORY, "prompts", "docs"))
        found = (Path(folder, name) for walk in walks for folder, folders, names in walk for name in (*folders, *names))
        return sorted(path for path in found if ".git" not in path.relative_to(self.root).parts)

    @cached_property
    def carried(self) -> dict[str, Path]:
        """What comes over byte for byte, by its place in the new repo."""
        inner = (each.relative_to(self.root) for each in self._entries if each.is_file() and not each.is_symlink())
        files = {f"{'' if path.parts[0] in HISTORY else f'{ASIDE}/'}{path}": self.root / path for path in inner}
        files |= {f"{ASIDE}/{name}": self.root / name for name in (SCHEDULE, REGISTRY, *[SETTINGS] * self.has_settings)}
        files |= {STATE: self.root / STATE, f"{ASIDE}/{STATE}": self.root / STATE, KILLSWITCH: self.root / KILLSWITCH}
        return {path: file for path, file in files.items() if os.path.isfile(file)}

    @property
    def left_behind(self) -> list[str]:
        """Its own workflows, scripts and schemas among them. A link could lead to any file of the owner's."""
        taken = {".git", "calendar", *(path.relative_to(self.root).parts[0] for path in self.carried.values())}
        links = (str(path.relative_to(self.root)) for path in self._entries if path.is_symlink())
        return [
            *sorted(path.name + "/" * path.is_dir() for path in self.root.iterdir() if path.name not in taken),
            *links,
        ]
