"""Writes to the terminal. Text from repos and agents must not steer it, nor the Actions runner that reads it."""

import json
import logging
import re
import sys
from typing import TextIO

from loop_engine.run import logbook

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WORKFLOW_COMMAND = re.compile(r"(?m)^(\s*:)(?=:)|(##)(?=\[)")


def say(text: str = "", stream: TextIO | None = None, *, style: str = "") -> None:
    """`style` is a terminal's code for a colour or a weight."""
    stream = stream or sys.stdout
    text = _WORKFLOW_COMMAND.sub(r"\g<0> ", _CONTROL_CHARACTERS.sub("?", text))
    text = text.encode(stream.encoding, "replace").decode(stream.encoding)
    print(f"\x1b[{style}m{text}\x1b[0m" if style else text, file=stream, flush=True)


def warn(*texts: str) -> None:
    for text in texts:
        say(f"warning: {text}", sys.stderr)


def complain(text: str) -> None:
    say(f"error: {text}", sys.stderr)


def say_json(value: object) -> None:
    import msgspec

    print(json.dumps(msgspec.to_builtins(value), indent=2).replace("##[", "#\\u0023["))


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # What is not shown on a terminal is kept, and read on another day.
        formatter, task = logging.Formatter(), logbook.current_task()
        time = formatter.formatTime(record, "%H:%M:%S" if sys.stderr.isatty() else "%Y-%m-%dT%H:%M:%S%z")
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}:"
        for line in formatter.format(record).split("\n"):
            parts = time, logbook.current_run(), "" if line.startswith(task) else task, level, line
            say(" ".join(filter(None, parts)), sys.stderr)


def start_logging() -> None:
    logger = logging.getLogger("loop_engine")
    logger.addHandler(_Handler())
    logger.setLevel(logging.INFO)
