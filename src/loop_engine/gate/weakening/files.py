"""Reads one file's code, and parts Rust's inline tests from the source around them."""

import re
from collections.abc import Mapping

from loop_engine.model.diff import FILE_MODES

from .languages import RUST, Language, language_of
from .marks import TESTS, cfg_conditions, marked
from .paths import Role, role_of
from .syntax import Reader, decode, first_error, parse
from .terms import NOTHING, Term, name

_LARGEST_FILE = 2_000_000


class UnreadableError(Exception):
    def __init__(self, line: int = 1) -> None:
        self.line = line


def is_regular(mode: str | None) -> bool:
    """A link's content is a path, and a submodule has none."""
    return mode in FILE_MODES


def holds_tests(path: str, files: Mapping[str, bytes]) -> bool:
    if role_of(path) is Role.TEST:
        return True
    has_inline_tests = language_of(path) is RUST and role_of(path) is not Role.TEST_DATA
    return has_inline_tests and re.search(rb"#\[[^\]\n]*test", files[path]) is not None


def read_code(content: bytes, language: Language, *, forgiving: bool = False) -> Term:
    """With `forgiving`, whatever can be made out of a file with syntax errors."""
    if len(content) > _LARGEST_FILE:
        raise UnreadableError
    root = parse(language.grammar, decode(content))
    if root.has_error:
        root = parse(language.grammar, language.respell(decode(content)))
    if not forgiving and (line := first_error(root)):
        raise UnreadableError(line)
    try:
        return Reader(language.shapes).read(root)
    except (RecursionError, IndexError, ValueError):  # nested too deeply, or a node that an error left incomplete
        raise UnreadableError from None


def split_inline_tests(module: Term) -> tuple[Term, Term]:
    """A Rust module's tests, and the rest of it."""
    tests, source = [], []
    for item in module.kids:
        is_test_only = name("test") in cfg_conditions(marked(item, "cfg") or NOTHING)
        if is_test_only or marked(item, *TESTS) or (item.kind == "class" and item.text in ("test", "tests")):
            tests.append(item)
        elif item.kind == "class":
            inside, rest = split_inline_tests(item.kids[1])
            tests.append(item.with_kids((item.kids[0], inside, item.kids[2])))
            source.append(rest)
        else:
            source.append(item)
    return module.with_kids(tests), module.with_kids(source)
