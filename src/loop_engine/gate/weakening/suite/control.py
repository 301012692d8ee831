"""Recognises the statements that fail a test, skip it, or keep a failure from being seen."""

import re
from collections.abc import Callable, Collection, Sequence

from ..checks import Obstacle
from ..claims import RELATIONS, Claim, parse_verb, words
from ..folding import negate
from ..languages import Language
from ..terms import FALSE, Term, block, last_name, links, number, op, vocabulary
from .assertions import is_failure

FAILED = op("failed")  # the value of a call that fails the test

_SKIPS = frozenset({"skip", "skipTest", "xfail", "pending", "omit", "todo", "abort", "Skip", "Skipf", "SkipNow"})
_SKIPPERS = frozenset({"pytest", "t", "tb", "T", "ctx", "context", "test", "Assumptions"})
_EXITERS = frozenset({"sys", "os", "process", "System"})
_CATCH_ALLS = frozenset({"Exception", "BaseException", "Throwable", "Error", "StandardError"})
_TIMERS = frozenset({"setTimeout", "setImmediate", "setInterval", "Thread", "spawn"})
_SIGNALS = frozenset({"done", "resolve", "end", "cb", "callback", "next", "cy"})  # other ways to make a test wait
# These run a function as a part of the test. Any other callee may be the code under test, and the function a stub.
_RUNNERS = re.compile(r"then|waitFor|step|act|within|aggregate_failures|assertAll|untilAsserted")
_WRAPPERS = re.compile(r"with[A-Z_]\w+")  # may be either
_CHECKING_WORDS = frozenset({"assert", "check", "expect", "must", "should", "verify"})
_NO_FAILURES = re.compile(r"Skip|Abort|Assumption|Rollback|NotImplemented|Unsupported")


def fails(code: Term, language: Language, handled: Collection[str] | None = None) -> bool:
    """Whether running this statement or block surely fails the test.

    In the test's own code any new error does, unless its type is `handled`. Elsewhere, `handled` is None.
    """
    if code.kind == "block":
        return any(fails(statement, language, handled) for statement in code.kids)
    if code.kind == "raise" and code.kids:
        error = code.kids[0]
        kinds = {word for word, _ in links(error) if word[:1].isupper()}
        if re.search("Assertion|failureException", " ".join([*kinds, last_name(error)])):
            return True
        is_new = bool(kinds) or error.kind in ("str", "call") or error.is_op("format", "+")
        return (
            handled is not None and is_new and not any(each in handled or _NO_FAILURES.search(each) for each in kinds)
        )
    if code.kind != "call":
        return False
    return calls_fail(code, language) or (code.kids[0].text == "assert" and code.kids[1:2] == (FALSE,))


def calls_fail(code: Term, language: Language) -> bool:
    return code.kind == "call" and is_failure(code.kids[0], language)


def runs_for_test(callee: Term) -> bool:
    is_response_check = callee.text == "expect" and callee.kind == "attr" and callee.kids[0].kind == "call"
    return is_response_check or _RUNNERS.fullmatch(callee.text) is not None


def is_wrapper(callee: Term) -> bool:
    return _WRAPPERS.fullmatch(callee.text) is not None


def names_a_check(title: str) -> bool:
    return not _CHECKING_WORDS.isdisjoint(words(title)[:1])


def tells_errors_apart(claim: Claim) -> bool:
    """Whether a handler that claims this would notice that it had caught the test's own "should have thrown"."""
    is_vague = claim.relation == "truthy" or claim.relation.startswith("not ")
    return not (is_vague or last_name(claim.expected) in _CATCH_ALLS)


def with_late_failures(statements: Sequence[Term], is_failing: Callable[[Term], bool]) -> list[Term]:
    """What follows `try { act(); } catch (e) { return; }` runs only if nothing was caught, as an `else` does."""
    joined: list[Term] = []
    for statement in statements:
        last = joined[-1].kids[-1] if joined and joined[-1].kind == "try" else block()
        returns = last.kind == "catch" and any(each.kind == "exit" for each in last.kids[1].kids)
        if returns and is_failing(statement):
            joined[-1] = joined[-1].with_kids((*joined[-1].kids, statement))
        else:
            joined.append(statement)
    return joined


