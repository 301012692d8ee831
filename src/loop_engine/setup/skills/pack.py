"""The skills that this engine ships."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from loop_engine.errors import CannotStartError
from loop_engine.run.instructions import SHIPPED

SHIPPED_SKILLS = SHIPPED / "prompts/skills"


@dataclass(frozen=True)
class Content:
    data: bytes
    mode: int

    @classmethod
    def of(cls, path: Path) -> "Content":
        return cls(path.read_bytes(), path.stat().st_mode & 0o777)

    @property
    def digest(self) -> str:
        return sha256(self.data).hexdigest()


Pack = dict[str, Content]  # by path, such as loop-build/SKILL.md


def read_pack(folder: Path = SHIPPED_SKILLS) -> Pack:
    pack = {}
    for path in sorted(path for skill in folder.glob("*/SKILL.md") for path in skill.parent.rglob("*")):
        inner = path.relative_to(folder)
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in inner.parts):
            pack[str(inner)] = Content(path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644)
    if not pack:
        raise CannotStartError(f"{folder} holds no skills. Install Loop Engine again.")
    return pack
