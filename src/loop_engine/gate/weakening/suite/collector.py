"""Finds the tests in one file as a runner would, and walks each with its set-up, marks and rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain

from .. import marks as marking
from ..checks import Guard, TestId
from ..claims import COMPLETES, Claim, claims_of, proposition, words
from ..languages import JAVA, PYTHON, RUBY, RUST, Language
from ..marks import Row, arguments_of, marked
from ..terms import FALSE, NOTHING, Term, call, keywords, last_name, listing, name, op, pair, string, vocabulary
from .assertions import claims_of_error
from .control import names_a_check
from .declarations import Declaration, declaration
from .scope import Scope
from .walker import Walker

# Tables and helpers multiply the work. Ordinary files use a small part of this; past it, a file is held as unreadable.
_SPARE_STEPS, _STEPS_PER_TERM = 100_000, 30
_SHARED_DEFINITIONS = frozenset({"shared_examples", "shared_examples_for", "shared_context"})
_SHARED_USES = frozenset({"it_behaves_like", "it_should_behave_like", "include_examples", "include_context"})
_TEAR_DOWNS = ("After", "AfterEach", "AfterMethod")
_DOUBLES = frozenset({"fake", "stub", "mock", "dummy", "spy"})
_LAZY_VALUES = frozenset({"let", "let!", "subject", "subject!"})


@dataclass
class _Group:
    """A file, a class or a `describe` block."""

    title: str = ""
    is_collected: bool = True
    set_ups: list[Term] = field(default_factory=list)
    marks: list[Term] = field(default_factory=list)
    # By name, so that a second definition replaces the first, as it does when the file is run.
    definitions: dict[str, tuple[Term, list[Guard]]] = field(default_factory=dict)


class Collector(Walker):
    def __init__(self, path: str, language: Language, modules: frozenset[str], excluded_tags: frozenset[str]) -> None:
        super().__init__(path, language, modules)
        self.focused: list[int] = []  # the lines of markers that switch the other tests off
        self._excluded_tags = excluded_tags
        self._group = _Group()
        self._in_test = False
        self._spare: list[tuple[Term, TestId, Scope]] = []

    def collect(self, module: Term, scope: Scope, guards: Sequence[Guard], set_ups: Sequence[Term]) -> None:
        self.steps_left = _SPARE_STEPS + _STEPS_PER_TERM * module.size
        with self.under(guards):
            self._read_group(_Group(set_ups=list(set_ups)), module, Scope(scope))

    def collect_helpers(self, followed: set[Term], lone: set[str]) -> None:
        """Walk the functions that no test led to. Unchanged tests may call them, or they may once have been tests."""
        for function, test, scope in self._spare:
            if function not in followed or not test.is_helper or test.own_title in lone:
                with self.under([Guard("uncollected", name("function"), function.line)]):
                    self._walk_test(test, function, scope, [])

    def definition(self, term: Term, _scope: Scope) -> Term:
        if term.text and not self._in_test:
            key = f"{term.text}@{term.line}" if self.language.strict_booleans else term.text
            self._group.definitions[key] = (term, list(dict.fromkeys(self.enclosing)))
        return term

    def _assign(self, term: Term, scope: Scope) -> Term:
        """`const check = () => {}` and `exports = { check: () => {} }` define helpers too."""
        value = super()._assign(term, scope)
        named = {term.kids[0].text: value} | keywords(value.kids if value.kind == "list" else ())
        for title, function in () if self._in_test else named.items():
            if function.kind == "func" and not function.text:
                self._spare.append((function, TestId(self.test.path, self._titled(title), True, term.line), scope))
        return value

    def _read_group(self, group: _Group, body: Term, scope: Scope) -> None:
        outer, self._group = self._group, group
        with self.until("skip", "return"):
            # A hook or a lazy value serves the tests above it too.
            self.value(body.with_kids(sorted(body.kids, key=lambda each: not _is_shared_set_up(each))), scope)
            own_marks = scope.values.get("pytestmark", listing(()))
            group.marks += own_marks.kids if own_marks.kind == "list" else [own_marks]
            group.is_collected &= scope.values.get("__test__") != FALSE
            definitions = list(group.definitions.values())
            group.set_ups += [term for term, _ in definitions if term.kind == "func" and marking.runs_first(term)]
            for term, guards in definitions:
                with self.under(guards):
                    (self._read_function if term.kind == "func" else self._read_class)(term, scope)
        self._group = outer

    def _subgroup(self, title: str, marks: Sequence[Term], *, is_collected: bool = True) -> _Group:
        outer = self._group
        return _Group(self._titled(title), is_collected, list(outer.set_ups), [*outer.marks, *marks])

    def _titled(self, title: str) -> str:
        return f"{self._group.title} > {title}" if self._group.title else title

    def _read_class(self, definition: Term, scope: Scope) -> None:
        lineage = _lineage(definition, scope)
        bases = " ".join(part.text for each in lineage for part in each.kids[0].walk())
        is_collected = bool(
            re.search(self.language.test_class, f"{definition.text}({bases})") or marked(definition, "module")
        )
        marks = [mark for each in lineage for mark in self._marks(each, scope)]
        group = self._subgroup(definition.text, marks, is_collected=is_collected and not marked(definition, "private"))
        inherited = (member for each in lineage[:0:-1] for member in each.kids[1].kids if member.kind != "class")
        members = [*inherited, *definition.kids[1].kids]
        if self.language.test_class and any(member.text == "__init__" for member in members):
            group.is_collected &= bool(definition.kids[0].kids)
        self._read_group(group, Term("block", "", tuple(members)), Scope(scope))

    def _read_function(self, function: Term, scope: Scope) -> None:
        is_test = bool(
            marked(function, "macro", *marking.TESTS) or re.match(self.language.test_function, function.text)
        )
        is_test &= not marking.is_fixture(function) and not marked(function, "private", "static")
        test = TestId(self.test.path, self._titled(function.text), not is_test, function.line)
        is_rebound = (scope.values.get(function.text) or function).kind != "func"
        if is_test and self._group.is_collected and not (is_rebound and self.language is PYTHON):
            self._walk_test(test, function, scope, [*self._group.marks, *self._marks(function, scope)])
        else:
            self._spare.append((function, test, scope))

    def _marks(self, definition: Term, scope: Scope) -> list[Term]:
        """Aliases are resolved, and a table that lives in another function is fetched."""
        marks: list[Term] = []
        for written in definition.kids[2].kids:
            alias = scope.find(last_name(written)) or NOTHING
            marks += alias.kids[2].kids if alias.kind == "class" else ()  # a composed annotation
            if last_name(written) == "MethodSource":
                provider = next((each.text for each in written.walk() if each.kind == "str"), "")
                marks.append(call("ValueSource", self.value(call(provider), scope)))
            elif last_name(written).startswith("cfg"):
                marks.append(written)
            elif self.language in (JAVA, RUST):
                marks.append(
                    written.with_kids([*written.kids[:1], *(self.value(kid, scope) for kid in written.kids[1:])])
                )
            else:
                mark = self.value(written, scope)
                marks.append(self.invoke(mark, (), scope) if mark.kind == "func" else mark)
        for parameter in definition.kids[0].kids:
            fixture = marked(scope.find(parameter.text) or NOTHING, "fixture") or NOTHING
            if values := keywords(arguments_of(fixture)).get("params"):
                requests = (listing([pair(string("param"), each)]) for each in self.value(values, scope).kids)
                marks.append(call("parametrize", string("request"), listing(requests)))
        return marks

    def _walk_test(self, test: TestId, function: Term, scope: Scope, marks: Sequence[Term]) -> None:
        runs = marking.runs(marks)
        with self.repeated(len(runs)):
            for rows in runs:
                own_marks = [*marks, *chain.from_iterable(row.marks for row in rows)]
                with self._as_test(test), self.under(self._skips(own_marks, test.line)), self.until("skip"):
                    self._walk_run(function, [each for row in rows for each in row.arguments], Scope(scope), marks)

    @contextmanager
    def _as_test(self, test: TestId) -> Iterator[None]:
        outer = self.test, self.history, self._in_test
        self.test, self.history, self._in_test = test, 0, True
        # A helper that no test leads to may be a stub, unless its name says otherwise.
        in_a_double = not _DOUBLES.isdisjoint(words(test.title.removesuffix(test.own_title)))
        is_stub = test.is_helper and (in_a_double or not names_a_check(test.own_title))
        with self.handling(None if is_stub else frozenset()), self.setting_up(in_set_up=False):
            yield
        self.test, self.history, self._in_test = outer

    def _walk_run(self, function: Term, arguments: Sequence[Term], scope: Scope, marks: Sequence[Term]) -> None:
        scope.values |= keywords(arguments)
        with self.setting_up():
            for set_up in self._group.set_ups:
                self.run(set_up, scope)
        self.bind_parameters(function, arguments, scope)
        count, error = len(self.checks), marking.expected_error(marks)
        with self.under([Guard("swallowed", name("caught"), function.line)] if error else []):
            result = self.run(function, scope)
        while self.error_rules:
            rule, guards = self.error_rules.pop(0)
            with self.under(guards):
                self.note(claims_of_error(rule, result), function.line)
        tear_downs = (term for term, _ in self._group.definitions.values() if marked(term, *_TEAR_DOWNS))
        if self.language is JAVA and any("assertAll" in vocabulary(term) for term in tear_downs):
            self.report()
        if error:
            self.note(claims_of(proposition("raises", result, error.kids), strict_booleans=True), function.line)
        elif self.test.is_helper:  # so that a fixture which starts to skip is noticed
            self.note([Claim("runs", name(self.test.own_title))], function.line)
        elif function.kids[1].kids and all(
            each.is_incidental or each.claim.relation == COMPLETES for each in self.checks[count:]
        ):
            self.note([Claim("runs", result)], function.line)  # a test with no assertion still claims not to crash

    def _skips(self, marks: Sequence[Term], line: int) -> list[Guard]:
        if not marks:
            return []
        tags = {part.text for mark in marks for part in (mark.walk() if last_name(mark) == "Tag" else [])}
        excluded = sorted((tags | set(map(last_name, marks))) & self._excluded_tags)
        return [
            *marking.skip_guards(marks, line),
            *(Guard("skipped", op("tagged", name(tag)), line) for tag in excluded),
        ]

    def apply(self, callee: Term, arguments: Sequence[Term], scope: Scope, line: int) -> Term:
        if self.language.has_blocks:
            if declared := declaration(callee, arguments):
                self._declare(declared, arguments[0], scope, line)
                return NOTHING
            if not self._in_test and arguments and self._prepare(last_name(callee), arguments, scope, line):
                return NOTHING
        return super().apply(callee, arguments, scope, line)

    def _declare(self, declared: Declaration, subject: Term, scope: Scope, line: int) -> None:
        self.focused += [line for mark in declared.marks if last_name(mark) == "only"]
        if not declared.is_group:
            test = TestId(self.test.path, self._titled(declared.title), line=line)
            self._walk_test(test, declared.body, scope, [*self._group.marks, *declared.marks])
            return
        self.followed.add(declared.body)
        inherited = [mark for mark in declared.marks if not marking.tables([mark])]
        rows = next(iter(marking.tables(declared.marks)), [Row(())])
        with self.repeated(len(rows)):
            for row in rows:
                inner = Scope(scope)
                self.bind_parameters(declared.body, row.arguments, inner)
                if self.language is RUBY and subject.kind in ("name", "attr"):
                    inner.values["described_class"] = subject
                self._read_group(self._subgroup(declared.title, inherited), declared.body.kids[1], inner)

    def _prepare(self, verb: str, arguments: Sequence[Term], scope: Scope, line: int) -> bool:
        """Handle a hook, a lazy value or shared examples, if that is what this call is."""
        key, body = arguments[0].text, arguments[-1]
        if verb in _SHARED_USES:
            if shared := scope.find(f"shared {key}"):
                self.bind_parameters(shared, arguments[1:], scope)
                self.run(shared, scope)
            self.note([Claim(f"is {verb}", arguments[0])], line)
        elif body.kind != "func":
            return False
        elif marking.is_set_up(verb):
            self._group.set_ups.append(body)
        elif verb in _LAZY_VALUES:
            lazy = Term("func", key, (*body.kids[:2], listing([name("fixture")])))
            scope.values |= dict.fromkeys((key, "subject") if verb.startswith("subject") else (key,), lazy)
        elif verb in _SHARED_DEFINITIONS:
            scope.values[f"shared {key}"] = body
            self._spare.append((body, replace(self.test, title=key, line=line), scope))
        else:
            return False
        return True


def _is_shared_set_up(statement: Term) -> bool:
    return statement.kind == "call" and (
        last_name(statement) in _LAZY_VALUES or marking.is_set_up(last_name(statement))
    )


def _lineage(definition: Term, scope: Scope) -> list[Term]:
    """A class and those of its ancestors that are test code."""
    lineage = [definition]
    for each in lineage:
        bases = (scope.find(last_name(base)) for base in each.kids[0].kids)
        lineage += [base for base in bases if base and base.kind == "class" and base not in lineage]
    return lineage
