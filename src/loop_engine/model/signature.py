"""Tells when two failures are the same one, whatever their times, paths and ids."""

import re

from loop_engine.model.result import Attempt, first_failure
from loop_engine.model.task import fingerprint

_PASSING_DETAILS = re.compile(
    r"""
      \d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?)?
    | \b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?\s+)?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\s+\d\d?\b
    | \b\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?:\s?[ap]m)?\b
    | \b\d+(?:\.\d+)?\s?(?:[mnµu]?s|secs?|seconds?|m|min|minutes?)\b | duration_ms:?\s*[\d.]+
    | (?<![\w.@~+-])(?=[\d./\\-]*[a-z])[\w.@~+-]*(?:[/\\][\w.@~+-]+)+/?(?::\d+)*
    | (?<=\w):\d+(?::\d+)?\b | \b(?:line|pid|port|seed|id)[\s=:]*\d+(?![\w-]) | \#\d+
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b0x[0-9a-f]+
    | \b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b | \b\d{9,}\b
    | \b[a-z]+_(?=[a-z]*\d)[a-z0-9]{12,}\b
    """,
    re.VERBOSE | re.IGNORECASE,
)


def signature(*texts: str) -> str:
    # Output is cut to its end, so its first line may begin anywhere.
    whole_lines = (re.sub(r"(?m)^\[\.\.\.\].*\n", "", text) for text in texts)
    return fingerprint(*(" ".join(_PASSING_DETAILS.sub("_", text).split()) for text in whole_lines))


def error_of(attempt: Attempt) -> str:
    """In full, as the next try would be shown it."""
    red = first_failure(attempt.checks)
    return f"{attempt.failure.text if attempt.failure else ''}\n{red.output if red else ''}".strip()
