"""What the Actions runner tells us, and the files through which we answer."""

import os
from dataclasses import dataclass
from pathlib import Path

from loop_engine.errors import LoopError
from loop_engine.forge.github.host import Host
from loop_engine.model.markdown import fenced


class NothingToDoError(LoopError):
    """No failure: the Actions job stays green."""

    exit_code = 0


@dataclass(frozen=True)
class ActionsRun:
    id: str
    attempt: str
    is_scheduled: bool
    url: str

    @classmethod
    def this(cls) -> "ActionsRun":
        env = os.environ
        number = env.get("GITHUB_RUN_ID", "0")
        url = f"{Host.of(env).server}/{env.get('GITHUB_REPOSITORY')}/actions/runs/{number}"
        is_scheduled = env.get("GITHUB_EVENT_NAME") == "schedule" or env.get("LOOPS_CATCH_UP") == "true"
        return cls(number, env.get("GITHUB_RUN_ATTEMPT", "1"), is_scheduled, url)

    @property
    def holder(self) -> str:
        return f"actions-{self.id}-{self.attempt}"


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{text}\n")


def set_output(name: str, line: str) -> None:
    _append("GITHUB_OUTPUT", f"{name}={line}")


def summarise(markdown: str = "", *, text: str = "") -> None:
    """`text` may come from anywhere, and is shown as it is."""
    _append("GITHUB_STEP_SUMMARY", "\n\n".join(filter(None, (markdown, text and fenced(text[:100_000])))) + "\n")


def annotate(level: str, message: str, file: str | None = None, line: int | None = None) -> None:
    def escaped(text: str, also: str = "") -> str:
        return "".join(f"%{ord(letter):02X}" if letter in f"%\r\n{also}" else letter for letter in text)

    place = ",".join(f"{name}={escaped(str(value), ':,')}" for name, value in (("file", file), ("line", line)) if value)
    print(f"::{level}{' ' * bool(place)}{place}::{escaped(message)}", flush=True)