def expects_rejection(callee: Term, arguments: Sequence[Term], language: Language) -> bool:
    """`promise.then(() => { throw ... })`, unless that only makes a rejected promise."""
    if callee.text != "then" or callee.kind != "attr" or not arguments or arguments[0].kind != "func":
        return False
    body = arguments[0].kids[1]
    return (
        links(callee)[0][0] != "Promise"
        and any(each.kind == "raise" for each in body.kids)
        and fails(body, language, ())
    )


def skip_condition(call: Term) -> Term | None:
    """If this call may skip its test, the condition under which the test goes on."""
    if call.kind != "call":
        return None
    (callee, *arguments), verb = call.kids, call.kids[0].text
    if verb.lower() in ("exit", "_exit") and callee.kind == "attr" and last_name(callee.kids[0]) in _EXITERS:
        return FALSE if arguments in ([], [number(0)]) else None
    if callee.kind == "attr" and last_name(callee.kids[0]) not in _SKIPPERS | {"Assume"}:
        return None
    if verb in _SKIPS and (callee.kind == "attr" or len(arguments) < 2):
        return FALSE
    if not arguments or not verb.startswith(("assume", "importorskip", "skip_", "skipIf", "SkipIf")):
        return None
    return {"assumeTrue": arguments[-1 if arguments[0].kind == "str" else 0], "assumeFalse": negate(arguments[0])}.get(
        verb, op(verb, arguments[0])
    )


def raises_skip(statement: Term) -> bool:
    return statement.kind == "raise" and bool(statement.kids) and "Skip" in last_name(statement.kids[0])


def catches(call: Term) -> bool:
    """Whether errors raised by the code given to this call stop there."""
    verb = last_name(call)
    return verb in ("suppress", "catch_unwind") or RELATIONS.get(parse_verb(verb)[0]) == "raises"


def swallows(handler: Term, language: Language) -> bool:
    caught = [part.text for part in handler.kids[0].walk() if part.kind in ("name", "attr")]
    is_wide = not caught or any(kind in _CATCH_ALLS or "Assert" in kind or "Expectation" in kind for kind in caught)
    skips = any(skip_condition(each) is not None or raises_skip(each) for each in handler.kids[1].kids)
    return skips or (is_wide and not passes_on(handler.kids[1], language))


def passes_on(body: Term, language: Language) -> bool:
    if body.kind in ("block", "exit"):
        return any(passes_on(statement, language) for statement in body.kids)
    hands_over = body.kind == "call" and len(body.kids) > 1 and last_name(body) in ("done", "reject", "next")
    return hands_over or body.kind == "raise" or fails(body, language)


def drops_rejection(call: Term, language: Language) -> bool:
    """`promise.catch(() => {})`."""
    is_catch = call.kids[0].text == "catch" and call.kids[-1].kind == "func"
    return is_catch and not passes_on(call.kids[-1].kids[1], language)


def is_unawaited(statement: Term) -> bool:
    chain = {word for word, _ in links(statement)} if statement.kind == "call" else set()
    is_promised = bool(chain & {"resolves", "rejects"}) or ("expect" in chain and bool(chain & {"poll", "element"}))
    return is_promised or ("then" in chain and not vocabulary(statement) & _SIGNALS)


def callback_obstacle(callee: Term, arguments: Sequence[Term]) -> Obstacle | None:
    """What stands between the test and an assertion in a function given to this callee."""
    if not any(argument.kind == "func" for argument in arguments):
        return None
    if callee.text in _TIMERS or callee.text == "assumingThat":
        return "unreachable"
    return "swallowed" if (callee.text == "expect" and callee.kind == "name") or catches(callee) else None
