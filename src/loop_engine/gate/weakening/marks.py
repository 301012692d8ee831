"""Reads decorators, annotations, attributes and modifiers: which of them skip a test, and which give it rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from .checks import Guard, guards_for
from .claims import words
from .folding import negate, rows_of
from .terms import (
    FALSE,
    NOTHING,
    NULL,
    TRUE,
    Term,
    keywords,
    last_name,
    listing,
    name,
    number,
    op,
    pair,
    positional,
    string,
)

TESTS = frozenset({"Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate", "Theory", "Property"})
TESTS |= {"test", "rstest", "test_case", "wasm_bindgen_test", "quickcheck", "then", "Then"}
_MOST_RUNS = 300
_NEVER = frozenset({"skip", "xfail", "expectedfailure", "disabled", "ignore", "todo", "pending", "failing", "fails"})
_NEVER |= {"fixme", "nottest"}
_CONDITIONAL = frozenset({"skip", "xfail", "disabled", "enabled", "requires", "needs"})
_SET_UP = frozenset({"setup", "setupclass", "setupmethod", "setupfunction", "setupmodule", "asyncsetup", "setuptest"})
_SET_UP |= {"before", "beforeeach", "beforeall", "beforeclass", "beforemethod"}


@dataclass(frozen=True)
class Row:
    """One run of a parametrised test. Its arguments are positional, or pairs where the table names them."""

    arguments: tuple[Term, ...]
    marks: tuple[Term, ...] = ()


def arguments_of(mark: Term) -> tuple[Term, ...]:
    return mark.kids[1:] if mark.kind == "call" else ()


def marked(definition: Term, *titles: str) -> Term | None:
    marks = definition.kids[2].kids if definition.kind in ("func", "class") else ()
    return next((mark for mark in marks if last_name(mark) in titles), None)


def is_fixture(term: Term) -> bool:
    return marked(term, "fixture") is not None


def is_set_up(title: str) -> bool:
    return "".join(words(title)) in _SET_UP


def runs_first(function: Term) -> bool:
    fixture = marked(function, "fixture") or NOTHING
    titles = (function.text, *map(last_name, function.kids[2].kids))
    return any(map(is_set_up, titles)) or keywords(arguments_of(fixture)).get("autouse") == TRUE


def skip_guards(marks: Iterable[Term], line: int) -> list[Guard]:
    return [guard for mark in marks for guard in guards_for("skipped", _runs_if(mark), mark.line or line)]


def _runs_if(mark: Term) -> Term:
    title, given, named = last_name(mark), positional(arguments_of(mark)), keywords(arguments_of(mark))
    verb, first = "".join(words(title)), next(iter(given), named.get("condition"))
    if first is not None and verb in ("skipif", "xfail"):
        return negate(op("evaluated", first) if first.kind == "str" else first)
    if first is not None and verb in ("skipunless", "runif"):
        return first
    if verb in _NEVER:
        return FALSE
    if verb == "cfg":
        return op("and", *(part for part in cfg_conditions(mark) if part != name("test")))
    if verb == "cfgattr" and any("ignore" in (part.text for part in each.walk()) for each in arguments_of(mark)[1:]):
        return op("unless", *given[:1])
    if _CONDITIONAL & set(words(title)[:1]):
        return op(title, *given, *(value for key, value in named.items() if "eason" not in key))
    return named.get("enabled", TRUE)


def cfg_conditions(mark: Term) -> list[Term]:
    """All that Rust's `#[cfg(...)]` demands."""
    nested = (cfg_conditions(each) if last_name(each) == "all" else [each] for each in arguments_of(mark))
    return [condition for conditions in nested for condition in conditions]


def expected_error(marks: Iterable[Term]) -> Term | None:
    """What `#[should_panic]` or `@Test(expected = ...)` expects."""
    for mark in marks:
        named = keywords(arguments_of(mark))
        if last_name(mark) == "should_panic":
            return listing((*positional(arguments_of(mark)), *named.values()))
        if last_name(mark) == "Test" and (error := named.get("expected") or named.get("expectedExceptions")):
            return listing([error])
    return None


def runs(marks: Sequence[Term]) -> list[tuple[Row, ...]]:
    """Each way of taking one row from every table. Where those are too many, just enough to use every row."""
    found = tables(marks)
    if prod(map(len, found)) <= _MOST_RUNS:
        return list(product(*found))
    firsts = [rows[0] for rows in found]
    return [(*firsts[:at], row, *firsts[at + 1 :]) for at, rows in enumerate(found) for row in rows]


def tables(marks: Sequence[Term]) -> list[list[Row]]:
    crossed: list[list[Row]] = []
    listed: list[Row] = []
    for mark in marks:
        title, given, named = last_name(mark), positional(arguments_of(mark)), keywords(arguments_of(mark))
        values = [*given, *(value for key, value in named.items() if key not in ("ids", "delimiter", "indirect"))]
        if title == "parametrize" and len(values) > 1:
            crossed.append([_named_row(values[0], row) for row in rows_of(values[1])])
        elif title in ("each", "for", "expand", "ValueSource") and values:
            crossed.append([Row(_cells(row)) for row in rows_of(values[0])])
        elif title in ("case", "test_case"):
            listed.append(Row(tuple(given)))
        elif title == "CsvSource" and values:
            listed += _csv_rows(values[0], named.get("delimiter", string(",")).text)
        elif title in ("NullSource", "EmptySource", "NullAndEmptySource"):
            crossed.append([Row((value,)) for word, value in (("Null", NULL), ("Empty", string(""))) if word in title])
    if any(last_name(mark).endswith("Source") for mark in marks):  # JUnit's sources add up
        return [listed + [row for rows in crossed for row in rows]] if listed or crossed else []
    return [*crossed, listed] if listed else crossed


def _cells(row: Term) -> tuple[Term, ...]:
    is_sequence = row.kind == "pair" or (row.kind == "list" and len(positional(row.kids)) == len(row.kids))
    return row.kids if is_sequence else (row,)


def _named_row(headings: Term, row: Term) -> Row:
    names = headings.kids or [string(word.strip()) for word in headings.text.split(",") if word.strip()]
    if last_name(row) == "param" and row.kind == "call":
        marks = keywords(row.kids[1:]).get("marks", listing(()))
        return Row(tuple(map(pair, names, positional(row.kids[1:]))), marks.kids if marks.kind == "list" else (marks,))
    if len(names) == 1 and not (headings.kids and row.kind == "list"):
        return Row((pair(names[0], row),))
    cells = row.kids if row.kind in ("list", "pair") else [op("cell", row, key) for key in names]
    return Row(tuple(map(pair, names, cells)))


def _csv_rows(source: Term, delimiter: str) -> list[Row]:
    lines = [line.strip() for each in source.kids or [source] for line in each.text.splitlines() if line.strip()]
    cell = re.compile(rf"(?:^|{re.escape(delimiter)})\s*(?:'([^']*)'|(.*?))\s*(?={re.escape(delimiter)}|$)")
    rows = (cell.findall(line) for line in lines if not line.startswith("#"))
    return [Row(tuple(string(quoted) if quoted else _csv_value(bare) for quoted, bare in row)) for row in rows]


def _csv_value(cell: str) -> Term:
    try:
        return number(float(cell))
    except ValueError:
        return {"true": TRUE, "false": FALSE}.get(cell) or string(cell)
