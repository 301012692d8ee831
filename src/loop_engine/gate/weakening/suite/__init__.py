"""Reads the changed tests of one tree, with the helpers that they lean on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from ..checks import Check, Guard
from ..files import UnreadableError, read_code, split_inline_tests
from ..languages import GO, RUST, Language, language_of
from ..marks import TESTS, marked, runs_first
from ..paths import Role, file_name, folder, is_collected, role_of
from ..syntax import decode
from ..terms import NOTHING, Term, is_literal, links, name
from .collector import Collector
from .runner import Runner
from .scope import Scope
from .walker import TooComplexError

_MOST_SUPPORT_FILES = 24  # each unchanged file costs a call to git
_DEFINITION = re.compile(r"""\b(?:def|func|function|fn|class|const|void|shared_examples\w*)\s+["']?(\w+)""")


@dataclass
class Suite:
    checks: list[Check] = field(default_factory=list)
    modules: dict[str, Term] = field(default_factory=dict)
    focused: dict[str, list[int]] = field(default_factory=dict)
    unreadable: dict[str, int] = field(default_factory=dict)  # with the line


def defined_in(code: str) -> set[str]:
    return set(_DEFINITION.findall(code))


def support_files(
    tests: Sequence[tuple[str, bytes]], changed: set[str], files: Mapping[str, bytes]
) -> dict[str, bytes]:
    """The unchanged test code that defines something which the changed tests use."""
    mentioned, wanted = {"conftest", "spec_helper", "test_helper"}, set[str]()
    for code in (decode(content) for _, content in tests):
        used = set(re.findall(r"\w+", code))
        mentioned |= used
        wanted |= used - defined_in(code)  # another file's definition may be a namesake
    packages = {_package(path) for path, _ in tests}
    candidates = [
        path
        for path in files
        if path not in changed and language_of(path) and _package(path) in packages and role_of(path) is Role.TEST
        if language_of(path) is GO or (_module_name(path) in mentioned and _is_support(path))
    ]
    candidates.sort(key=lambda path: not re.search(r"help|util|common|conftest", path))
    contents = {path: files[path] for path in candidates[:_MOST_SUPPORT_FILES]}
    return {path: content for path, content in contents.items() if wanted & defined_in(decode(content))}


def read_suite(
    changed: Mapping[str, bytes], support: Mapping[str, bytes], runner: Runner, old: Suite | None = None
) -> Suite:
    """A helper that was read by itself in the `old` suite is read so again, even if a test now leads to it."""
    suite = Suite()
    for path, content in {**support, **changed}.items():
        try:
            suite.modules[path] = _tests_in(path, content)
        except UnreadableError as error:
            suite.unreadable |= {path: error.line} if path in changed else {}
            with suppress(UnreadableError):
                suite.modules[path] = _tests_in(path, content, forgiving=True)
    shared = _shared_scopes(suite.modules)
    module_names = frozenset(_module_name(path) for path in suite.modules if _is_support(path))
    collectors = {}
    for path in filter(suite.modules.__contains__, changed):
        collectors[path] = Collector(path, _language(path), module_names, runner.excluded_tags(path))
        guards = [Guard("uncollected", name(why), 1) for why in runner.doubts(path)]
        try:
            collectors[path].collect(suite.modules[path], shared[_package(path)], guards, _autouse(path, suite.modules))
        except (TooComplexError, RecursionError):
            suite.unreadable[path] = 1
    followed = {function for collector in collectors.values() for function in collector.followed}
    lone = {check.test.own_title for check in (old.checks if old else ()) if check.test.is_helper}
    for path, collector in collectors.items():
        try:
            collector.collect_helpers(followed, lone)
        except (TooComplexError, RecursionError):
            suite.unreadable[path] = 1
        suite.checks += collector.checks
        suite.focused[path] = sorted(set(collector.focused))
    return suite


@lru_cache(maxsize=4 * _MOST_SUPPORT_FILES)  # both trees read the same support files
def _tests_in(path: str, content: bytes, *, forgiving: bool = False) -> Term:
    module = read_code(content, _language(path), forgiving=forgiving)
    return module if role_of(path) is Role.TEST else split_inline_tests(module)[0]


def _language(path: str) -> Language:
    language = language_of(path)
    assert language is not None, "only code is read as tests"
    return language


def _package(path: str) -> tuple[str, str]:
    language = _language(path)
    return language.name, folder(path) if language.package_scope else ""


def _module_name(path: str) -> str:
    stem = file_name(path).partition(".")[0]
    return file_name(folder(path)) if stem in ("mod", "index", "__init__") else stem


def _is_support(path: str) -> bool:
    is_named_so = re.search(r"(?i)help|util|common|base|abstract|support", path) is not None
    is_rust_module = language_of(path) is RUST and role_of(path) is Role.TEST and "src/" in path
    return is_named_so or is_rust_module or not is_collected(path)


def _shared_scopes(modules: Mapping[str, Term]) -> dict[tuple[str, str], Scope]:
    scopes: dict[tuple[str, str], Scope] = defaultdict(Scope)
    for path, module in sorted(modules.items()):
        if role_of(path) is Role.TEST and (_language(path).package_scope or _is_support(path)):
            _share(module.kids, scopes[_package(path)])
    return scopes


def _share(statements: Iterable[Term], scope: Scope) -> None:
    for statement in statements:
        if statement.kind in ("func", "class") and statement.text and not marked(statement, *TESTS):
            scope.define(statement)
        if statement.kind == "block":
            _share(statement.kids, scope)
        elif statement.kind == "class":
            members = statement.kids[1].kids
            _share((each for each in members if each.kind != "assign" or each.kids[0].text.isupper()), scope)
        elif statement.kind == "assign":
            target, value = statement.kids
            if value.kind == "func" or is_literal(value) or any(word == "mark" for word, _ in links(value)):
                scope.bind(name(target.text), value)


def _autouse(path: str, modules: Mapping[str, Term]) -> list[Term]:
    """The fixtures that a conftest.py above this file applies to all its tests."""
    parents = path.split("/")[:-1]
    conftests = ("/".join([*parents[:depth], "conftest.py"]) for depth in range(len(parents) + 1))
    definitions = (term for each in conftests if each != path for term in modules.get(each, NOTHING).kids)
    return [term for term in definitions if term.kind == "func" and runs_first(term)]
