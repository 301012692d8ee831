"""A repo's `notes`: its standing rules, its log lines, and the keys that could enforce a rule."""

import re
from dataclasses import dataclass
from itertools import pairwise

# A pipe in a short quotation is part of the text.
_QUOTED_OR_SEPARATOR = re.compile(r"""(?<![^\s(])(?:`[^`]{1,80}`|"[^"]{1,80}")(?!\w)|(?<!\S)(\|\|?)(?!\S)""")
# What the owner signed is a rule, dated or not.
_LOG_LINE = re.compile(r"(?:[A-Z]+:?\s+)?\d{4}-\d\d-\d\d\s*(?:\((?!(?i:owner)\b).{0,200}?\))?\s*:")
# A dated line that gives an order is one too, unlike one that only says that CI never starts.
_ORDER = re.compile(
    r"(?:[:.;!\n]|\s[-\u2013\u2014])\s*(?i:never(?! \w+ed\b| ran\b)|do not|don['\u2019]t|from now on)\b"
    r"|\b(?:NEVER|DO NOT|(?i:must not|must never))\b"
)
_KEYS = {
    "hide_paths": r"\b(never|not)\b.*\b(open|read|print|touch)\b|\bsecrets?\b",
    "allow_paths": r"(?<!-)\b(only|limited)\b",
    "hold_paths": r"\b(owner|hold|waits?|leave|report|stable|review)\b",
    "verify": r"\b(test|lint)(s?:| with\b)|\b(pytest|ruff|npm test|make test)\b",
    "setup": r"\b(install|requirements)\b",
}


@dataclass(frozen=True)
class Notes:
    rules: tuple[str, ...]
    log: tuple[str, ...]
    standing: str  # the rules with the separators that they had, since one may be a command's `||`


def split(notes: str) -> Notes:
    """A segment that is not plainly a log line is a rule: one too many only stops merges."""
    cuts = [match.span() for match in _QUOTED_OR_SEPARATOR.finditer(notes) if match[1]]
    rules: list[str] = []
    log, standing = [], ""
    for (separator, start), (end, _) in pairwise([(0, 0), *cuts, (len(notes), 0)]):
        if _LOG_LINE.match(text := notes[start:end].strip()) and not _ORDER.search(text):
            log.append(text)
        elif text:
            standing += f" {notes[separator:start]} {text}" if rules else text
            rules.append(text)
    return Notes(tuple(rules), tuple(log), standing)


def keys_for(rule: str) -> list[str]:
    """Hints for the owner, by the rule's words."""
    return [key for key, words in _KEYS.items() if re.search(words, rule, re.IGNORECASE)]
