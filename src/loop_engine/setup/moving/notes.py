"""A repo's `notes`: its standing rules, its log lines, and the keys that could enforce a rule."""

import re
from dataclasses import dataclass

# A pipe in a short quotation is part of the text.
_QUOTED_OR_SEPARATOR = re.compile(r"""(?<![^\s(])(?:`[^`]{1,80}`|"[^"]{1,80}")(?!\w)|(?<!\S)(\|\|?)(?!\S)""")
# What the owner signed is a rule, dated or not.
_LOG_LINE = re.compile(r"(?:[A-Z]+:?\s+)?\d{4}-\d\d-\d\d\s*(?:\((?!(?i:owner)\b).{0,200}?\))?\s*:")
_KEYS = {
    "hide_paths": r"\b(never|not)\b.*\b(open|read|print|touch)\b|\bsecrets?\b",
    "allow_paths": r"\b(only|limited)\b",
    "hold_paths": r"\b(owner|hold|waits?|leave|report|stable|review)\b",
    "verify": r"\b(tests?|lint)\b",
    "setup": r"\b(install|requirements)\b",
}


@dataclass(frozen=True)
class Notes:
    rules: tuple[str, ...]
    log: tuple[str, ...]


def split(notes: str) -> Notes:
    """A segment that is not plainly a log line is a rule: one too many only stops merges."""
    cuts = [match.span() for match in _QUOTED_OR_SEPARATOR.finditer(notes) if match[1]]
    edges = [0, *(edge for cut in cuts for edge in cut), len(notes)]
    segments = [text for start, end in zip(edges[::2], edges[1::2], strict=True) if (text := notes[start:end].strip())]
    return Notes(
        tuple(each for each in segments if not _LOG_LINE.match(each)), tuple(filter(_LOG_LINE.match, segments))
    )


def keys_for(rule: str) -> list[str]:
    """Hints for the owner, by the rule's words."""
    return [key for key, words in _KEYS.items() if re.search(words, rule, re.IGNORECASE)]
