"""Something wrong in a control file."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from loop_engine.errors import CannotStartError

JsonPath = tuple[str | int, ...]
Level = Literal["error", "warning"]


@dataclass(frozen=True)
class Problem:
    file: str
    path: str
    message: str
    fix: str
    level: Level = "error"
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.path}: {self.message} {self.fix}"


class InvalidFilesError(CannotStartError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__("\n  ".join(["The control files have errors:", *map(str, self.problems)]))


def spell(path: JsonPath) -> str:
    return "$" + "".join(
        f".{step}" if isinstance(step, str) and re.fullmatch(r"[\w$-]+", step) else f"[{show(step)}]" for step in path
    )


def show(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else f"{text[:77]}..."
