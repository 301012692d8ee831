"""Counts, costs and spans of time, in words."""

from datetime import timedelta
from itertools import pairwise

from loop_engine.model.result import Usage

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dollars(amount: float) -> str:
    return f"${amount:,.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def span(length: timedelta) -> str:
    """In its largest unit, and the next if that says much."""
    seconds = round(abs(length.total_seconds()))
    for (unit, size), (smaller, part) in pairwise(_UNITS):
        if whole := seconds // size:
            rest = seconds % size // part
            return f"{whole} {unit}" + f" {rest} {smaller}" * (rest > 0 and whole < 10)
    return f"{seconds} s"


def cost(usage: Usage) -> str:
    tokens = "tokens unknown" if usage.tokens is None else counted(usage.tokens, "token")
    return f"{tokens}, {'cost unknown' if usage.usd is None else dollars(usage.usd)}"


def start_of(text: str, longest: int) -> str:
    """On one line."""
    line = " ".join(text.split())
    return line if len(line) <= longest else f"{line[: longest - 3].rstrip()}..."
