"""Follows a test's code without running it, and notes each claim with the conditions under which it is reached.

Variables are replaced by their values, helpers are followed and loops over literal tables are unrolled. That is why a
claim comes out the same wherever it is written.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..checks import Guard
from ..claims import COMPLETES, RAISED, Claim, claims_of
from ..folding import ROW, fold_call, fold_operator, negate, rows_of, select, truth, without_margin
from ..languages import JAVA, PYTHON, RUBY, Language
from ..marks import is_fixture
from ..terms import (
    FALSE,
    LITERALS,
    NOTHING,
    Term,
    block,
    keywords,
    last_name,
    listing,
    name,
    op,
    positional,
    string,
    vocabulary,
)
from . import control
from .assertions import claims_alone, claims_in, expects_error, is_failure
from .scope import Scope, variable
from .trail import Trail

_MOST_NESTED_ROWS = 2_000
_DEEPEST_HELPER = 6
_ITERATORS = frozenset({"forEach", "each", "each_pair", "each_with_index", "for_each", "map"})


class TooComplexError(Exception):
    pass


class Walker(Trail):
    def __init__(self, path: str, language: Language, modules: frozenset[str]) -> None:
        super().__init__(path, language)
        self.modules = modules  # names that qualify test helpers: the `util` of `util.check(x)`
        self.followed: set[Term] = set()
        self.steps_left = 0
        self.error_rules: list[tuple[Term, list[Guard]]] = []  # what the test has said that it will go on to raise
        self._running: list[Term] = []
        self._returned: list[Term] = []
        self._rules: dict[str, Callable[[Term, Scope], Term]] = {
            "name": self._name,
            "attr": self._member,
            "index": self._member,
            "call": self.call,
            "op": self._operation,
            "func": self.definition,
            "class": self.definition,
            "block": self._block,
            "assign": self._assign,
            "if": self._if,
            "for": self._for,
            "with": self._with,
            "try": self._try,
            "exit": self._exit,
            "raise": self._raise,
        }

    def value(self, term: Term, scope: Scope) -> Term:
        if term.kind in LITERALS:
            return term
        self.steps_left -= 1
        if self.steps_left < 0:
            raise TooComplexError
        if term.line and not self.helpers:
            self.line = term.line
        if rule := self._rules.get(term.kind):
            return rule(term, scope)
        return term.with_kids(self._values(term.kids, scope))

    def _values(self, terms: Sequence[Term], scope: Scope) -> list[Term]:
        values: list[Term] = []
        for term in terms:
            value = self.value(term, scope)
            is_spread = value.text == "..." and value.kids and value.kids[0].kind == "list"
            values += value.kids[0].kids if is_spread else (value,)
        return values

    def _swallowed(self, code: Term, scope: Scope) -> Term:
        with self.under(self.guard("swallowed", name("caught"))):
            return self.value(code, scope)

    def _fails(self, code: Term) -> bool:
        return control.fails(code, self.language, None if self.is_swallowed else self.handled)

    @contextmanager
    def _failing(self, code: Term) -> Iterator[None]:
        """An ordinary error counts for less than a failed assertion: a handler for its parent type may catch it."""
        is_ordinary = not control.fails(code, self.language)
        caught = self.guard("swallowed", name("caught")) if is_ordinary and self.handled else []
        with self.under(caught), self.incidentally(is_ordinary and self.in_set_up):
            yield

    def _name(self, term: Term, scope: Scope) -> Term:
        found = scope.find(term.text)
        if found is None or found.kind == "class":
            return term
        is_called = found.kind == "func" and (is_fixture(found) or (self.language is RUBY and bool(found.text)))
        if is_called and found not in self.helpers:
            with self.setting_up(not control.names_a_check(term.text)):
                scope.values[term.text] = found = self.invoke(found, (), scope)
        return found

    def _member(self, term: Term, scope: Scope) -> Term:
        if variable(term) or (term.kids[0].text in self.modules and term.kind == "attr" and scope.find(term.text)):
            return self._name(name(term.text), scope)
        owner, *keys = (self.value(kid, scope) for kid in term.kids)
        owner = self._release(owner, scope) if owner.kind == "func" and not owner.text else owner
        return select(owner, keys[0] if keys else string(term.text))

    def _operation(self, term: Term, scope: Scope) -> Term:
        if not term.is_op("and", "or") or len(term.kids) != 2:
            return fold_operator(term.text, [self.value(kid, scope) for kid in term.kids])
        left = self.value(term.kids[0], scope)
        right = self._branch(left if term.text == "and" else negate(left), term.kids[1], scope)
        return fold_operator(term.text, (left, right))

    def definition(self, term: Term, _scope: Scope) -> Term:
        return term

    def _assign(self, term: Term, scope: Scope) -> Term:
        count = len(self.checks)
        value = self.value(term.kids[1], scope)
        if term.kids[1].kind == "call" and len(self.checks) == count:  # `call := mock.EXPECT().Get()` still expects
            with self.incidentally():
                self._note_alone(value, scope, term.line)
        scope.assign(term.kids[0], NOTHING if value.is_op("updated") else value)
        if variable(term.kids[0]) is None:
            self.history = hash((self.history, term.kids[0], self._release(value, scope)))
        return value

    def _block(self, term: Term, scope: Scope) -> Term:
        for statement in term.kids:
            if statement.kind in ("func", "class") and statement.text:
                scope.define(statement)
        result = NOTHING
        for statement in control.with_late_failures(term.kids, self._fails):
            count = len(self.checks)
            # A promised assertion that nothing waits for fails after its test has passed.
            if self.language.name == "javascript" and control.is_unawaited(statement):
                result = self._swallowed(statement, scope)
            else:
                result = self.value(statement, scope)
            if result is control.FAILED:
                break
            is_call = statement.kind == "call" or statement.is_op("await")
            if result.kind == "attr" and not is_call and statement.kind != "block":  # Chai's `expect(x).to.be.true`
                self.note(claims_in(result, self.language), statement.line)
            elif statement.kind == "call" and (runs_if := control.skip_condition(result)) is not None:
                self.leave("skip", runs_if)
            elif is_call and len(self.checks) == count:
                self._note_alone(result, scope, statement.line)
        return result

    def _note_alone(self, call: Term, scope: Scope, line: int) -> None:
        if claims := claims_alone(call, self.language):
            is_helper = (scope.find(variable(call.kids[0]) or "") or NOTHING).kind == "func"
            self.note(() if is_helper or self.is_swallowed else claims, line)

    def _branch(self, condition: Term, body: Term, scope: Scope) -> Term:
        if truth(condition) or body == NOTHING:
            return self.value(body, scope)
        inner, guards = Scope(scope), self.guard("unreachable", condition)
        with self.under(guards):
            result = self.value(body, inner)
        if truth(condition) is None:
            inner.leave()
        return result

    def _if(self, term: Term, scope: Scope) -> Term:
        condition, (then, otherwise) = self.value(term.kids[0], scope), term.kids[1:]
        results = []
        for taken, body, other in ((condition, then, otherwise), (negate(condition), otherwise, then)):
            if self._fails(body):  # `if got != want { t.Error() }` claims that got == want
                claims = claims_of(negate(taken), strict_booleans=self.language.strict_booleans)
                with self._failing(body):
                    self.note(claims, term.line)
                results.append(NOTHING)
            elif self._fails(other):
                results.append(self.value(body, scope))
            else:
                results.append(self._branch(taken, body, scope))
        if (known := truth(condition)) is not None:
            return results[not known]
        return op("if", condition, *results)

    def _for(self, term: Term, scope: Scope) -> Term:
        target, iterable, body = term.kids
        with self.until("break"):
            self._each(self.value(iterable, scope), scope, lambda row: self._iterate(target, row, body, scope))
        return NOTHING

    def _iterate(self, target: Term, row: Term, body: Term, scope: Scope) -> None:
        inner = Scope(scope)
        inner.bind(target, row)
        with self.until("continue"):
            self.value(body, inner)
        inner.leave()

    def _each(self, table: Term, scope: Scope, visit: Callable[[Term], object]) -> None:
        rows = rows_of(table)
        if self.rows > 1 and self.rows * len(rows) > _MOST_NESTED_ROWS:
            rows = [op("each", table)]
        filled = self.guard("unreachable", name("filled")) if scope.may_be_empty(table) else []
        with self.repeated(len(rows)), self.under(filled):
            for row in rows:
                visit(_as_row(row))

    def _with(self, term: Term, scope: Scope) -> Term:
        items, body = term.kids[0].kids, term.kids[-1]
        expecting = next((item for item in items if control.catches(_bound_value(item))), None)
        for item in items:
            if item is not expecting:
                self.value(item, scope)
        if expecting is None:
            return self.value(body, scope)
        opened = _bound_value(expecting)
        is_warning = "warns" in last_name(opened).lower() or last_name(opened) == "deprecated_call"
        walk = self.value if is_warning else self._swallowed  # a warning stops nothing
        action = Term("func", "", (NOTHING, walk(body, scope), NOTHING))
        stated = opened.with_kids((*(self.value(kid, scope) for kid in opened.kids), action))
        self.note(claims_in(stated, self.language), term.line)
        if expecting.kind == "assign":
            scope.bind(expecting.kids[0], op(RAISED, action.kids[1]))
        return NOTHING

    def _try(self, term: Term, scope: Scope) -> Term:
        handlers = [kid for kid in term.kids if kid.kind == "catch"]
        start = term.kids.index(handlers[0]) if handlers else len(term.kids)
        body = [statement for part in term.kids[:start] for statement in part.kids]
        swallows = any(control.swallows(handler, self.language) for handler in handlers)
        rest, caught = term.kids[start + len(handlers) :], vocabulary(listing(each.kids[0] for each in handlers))
        with self.handling(None if self.handled is None else self.handled | caught):
            action = [statement for statement in body if not self._fails(statement)]
            # `try { act(); fail(); } catch (E e) {}` says that act() raises E, and so does a failing `else`.
            must_raise = bool(handlers and action) and (action != body or any(map(self._fails, rest)))
            result = (self._swallowed if swallows else self.value)(block(*(action if must_raise else body)), scope)
        count = len(self.checks)
        for handler in handlers:
            scope.bind(name(handler.text), op(RAISED, result))
            if not self._fails(handler.kids[1]):
                self._branch(string("always") if must_raise else op("thrown"), handler.kids[1], scope)
        silenced = self.guard("swallowed", name("caught"))
        if must_raise:
            # A runner's `fail()` escapes a usual handler. A `throw` does not, and must be told from the error.
            is_caught = swallows and any(
                each not in action and not control.calls_fail(each, self.language) for each in body
            )
            is_noticed = any(control.tells_errors_apart(check.claim) for check in self.checks[count:])
            with self.under(silenced if is_caught and not is_noticed else []):
                self.note([Claim("raises", result, handlers[0].kids[0])], term.line)
        elif any(self._fails(handler.kids[1]) for handler in handlers):
            self.note([Claim(COMPLETES, result)], term.line)
        elif handlers and not any(control.passes_on(handler.kids[1], self.language) for handler in handlers):
            with self.under(silenced):
                self.note([Claim(COMPLETES, result)], term.line)
        for final in rest:
            if not (must_raise and self._fails(final)):
                self.value(final, scope)
        return result

    def _exit(self, term: Term, scope: Scope) -> Term:
        result = self.value(term.kids[0], scope) if term.kids else NOTHING
        if term.text in ("return", "yield") and not any(guard.condition == FALSE for guard in self.guards):
            self._returned.append(result)
        if term.text != "yield":
            self.leave(term.text)
        return result

    def _raise(self, term: Term, scope: Scope) -> Term:
        raised = [self.value(kid, scope) for kid in term.kids]
        if control.raises_skip(term.with_kids(raised)):
            self.leave("skip")
        if self._fails(term) and any(guard.obstacle == "unreachable" for guard in self.guards):
            with self._failing(term):
                self.fail(term.line)  # one that is always reached must be meant for something that catches it
        return op("raise", *raised)

    def call(self, term: Term, scope: Scope) -> Term:
        walk = self._swallowed if control.drops_rejection(term, self.language) else self.value
        callee = self._helper(term, scope) or walk(term.kids[0], scope)
        is_textwrap = self.language is PYTHON and callee.text == "dedent"
        arguments = without_margin(callee, self._values(term.kids[1:], scope), from_first_line=is_textwrap)
        if callee.kind != "func":
            return self.apply(callee, arguments, scope, term.line)
        with self.setting_up(not control.names_a_check(last_name(term))):
            return self.apply(callee, arguments, scope, term.line)

    def _helper(self, term: Term, scope: Scope) -> Term | None:
        key = variable(term.kids[0])
        found = scope.find(key) if key else None
        if found and self.language is JAVA:
            found = scope.find(f"{key}/{len(term.kids) - 1}")
        return found if found and found.kind == "func" and not is_fixture(found) else None

    def apply(self, callee: Term, arguments: Sequence[Term], scope: Scope, line: int) -> Term:
        if callee.kind == "func":
            if callee not in self.helpers and len(self.helpers) < _DEEPEST_HELPER:
                return self.invoke(callee, arguments, scope)
            callee = name(callee.text)
        if (folded := fold_call(callee, arguments)) is not None:
            return folded
        if callee.text in _ITERATORS and callee.kind == "attr" and arguments and arguments[-1].kind == "func":
            self._each(callee.kids[0], scope, lambda row: self._callback(arguments[-1], scope, row))
            return Term("call", "", (callee, arguments[-1]))
        if is_failure(callee, self.language):
            self.fail(line)
            return control.FAILED
        if obstacle := control.callback_obstacle(callee, arguments):
            with self.under(self.guard(obstacle, name(callee.text))):
                arguments = [self._release(argument, scope) for argument in arguments]
        if self.handled is not None and control.expects_rejection(callee, arguments, self.language):
            self.note([Claim("raises", callee.kids[0], listing(()))], line)
        result = Term("call", "", (callee, *self._hand_over(callee, arguments, scope)))
        if callee.text == "InOrder":  # gomock's
            for each in arguments:
                self._note_alone(each, scope, line)
        if expects_error(callee, self.language):
            self.error_rules.append((result, self.guards))
            return NOTHING
        claims = claims_in(result, self.language)
        self.note(claims, line, callee=callee)
        if callee.text.startswith(("assertAll", "verify")) and self.defers(callee):
            self.report()
        self.history = self.history if claims else hash((self.history, result))
        is_caught = claims and claims[0].relation == "raises" and callee.kind == "name"
        return op(RAISED, claims[0].subject) if is_caught else result

    def _hand_over(self, callee: Term, arguments: Sequence[Term], scope: Scope) -> list[Term]:
        if not any(each.kind == "func" for each in arguments):
            return [self._release(each, scope) for each in arguments]
        is_wrapper = control.is_wrapper(callee)
        with self.setting_up(self.in_set_up or is_wrapper):
            return [
                self._release(each, scope, is_own=is_wrapper or control.runs_for_test(callee)) for each in arguments
            ]

    def _release(self, value: Term, scope: Scope, *, is_own: bool = False) -> Term:
        """A function handed to unknown code is taken to be called, and what it throws to be meant for that code."""
        if value.kind == "func" and value.kids[0] != NOTHING:
            with self.handling(self.handled if is_own else None):
                return Term("func", "", (NOTHING, self._callback(value, scope), NOTHING))
        if value.kind in ("list", "pair"):
            return value.with_kids([self._release(kid, scope) for kid in value.kids])
        return value

    def _callback(self, function: Term, scope: Scope, row: Term = NOTHING) -> Term:
        if function in self._running:
            return name(function.text)
        inner, parameters = Scope(scope), function.kids[0].kids
        inner.bind(function.kids[0], NOTHING)
        spreads = len(parameters) > 1 and (self.language is RUBY or self.language.strict_booleans)
        inner.bind(function.kids[0] if spreads else next(iter(parameters), NOTHING), row)
        with self.until("skip"):
            result = self.run(function, inner)
        inner.leave()
        return result

    def invoke(self, function: Term, arguments: Sequence[Term], scope: Scope) -> Term:
        inner, callbacks = Scope(scope), [argument for argument in arguments if argument.kind == "func"]
        self.followed.difference_update(callbacks)
        self.helpers.append(function)
        self.bind_parameters(function, arguments, inner)
        inner.values |= {"yield": callbacks[-1]} if callbacks else {}
        result = self.run(function, inner)
        self.helpers.pop()
        for callback in callbacks:  # a helper that does anything may keep a callback for later
            if callback not in self.followed and function.kids[1].kids:
                self._release(callback, scope)
        inner.leave()
        return Term("call", "", (name(function.text), *arguments)) if result in (NOTHING, control.FAILED) else result

    def bind_parameters(self, function: Term, arguments: Sequence[Term], scope: Scope) -> None:
        given, named = positional(arguments), keywords(arguments)
        parameters = [each for each in function.kids[0].kids if each.text not in ("self", "cls")]
        for position, parameter in enumerate(parameters):
            pattern = parameter.kids[0] if parameter.kind == "assign" else parameter
            value = given[position] if position < len(given) else named.get(pattern.text)
            if pattern.is_op("..."):
                value = listing(given[position:])
            elif value is None and parameter.kind == "assign":
                value = self.value(parameter.kids[1], scope)
            elif value is None and is_fixture(scope.find(pattern.text) or NOTHING):
                value = self._name(pattern, scope)
            scope.bind(pattern, value or NOTHING)

    def run(self, function: Term, scope: Scope) -> Term:
        """The function's result: what it returns, or else its last expression."""
        self.followed.add(function)
        self._running.append(function)
        outer, self._returned = self._returned, []
        with self.until("return", "break", "continue"):
            last = self.value(function.kids[1], scope)
        self._running.pop()
        returned, self._returned = list(dict.fromkeys(self._returned)) or [last], outer
        return returned[0] if len(returned) == 1 else op("either", *returned)


def _as_row(row: Term) -> Term:
    if row.kind == "pair":
        return row.with_kids(map(_as_row, row.kids))
    return Term("list", ROW, row.kids) if row.kind == "list" and any(kid.kind == "pair" for kid in row.kids) else row


def _bound_value(item: Term) -> Term:
    return item.kids[1] if item.kind == "assign" else item
