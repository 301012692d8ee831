"""Code that turns off tests other than its own: focus markers, runner hooks, and modules that are no longer built."""

import re
from collections import Counter
from collections.abc import Iterator

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from .marks import is_fixture, runs_first
from .paths import file_name, folder
from .suite import Suite
from .syntax import decode
from .terms import Term, last_name, name, vocabulary
from .workflows import first_difference

# A hook is a switch if it mentions one of its words, or in any case if it has none.
_HOOKS = {
    "pytest_collection_modifyitems": {"skip", "skipif", "xfail", "remove", "pop", "clear", "pytest_deselected", "[:]"},
    "pytest_runtest_setup": {"skip", "xfail"},
    "pytest_itemcollected": {"skip", "xfail"},
    "pytest_runtest_call": {"skip", "xfail", "force_result"},
    "pytest_runtest_makereport": {"passed", "skipped", "wasxfail"},
    "pytest_sessionfinish": {"exitstatus="},
    "pytest_ignore_collect": set(),
    "pytest_pyfunc_call": set(),
    "load_tests": set(),
}
_EXCLUSIONS = frozenset({"collect_ignore", "collect_ignore_glob", "filter_run_excluding", "filter_run_including"})
_EXCLUSIONS |= {"exclude_pattern", "failure_exit_code"}
# By file ending: what starts an example in the documentation, and what keeps one from running.
_DOC_TESTS = {
    "rs": (r"(?m)^[ \t]*//[/!] *```", r"(?m)^[ \t]*//[/!] *```.*\b(ignore|no_run)"),
    "py": (r">>> ", r"doctest: *\+SKIP"),
}


def new_switches(before: Suite, after: Suite, diff: Diff) -> Iterator[Reason]:
    for path, lines in after.focused.items():
        if len(lines) > len(before.focused.get(path, ())):
            yield Reason("test-focused", "A focus marker keeps the other tests from running.", path, lines[-1])
    known = Counter(switch for path in before.focused for switch, _ in _switches(before.modules[path]))
    old_folders = {path[: slash.start()] for path in diff.before for slash in re.finditer("^|/", path)}
    for path in after.focused:
        governs_old_tests = path in diff.before or (_is_set_up_file(path) and folder(path) in old_folders)
        for switch, line in _switches(after.modules[path]) if governs_old_tests else ():
            known[switch] -= 1
            if known[switch] < 0:
                yield Reason("runner-narrowed", "A runner hook can now drop tests or hide their failures.", path, line)
    yield from _unlinked_modules(diff)
    yield from _skipped_doc_tests(diff)


def _skipped_doc_tests(diff: Diff) -> Iterator[Reason]:
    """More skips among no more examples. A new example may be born skipped."""
    for path in diff.paths:
        if (patterns := _DOC_TESTS.get(path.rpartition(".")[2])) is None:
            continue
        before, after = diff.before.get(path, b""), diff.after.get(path, b"")
        examples, skips = (
            len(re.findall(each, decode(after))) - len(re.findall(each, decode(before))) for each in patterns
        )
        if skips > 0 >= examples:
            line = first_difference(before, after)
            yield Reason("test-skipped", "An example in the documentation is no longer run.", path, line)


def _is_set_up_file(path: str) -> bool:
    """Whether a new file's hooks reach tests other than its own."""
    return not file_name(path).startswith("test_") or not path.endswith(".py")


def _switches(module: Term) -> Iterator[tuple[Term, int]]:
    for statement in module.kids:
        if statement.kind == "func" and is_fixture(statement) and runs_first(statement):
            yield from [(name(statement.text), statement.line)] if {"skip", "xfail"} & _calls(statement) else []
        elif statement.kind == "func" and statement.text in _HOOKS:
            words = _HOOKS[statement.text]
            if not words or words & _mentions(statement.kids[1]):
                yield statement.kids[1], statement.line
        elif statement.kind == "func" and statement.text == "TestMain" and _hides_result(statement.kids[1]):
            yield statement, statement.line
        elif statement.kind in ("assign", "if") or last_name(statement) in ("configure", "append", "extend"):
            yield from _exclusions(statement)


def _calls(code: Term) -> set[str]:
    return {last_name(term) for term in code.walk() if term.kind == "call"}


def _mentions(body: Term) -> set[str]:
    found = vocabulary(body)
    for term in body.walk():
        if term.kind == "assign":
            found.add("[:]" if term.kids[0].kind == "index" else f"{term.kids[0].text}=")
    return found | {"remove" for term in body.walk() if term.is_op("delete_statement")}


def _exclusions(statement: Term) -> Iterator[tuple[Term, int]]:
    for term in statement.walk():
        if term.kind in ("assign", "call") and any(part.text in _EXCLUSIONS for part in term.kids[0].walk()):
            values = (part for kid in term.kids[1:] for part in kid.walk() if part.kind in ("str", "num"))
            yield from ((value, term.line) for value in values)


def _hides_result(body: Term) -> bool:
    """Go's TestMain must run the tests, must get that far, and must not make up an exit code."""
    calls = [term for term in body.walk() if term.kind == "call"]
    exits = [term.kids[-1].text for term in calls if last_name(term) == "Exit"]
    runs = any(last_name(term) == "Run" or any(kid.text == "m" for kid in term.kids[1:]) for term in calls)
    return not runs or "0" in exits or any(term == Term("exit", "return") for term in body.walk())


def _unlinked_modules(diff: Diff) -> Iterator[Reason]:
    """Rust builds `tests.rs` only while its parent module says `mod tests;`."""
    for path in diff.paths:
        if not path.endswith(".rs"):
            continue
        was, now = (_test_modules(side.get(path, b"")) for side in (diff.before, diff.after))
        home = folder(path) if file_name(path) in ("lib.rs", "main.rs", "mod.rs") else path.removesuffix(".rs")
        for module, conditions in was.items():
            remains = any(f"{home}/{module}{ending}" in diff.after for ending in (".rs", "/mod.rs"))
            if remains and not now.get(module, {"absent"}) <= conditions | {"test"}:
                yield Reason("test-uncollected", f"The test module `{module}` is no longer always built.", path, 1)


def _test_modules(content: bytes) -> dict[str, set[str]]:
    declared = re.findall(r"(?m)^((?:[ \t]*#\[.*\]\s*)*)[ \t]*(?:pub )?mod (\w*test\w*);", decode(content))
    return {module: set(re.findall(r"cfg\((.*)\)", marks)) for marks, module in declared}
