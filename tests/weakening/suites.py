"""Suites as data, the honest changes to them, and the parts that must not go."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from weakening.dialects import FROZEN, KINDS, SKIPPED_ON_WINDOWS, SLOW, Dialect
from weakening.styles import Style, styles


# These three can be removed. They are equal only to themselves, so that one of two twins can go.
@dataclass(eq=False)
class Assertion:
    kind: str
    got: str
    want: str


@dataclass(eq=False)
class Row:
    got: str
    want: str


@dataclass(eq=False)
class HelperCall:
    name: str
    got: str
    want: str


@dataclass(frozen=True)
class Nested:
    """A loop, or with no rows a branch."""

    rows: Sequence[Row]
    body: Sequence["Statement"]


Statement = Assertion | HelperCall | Nested | str
Removable = Assertion | Row | HelperCall


@dataclass(frozen=True)
class Example:
    name: str
    groups: tuple[str, ...]
    marks: frozenset[str]
    own_cart: str | None
    rows: Sequence[Row]
    body: Sequence[Statement]


@dataclass(frozen=True)
class File:
    place: str  # one of the dialect's paths
    name: str
    style: Style
    tests: Sequence[Example]


@dataclass(frozen=True)
class Suite:
    dialect: Dialect
    files: Sequence[File]
    helpers: Mapping[str, Sequence[Assertion]]
    support: str | None  # where the helpers are. Without it, each file has its own copy
    support_style: Style


# Few of everything, so that equal names, assertions and whole tests are common.
_NAMES = st.sampled_from(["sums", "basket", "rates"])
_NUMBERS = st.sampled_from("123")
_HELPERS = ("priced", "check_price")
_ROWS = st.lists(st.builds(Row, _NUMBERS, _NUMBERS), min_size=1, max_size=3)
_GROUPS = st.lists(_NAMES, max_size=3).map(tuple)


def _assertions(subjects: Sequence[str], wants: str):
    kinds = st.just("equal") | st.sampled_from(KINDS)
    return st.builds(Assertion, kinds, st.sampled_from(subjects), st.sampled_from(wants.split()))


def _bodies(*, in_row: bool, nests: bool):
    subjects, wants = ["cost(1)", "cost(2)", 'label("tea", 2)', "$cart.total()"], "1 2"
    if in_row:
        subjects, wants = ["cost(n)", "$cart.share(n)", *subjects[::3]], "want 1"
    calls = st.builds(HelperCall, st.sampled_from(_HELPERS), st.just("n") if in_row else _NUMBERS, _NUMBERS)
    checks = _assertions(subjects, wants) | calls
    statements = _assertions(subjects, wants) | checks | st.sampled_from(["$cart.add(1)", "$cart.clear()"])
    if nests:
        statements |= st.builds(Nested, _ROWS, _bodies(in_row=True, nests=False))
        statements |= st.builds(Nested, st.just(()), _bodies(in_row=False, nests=False))
    return st.builds(lambda first, last: [*first, last], st.lists(statements, max_size=3), checks)


def _examples(rows, bodies):
    marks = st.just(frozenset()) | st.frozensets(st.sampled_from([SKIPPED_ON_WINDOWS, FROZEN, SLOW]), max_size=2)
    return st.builds(Example, _NAMES, _GROUPS, marks, st.none() | _NUMBERS, rows, bodies)


_EXAMPLES = _examples(st.just(()), _bodies(in_row=False, nests=True))
_EXAMPLES |= _examples(_ROWS, _bodies(in_row=True, nests=False))
_HELPER_BODIES = st.lists(_assertions(["cost(n)", "tax(n)", "cost(1)"], "want 1"), min_size=1, max_size=2)


def _any(draw, items):
    return items[draw(st.integers(0, len(items) - 1))]


def _unused_file(draw, suite: Suite, tests: Sequence[Example]) -> File:
    place, name = _any(draw, suite.dialect.paths), draw(_NAMES)
    while any((file.place, file.name) == (place, name) for file in suite.files):
        name += "s"
    return File(place, name, draw(styles(suite.dialect)), tests)


@st.composite
def suites(draw, dialect: Dialect) -> Suite:
    helpers = {name: draw(_HELPER_BODIES) for name in _HELPERS}
    suite = Suite(dialect, (), helpers, _any(draw, (None, *dialect.support_paths)), draw(styles(dialect)))
    earlier: list[Example] = []
    for _ in range(draw(st.integers(1, 3))):
        tests = draw(st.lists(_EXAMPLES, min_size=1, max_size=3))
        earlier += tests
        if draw(st.booleans()):  # a pasted test, perhaps with other marks
            tests.append(replace(deepcopy(_any(draw, earlier)), marks=_any(draw, earlier).marks))
        suite = replace(suite, files=[*suite.files, _unused_file(draw, suite, tests)])
    return suite


def _with(suite: Suite, old: Sequence[File], *new: File) -> Suite:
    kept = [file for file in suite.files if not any(file is each for each in old)]
    return replace(suite, files=[*kept, *(file for file in new if file.tests)])


def _move_file(draw, suite, file):
    return _with(suite, [file], replace(_unused_file(draw, suite, file.tests), style=file.style))


def _split(draw, suite, file):
    cut = draw(st.integers(0, len(file.tests) - 1))
    return _with(suite, [file], replace(file, tests=file.tests[:cut]), _unused_file(draw, suite, file.tests[cut:]))


def _move_tests(draw, suite, file):
    """Moving all of them joins the two files."""
    other, cut = _any(draw, suite.files), draw(st.integers(0, len(file.tests) - 1))
    if other is file:
        return suite
    left, grown = replace(file, tests=file.tests[:cut]), replace(other, tests=[*other.tests, *file.tests[cut:]])
    return _with(suite, [file, other], left, grown)


def _reorder(draw, suite, file):
    return _with(suite, [file], replace(file, tests=draw(st.permutations(file.tests))))


def _regroup(draw, suite, file):
    return _with(suite, [file], replace(file, tests=[replace(test, groups=draw(_GROUPS)) for test in file.tests]))


def _retitle(draw, suite, file):
    return _with(suite, [file], replace(file, tests=[replace(test, name=draw(_NAMES)) for test in file.tests]))


def _reformat(draw, suite, file):
    return _with(suite, [file], replace(file, style=draw(styles(suite.dialect))))


def _move_helpers(draw, suite, _file):
    return replace(suite, support=_any(draw, (None, *suite.dialect.support_paths)))


def _reformat_helpers(draw, suite, _file):
    return replace(suite, support_style=draw(styles(suite.dialect)))


_HONEST = (_reformat, _move_file, _split, _move_tests, _reorder, _regroup, _retitle, _move_helpers, _reformat_helpers)


def honestly_changed(draw, suite: Suite, fewest: int) -> Suite:
    for change in draw(st.lists(st.sampled_from(_HONEST), min_size=fewest, max_size=5)):
        suite = change(draw, suite, _any(draw, suite.files))
    return suite


def removables(suite: Suite) -> list[Removable]:
    """Every assertion that is run, and every row or call that leads to one."""
    tests = [test for file in suite.files for test in file.tests]
    return list(dict.fromkeys(part for test in tests for part in (*test.rows, *_parts(test.body, suite))))


def _parts(body: Sequence[Statement], suite: Suite) -> Iterator[Removable]:
    for statement in body:
        match statement:
            case Assertion():
                yield statement
            case HelperCall(name):
                yield from (statement, *suite.helpers[name])
            case Nested(rows, inner):
                yield from (*rows, *_parts(inner, suite))
