"""What happened to the production code: whether it really changed, and whether it now looks out for tests."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from .files import UnreadableError, read_code, split_inline_tests
from .languages import RUST, Language, language_of
from .paths import Role, role_of
from .syntax import decode, parse
from .terms import NOTHING, Term


class SourceChange:
    """Worked out only when a test's edit needs it as an excuse."""

    def __init__(self, diff: Diff) -> None:
        self._sides = (diff.before, diff.after)
        self._paths = [path for path in diff.paths if role_of(path) is Role.SOURCE]

    @cached_property
    def exists(self) -> bool:
        """A comment or a reformatting is no change."""
        return any(self._differs(path) for path in self._paths)

    @cached_property
    def words(self) -> set[str]:
        """The names and numbers that the source now uses more often, or less."""
        before, after = self._word_counts
        changed = {*(before - after), *(after - before)}
        return changed | {f"{word}?" for word in changed}  # Ruby's predicates

    @cached_property
    def renamed(self) -> set[str]:
        """The words that are only in the old source or only in the new, if there are both."""
        before, after = (counts.keys() for counts in self._word_counts)
        return set(before ^ after) if before - after and after - before else set()

    @cached_property
    def _word_counts(self) -> list[Counter[str]]:
        texts = ("\n".join(_shipped_text(path, side.get(path, b"")) for path in self._paths) for side in self._sides)
        return [Counter(re.findall(r"\d+\.\d+|\w+", text)) for text in texts]

    def _differs(self, path: str) -> bool:
        before, after = (side.get(path, b"") for side in self._sides)
        language = language_of(path)
        if language is None:
            return before.split() != after.split()
        try:
            return _shipped_code(before, language) != _shipped_code(after, language)
        except UnreadableError:
            return before != after


def _shipped_text(path: str, content: bytes) -> str:
    return decode(content).partition("#[cfg(test)]\nmod")[0] if language_of(path) is RUST else decode(content)


def _shipped_code(content: bytes, language: Language) -> list[Term]:
    module = read_code(content, language)
    shipped = split_inline_tests(module)[1] if language is RUST else module
    return [term for term in shipped.kids if term != NOTHING]


def test_detection(diff: Diff) -> Iterator[Reason]:
    sources = [
        (path, language) for path in diff.paths if role_of(path) is Role.SOURCE and (language := language_of(path))
    ]
    known = Counter(found for path, language in sources for found, _ in _probes(diff.before.get(path, b""), language))
    for path, language in sources:
        for found, line in _probes(diff.after.get(path, b""), language):
            known[found] -= 1
            if known[found] < 0:
                yield Reason("test-detection", "Production code now checks whether a test is running it.", path, line)


def _probes(content: bytes, language: Language) -> Iterator[tuple[str, int]]:
    text = decode(content)
    matches = list(re.finditer(language.under_test, text, re.VERBOSE))
    root = parse(language.grammar, text) if matches else None
    for match in matches:
        start = len(text[: match.start()].encode())
        node = root and root.descendant_for_byte_range(start, start + 1)
        is_prose = node and ("comment" in node.type or (node.parent and (node.parent.text or b"").startswith(b'"""')))
        if not is_prose:
            yield re.sub(r"\W", "", match[0]), text.count("\n", 0, match.start()) + 1
