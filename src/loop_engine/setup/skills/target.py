"""The project or home that skills go into. Every read and write passes here, so none leaves it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.setup.skills.pack import Content

STORE = ".loop-skills"  # outside the skill folders, where a harness would take a backup for a skill


class BlockedError(LoopError):
    """Something stands where a folder or a plain file should be."""


def folders_above(path: str) -> list[str]:
    """Outermost first."""
    return [str(folder) for folder in reversed(PurePosixPath(path).parents[:-1])]


def _holds_skills(link: str, real: Path) -> bool:
    """Or a stranger's link and receipt together could reach any file of the project."""
    if link.startswith(STORE) or ".git" in map(str.lower, real.parts):
        return False
    depth = link.count("/")  # 1 for the skills folder itself
    return depth == 0 or real.parts[-depth:][:1] == ("skills",)


@dataclass(frozen=True)
class Target:
    root: Path

    @classmethod
    def at(cls, folder: Path) -> "Target":
        if not os.path.isdir(folder):
            raise CannotStartError(f"{folder} is not a folder. Give --target a project that exists, or pass --user.")
        return cls(folder.resolve())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The folder itself is the lock, so that taking it writes nothing."""
        descriptor = os.open(self.root, os.O_RDONLY)
        try:
            with suppress(OSError):  # NFS cannot lock a folder
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def locate(self, path: str) -> Path:
        """A skill's folders may be links within the target, as from .claude/skills to .agents/skills."""
        for folder in folders_above(path):
            place = self.root / folder
            if place.is_symlink():
                real = Path(os.path.realpath(place))
                if not real.is_relative_to(self.root):
                    raise BlockedError(f"{folder} is a symlink that leads out of the target")
                if not _holds_skills(folder, real.relative_to(self.root)):
                    raise BlockedError(f"{folder} is a symlink to something other than skills")
            if os.path.lexists(place) and not os.path.isdir(place):
                raise BlockedError(f"{folder} is not a folder")
        if (self.root / path).is_symlink():
            raise BlockedError(f"{path} is a symlink")
        return (self.root / path).resolve()

    def read(self, path: str) -> Content | None:
        try:
            if not (place := self.locate(path)).exists():
                return None
            if not place.is_file():
                raise BlockedError(f"{path} is not a plain file")
            return Content.of(place)
        except OSError as error:
            raise BlockedError(f"{path} cannot be read ({error.strerror})") from None

    def digest(self, path: str) -> str | None:
        return content.digest if (content := self.read(path)) else None

    def write(self, path: str, content: Content) -> None:
        """All or nothing. Renaming also spares a hard link's other names."""
        place = self.locate(path)
        place.parent.mkdir(parents=True, exist_ok=True)
        draft = self.clear_draft(path)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content.data)
            file.flush()
            os.fchmod(file.fileno(), content.mode)
            os.fsync(file.fileno())
        draft.replace(place)

    def clear_draft(self, path: str) -> Path:
        place = self.locate(path)
        draft = place.with_name(f".{place.name}.loops-draft")
        if os.path.lexists(draft):
            draft.unlink()
        return draft

    def remove(self, path: str) -> None:
        self.clear_draft(path)
        self.locate(path).unlink(missing_ok=True)

    def remove_if_empty(self, folder: str) -> None:
        with suppress(OSError, BlockedError):
            self.locate(folder).rmdir()

    def has(self, path: str) -> bool:
        return os.path.lexists(self.root / path)
