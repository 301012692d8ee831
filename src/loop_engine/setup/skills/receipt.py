"""What each install did. It may come with a stranger's repo, so it can name nothing but files of skills."""

import json
from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from loop_engine.errors import CannotStartError
from loop_engine.setup.skills.harnesses import HARNESSES
from loop_engine.setup.skills.pack import Content
from loop_engine.setup.skills.target import STORE, BlockedError, Target

RECEIPT, BACKUPS = f"{STORE}/receipt.json", f"{STORE}/backups"

_NAME = r"/[^./\x00-\x1f][^/\x00-\x1f]*"  # not hidden, which rules out .. and .git
File = Annotated[str, msgspec.Meta(pattern=rf"\A\.(claude|agents)/skills({_NAME}){{2,}}\Z")]
Folder = Annotated[str, msgspec.Meta(pattern=rf"\A\.(claude|agents)(/skills({_NAME})*)?\Z")]
Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]


@dataclass(frozen=True)
class Change:
    path: File
    before: Digest | None  # None: there was no file
    after: Digest | None
    mode_before: Annotated[int, msgspec.Meta(ge=0, le=0o777)] = 0o644

    @property
    def backup(self) -> str | None:
        return f"{BACKUPS}/{self.before}" if self.before else None


@dataclass(frozen=True)
class Install:
    harness: str
    engine: str
    state: Literal["started", "done", "undone"]  # an undone one holds only what rollback had to leave
    files: dict[File, Digest]  # the whole pack, with the files that were there already
    changes: tuple[Change, ...]
    folders: tuple[Folder, ...]  # that it made

    def __post_init__(self) -> None:
        if self.harness not in HARNESSES:
            raise ValueError(f'Unknown harness "{self.harness}"')


@dataclass(frozen=True)
class _Receipt:
    version: Literal[1]
    installs: list[Install]  # oldest first


def read_receipt(target: Target) -> list[Install]:
    try:
        content = target.read(RECEIPT)
        return msgspec.convert(json.loads(content.data), _Receipt).installs if content else []
    except (BlockedError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise CannotStartError(
            f"The receipt {target.root / RECEIPT} cannot be used: {error}. "
            f"Nothing was changed. Mend it, or move {STORE} away to start afresh."
        ) from None


def write_receipt(target: Target, installs: list[Install]) -> None:
    if installs:
        target.write(RECEIPT, Content(msgspec.json.format(msgspec.json.encode(_Receipt(1, installs))) + b"\n", 0o644))
    else:
        target.remove(RECEIPT)


def standing(installs: list[Install], folder: str) -> list[Install]:
    """Those into one skills folder that no rollback has undone."""
    return [each for each in installs if each.state != "undone" and HARNESSES[each.harness].folder == folder]


def skill_of(path: str) -> str:
    return path.split("/")[2]
