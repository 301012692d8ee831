"""Asks the owner at the terminal. It speaks on stderr, since stdout may be JSON."""

import sys

from loop_engine.attempt.attendant import StoppedError
from loop_engine.cli.output import say


def ask_the_owner(heading: str, result: str) -> str | None:
    say(f"\n===== {heading} =====\n{result}\n", sys.stderr)
    while True:
        answer = " ".join(_answer("Go on, revise or stop? [g/r/s]").split())
        choice, _, words = answer.partition(" ")
        # "go back" and "yes but shorter" are no consent.
        if answer.lower() in ("g", "go", "go on", "y", "yes"):
            return None
        if choice.lower() in ("s", "stop"):
            raise StoppedError
        if choice.lower() in ("r", "revise") and (words := words.strip() or _answer("What should be different?")):
            return words


def _answer(question: str) -> str:
    """Silence is no consent: where the input has ended, the work stops."""
    print(question, end=" ", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        raise StoppedError
    return line.strip()
