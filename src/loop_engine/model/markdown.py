"""Makes text from repos, logs and agents safe to put in Markdown: it renders as itself and mentions no one."""

import re


def fenced(text: str) -> str:
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}text\n{text.strip()}\n{fence}"


def inert(text: str) -> str:
    """One line, as a code span."""
    line = " ".join(text.split())
    fence = "`" * (_longest_run(line) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
