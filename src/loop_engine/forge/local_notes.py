"""What a branch cannot say about itself as a PR. It is kept in the target's git folder, outside its history."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import msgspec

from loop_engine.model.hosting import Check


@dataclass
class Notes:
    title: str = ""
    body: str = ""
    closed: bool = False
    labels: list[str] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    checked_with: str = ""  # fingerprint of the head and the commands
    check_output: str = ""


@dataclass(frozen=True)
class NotesFile:
    path: Path

    def read(self) -> Notes | None:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=Notes)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    @contextmanager
    def edit(self) -> Iterator[Notes]:
        notes = self.read() or Notes()
        yield notes
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(uuid4().hex)
        text = json.dumps(msgspec.to_builtins(notes), indent=2, ensure_ascii=False)
        draft.write_text(f"{text}\n", "utf-8", errors="replace")  # a comment may name a file that is not UTF-8
        draft.replace(self.path)
