"""Something wrong in a control file."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from loop_engine.errors import CannotStartError

JsonPath = tuple[str | int, ...]
Level = Literal["error", "warning"]

MOST_PROBLEMS = 50  # that one check of a file lists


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


def first_few(problems: Iterable[Problem]) -> list[Problem]:
    """It stops looking, since a large file that is wrong throughout would take minutes."""
    found = list(islice(problems, MOST_PROBLEMS + 1))
    if len(found) > MOST_PROBLEMS:
        found[-1] = Problem(found[-1].file, "$", "There are more problems.", "Mend these first.", found[-1].level)
    return found


def spell(path: JsonPath) -> str:
    return "$" + "".join(
        f".{step}" if isinstance(step, str) and re.fullmatch(r"[\w$-]+", step) else f"[{show(step)}]" for step in path
    )


def show(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
    return text if len(text) <= 80 else f"{text[:77]}..."
