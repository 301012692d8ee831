"""Recognises assertions by their form, across frameworks, and says what each claims."""

import re
from collections.abc import Sequence

from ..claims import RAISED, RELATIONS, VARIADIC, Claim, claims_of, parse_verb, proposition, words
from ..folding import negate
from ..languages import GO, JAVA, JAVASCRIPT, PYTHON, RUBY, Language
from ..languages.language import NEVER
from ..terms import NOTHING, NULL, Term, call, last_name, links, listing, name, number, numeric, op, positional, string

_POLLERS = frozenset({"poll", "Eventually", "Consistently"})
_OPENERS = frozenset({"expect", "Expect", "Ω", "expectTypeOf", "verify", "_"})
_OPENERS |= {"assertThat", "assertThatThrownBy", "assertThatCode", "assertThatJson", "assert_that"}
_QUALIFIED_OPENERS = re.compile(
    r"expect\.(soft|poll|element|that)|assertWithMessage\.that|(BDD\w+|\w*[sS]oft\w*)\.then"
    r"|(\w*\.)?(Eventually|Consistently)"
)
_TAKES_MATCHER = frozenset({"to", "not_to", "to_not", "should", "should_not", "To", "ToNot", "NotTo", "Should"})
_TAKES_MATCHER |= {"ShouldNot"}
_NOT_CLAIMS = frozenset({"as", "describedAs", "withFailMessage", "assertAll", "assertions", "hasAssertions", "New"})
_NOT_CLAIMS |= {"test", "log", "plan", "end", "pass", "teardown", "timeout", "diagnostic", "after", "before"}
_NOT_CLAIMS |= {"T", "Run", "Require", "Assert", "assertWithMessage", "assertSoftly", "andDo"}
_NOT_CLAIMS |= {"WithTimeout", "WithPolling", "WithContext", "WithOffset", "Within", "ProbeEvery"}
_ERROR_RULE = re.compile(r"(?i)(none|thrown|\w*(exception|expected|rule)\w*)\.expect(Message|Cause)?")
_PYTEST_CATCHERS = frozenset({"raises", "warns", "deprecated_call", "RaisesGroup"})
_HELPER_PREFIXES = frozenset({"check", "verify", "expect", "ensure"})
_NAMESPACES = re.compile(r"(?i)self|this|.*assert.*|require|t|s|suite|testing|pytest|strict|is|.*(helper|util)s?")


def claims_in(term: Term, language: Language) -> list[Claim]:
    """What a call claims, with its arguments already worked out. For a chain, only what its last link adds."""
    stated = _fluent(term, language)
    if stated is None and term.kind == "call":
        stated = _direct(term, language) or _linked(term, language)
    if stated is None:
        return []
    return claims_of(stated, strict_booleans=language.strict_booleans, verb=last_name(term))


def claims_alone(call: Term, language: Language) -> list[Claim]:
    """What a call claims by standing as a statement. Where its value is used, it is just code under test."""
    if call.kind != "call":
        return []
    if language is PYTHON and last_name(call) == "assert_that":
        return claims_of(call.kids[-1], strict_booleans=False)
    pattern = rf"(assert|refute|verify)\w*|assertThatNoException\..*|{language.checking_statement}"
    return [Claim("passes", call, name(last_name(call)))] if re.fullmatch(pattern, _chain(call), re.VERBOSE) else []


def expects_error(callee: Term, language: Language) -> bool:
    """JUnit 4's `thrown.expect(...)`, which is about whatever the test goes on to do."""
    return language is JAVA and _ERROR_RULE.fullmatch(_qualified(callee)) is not None


def claims_of_error(rule: Term, action: Term) -> list[Claim]:
    error, expected = op(RAISED, action), rule.kids[-1]
    if last_name(rule) == "expectCause":
        stated = _match(Term("call", "", (Term("attr", "getCause", (error,)),)), expected, JAVA)
    elif last_name(rule) == "expect":
        stated = proposition("raises", action, [expected])
    else:
        stated = _match(error, expected, JAVA) if _is_matcher(expected) else op("contains", error, expected)
    return claims_of(stated, strict_booleans=True)


def is_housekeeping(claim: Claim) -> bool:
    """Go checks the error of every call. That `os.MkdirTemp` worked says nothing of the code under test."""
    if (claim.relation, claim.expected) != ("==", NULL):
        return False
    (package, _), *called = links(claim.subject.kids[0] if claim.subject.kind == "index" else claim.subject)
    return (
        package in ("os", "ioutil", "filepath") and bool(called) and called[0][0] not in ("Stat", "getenv", "environ")
    )


def is_failure(callee: Term, language: Language) -> bool:
    return re.fullmatch(language.failure, _qualified(callee)) is not None


def _qualified(callee: Term) -> str:
    return f"{last_name(callee.kids[0])}.{callee.text}" if callee.kind == "attr" else callee.text


def _chain(term: Term) -> str:
    return ".".join(word for word, _ in links(term))


def _state(spelling: str, subject: Term, rest: Sequence[Term], language: Language) -> Term:
    verb, negated = parse_verb(spelling)
    if language is PYTHON and verb in ("true", "false"):
        verb = {"true": "truthy", "false": "falsy"}[verb]
    if language is GO and verb in ("error", "occurred"):
        verb = "same" if spelling.endswith("ErrorIs") else "defined"
    if language is RUBY and verb in ("be", "predicate", "operator") and rest and re.search(r"[?<>=]$", rest[0].text):
        method = rest[0].text  # must_be :empty?, and assert_operator a, :<, b
        stated = (
            Term("call", "", (Term("attr", method, (subject,)), *rest[1:]))
            if "?" in method
            else op(method, subject, *rest[1:2])
        )
        return negate(stated) if negated else stated
    if verb == "close" and not spelling.endswith("toBeCloseTo"):
        verb = "closeto"
    if RELATIONS.get(verb) == "==" and verb not in VARIADIC and language is JAVA and len(rest) > 1 and numeric(rest[1]):
        verb = "indelta"
    if subject.kind == "func" and RELATIONS.get(verb) == "raises":
        subject = subject.kids[1]
    stated = proposition(verb, subject, [term for term in rest if term.kind != "func"])
    return negate(stated) if negated else stated


def _fluent(term: Term, language: Language) -> Term | None:
    """`expect(x).not.toBe(1)`, `assertThat(x).isEqualTo(1)`, `expect(x).to eq(1)` and `x.should.equal(1)`."""
    spelling, arguments = last_name(term), term.kids[1:] if term.kind == "call" else ()
    link = term.kids[0] if term.kind == "call" else term
    if link.kind != "attr" or spelling in _NOT_CLAIMS:
        return None
    subject, is_adjacent = None, True
    while subject is None and link.kind in ("attr", "call"):
        opener, link = link, link.kids[0]
        if opener.kind == "attr" and words(opener.text)[:1] in (("should",), ("must",), ("wont",)):
            subject = link if language is not GO and not language.strict_booleans else None
        if _opens(link, language):
            subject = link.kids[1]
        is_adjacent &= link.kind == "attr"
        spelling = f"{link.text}_{spelling}" if is_adjacent and subject is None else spelling
    is_uncalled = term.kind == "attr" and not (term.text.islower() or term.text.startswith("called"))
    if subject is None or is_uncalled:
        return None
    if last_name(link) in _POLLERS and subject.kind == "func":
        subject = subject.kids[1]
    if last_name(link) == "assertThatThrownBy" and subject.kind == "func":
        return proposition("raises", subject.kids[1], arguments)
    if spelling in _TAKES_MATCHER and arguments:
        matched = _match(subject, arguments[0], language)
        return negate(matched) if parse_verb(spelling)[1] else matched
    if "toThrowErrorMatching" in spelling:
        spelling = "rejects_toMatch" + spelling.partition("Matching")[2]
        subject = subject.kids[1] if subject.kind == "func" else subject
    if spelling.startswith("rejects_to") and "Throw" in spelling:
        spelling = spelling.removeprefix("rejects_")
    if spelling == "rejects_toBeInstanceOf":
        spelling = "throws"
    if spelling.startswith("rejects_to"):
        of_error = _state(spelling.removeprefix("rejects_"), op(RAISED, subject), arguments, language)
        return op("and", proposition("raises", subject, ()), of_error)
    return _state(spelling, subject, arguments, language)


def _opens(term: Term, language: Language) -> bool:
    if term.kind != "call" or len(term.kids) < 2:
        return False
    callee = term.kids[0]
    if callee.text not in _OPENERS:
        return bool(_QUALIFIED_OPENERS.fullmatch(_qualified(callee))) or (language is JAVA and callee == name("then"))
    if callee.kind == "name" or callee.text not in ("expect", "verify", "_"):
        return True
    return callee.kids[0].kind == "name" and term.kids[1].kind != "str"


def _match(subject: Term, matcher: Term, language: Language) -> Term:
    """An RSpec, Hamcrest or Gomega matcher applied to its subject."""
    if matcher.kind == "op" and matcher.kids[:1] == (name("be"),):
        return op(matcher.text, subject, *matcher.kids[1:])
    (spelling, arguments), *refinements = links(matcher)
    given = [*(arguments or ()), *(each for _, more in refinements for each in more or ())]
    if spelling == "be" and not given:
        return subject
    if refinements and refinements[-1][1] and (joint := refinements[-1][0]) in ("or", "and"):
        return op(joint, *(_match(subject, each, language) for each in (matcher.kids[0].kids[0], matcher.kids[-1])))
    if spelling == "be_within":
        return _state("in_delta", subject, given[::-1], language)
    if spelling in ("is", "not", "Not") and given and (spelling != "is" or _is_matcher(given[0])):
        inner = _match(subject, given[0] if _is_matcher(given[0]) else call("is", given[0]), language)
        return inner if spelling == "is" else negate(inner)
    if refinements and RELATIONS.get(parse_verb(spelling)[0]) != "raises":
        spelling += "".join(f"_{word}" for word, _ in refinements)
    elif len(given) > 1 and RELATIONS.get(parse_verb(spelling)[0]) == "contains":
        return op("and", *(_state(spelling, subject, [each], language) for each in given))
    return _state(spelling.replace("Value", "").replace("contain_exactly", "match_array"), subject, given, language)


def _is_matcher(term: Term) -> bool:
    return term.kind == "call" and parse_verb(last_name(term).replace("Value", ""))[0] in RELATIONS


def _direct(term: Term, language: Language) -> Term | None:
    """`assertEqual(a, b)`, `assert.equal(a, b)`, `mock.assert_called()`, and helpers that are named like checks."""
    callee, *arguments = term.kids
    spelling, receiver = callee.text, callee.kids[0] if callee.kind == "attr" else None
    if callee.kind not in ("name", "attr") or spelling in _NOT_CLAIMS:
        return None
    lead, owner = words(spelling)[:2], last_name(receiver) if receiver else ""
    if spelling == "assertThat" and len(arguments) > 1:
        return _match(arguments[-2], arguments[-1], language)
    if spelling == "assert_that" and len(arguments) > 1:  # a reason may follow
        return _match(arguments[0], arguments[1], language) if arguments[1].kind != "str" else arguments[0]
    if spelling == "match" and receiver and receiver.is_op(RAISED) and arguments:
        return op("contains", receiver, arguments[0])
    if receiver and arguments and re.match(r"(no_)?(fnmatch|re_match)_line", spelling):
        return _output_claim(receiver, arguments[0], is_absent=spelling.startswith("no_"))
    if spelling == "expect" and language is JAVASCRIPT and receiver and receiver.kind == "call":
        return _response_claim(receiver, [each for each in arguments if each.kind != "func"])
    if spelling == "verify" and language is JAVA and arguments:  # Mockito's `verify(mock, times(2))`
        return op("is verified", arguments[0], listing(arguments[1:] or [call("times", number(1))]))
    if spelling in _OPENERS:
        return None
    is_named = bool({"assert", "refute"} & set(lead)) or (spelling in _PYTEST_CATCHERS and owner in ("", "pytest"))
    if is_named or re.fullmatch(language.asserter, owner) or (language is GO and _is_suite_assertion(owner, spelling)):
        if receiver and not _NAMESPACES.fullmatch(owner):
            if (verb := parse_verb(spelling)[0]).startswith("called"):
                return _state(spelling, receiver, arguments, language)
            return op(f"is {verb}", receiver, listing(arguments))
        return _applied(spelling.removesuffix("f") if language is GO else spelling, arguments, language)
    takes_test = language is GO and arguments[:1] == [name("t")] and len(arguments) > 2
    is_helper = takes_test or (len(lead) > 1 and lead[0] in _HELPER_PREFIXES)
    if is_helper and arguments and (not receiver or owner in ("self", "this", "Mockito")):
        subject, *expected = arguments[takes_test:]
        return op(f"is {spelling}", subject, listing(expected))
    return None


def _linked(term: Term, language: Language) -> Term | None:
    """Each check in `perform(x).andExpect(a).andExpect(b)` is about `perform(x)`, whatever comes between."""

    def checks(link: Term) -> bool:
        return link.kind == "call" and re.fullmatch(language.checking_link, _chain(link), re.VERBOSE) is not None

    if language.checking_link == NEVER or term.kids[0].kind != "attr" or not checks(term):
        return None
    subject, spelling, arguments = term, last_name(term), term.kids[1:]
    while subject.kind == "call" and subject.kids[0].kids and (checks(subject) or last_name(subject) in _NOT_CLAIMS):
        subject = subject.kids[0].kids[0]
    verb = parse_verb(spelling.removeprefix("verify").removesuffix("All"))[0]
    width = 1 if spelling.endswith(("All", "Next")) else 2  # RestAssured takes pairs of path and matcher
    groups = [arguments[at : at + width] for at in range(0, len(arguments), width)] or [()]
    return op("and", *(op(f"is {verb}", subject, listing(group)) for group in groups))


def _is_suite_assertion(owner: str, spelling: str) -> bool:
    return owner == "s" and (parse_verb(spelling)[0] in RELATIONS or spelling == "NoError")


def _response_claim(request: Term, expected: Sequence[Term]) -> Term | None:
    """SuperTest's `request(app).get("/").expect(200).expect("ok")`."""
    while request.kind == "call" and request.kids[0].kind == "attr" and request.kids[0].text == "expect":
        request = request.kids[0].kids[0]
    return op("and", *(op("==", request, each) for each in expected if each != name("done"))) if expected else None


def _output_claim(output: Term, lines: Term, *, is_absent: bool) -> Term:
    """Pytester's `stdout.fnmatch_lines(["*a*", "*b*"])`."""
    patterns = lines.kids if lines.kind == "list" else [lines]
    found = [op("contains", output, string(each.text.strip("*")) if each.kind == "str" else each) for each in patterns]
    return op("and", *(map(negate, found) if is_absent else found))


def _applied(spelling: str, arguments: list[Term], language: Language) -> Term | None:
    verb = parse_verb(spelling)[0]
    relation = RELATIONS.get(verb, "")
    if language is GO and arguments and last_name(arguments[0]) in ("t", "T", "b", "tb", "tt"):
        arguments = arguments[1:]
    if language is JAVA and _leads_with_message(relation, arguments):
        arguments = arguments[1:]
    if relation == "raises":
        return _raises(spelling, arguments, language)
    if not arguments:
        return None
    if language.expected_first and relation in ("==", "close", "matches", "type") and len(arguments) > 1:
        arguments = [arguments[1], arguments[0], *arguments[2:]]
    return _state(spelling, arguments[0], arguments[1:], language)


def _leads_with_message(relation: str, arguments: Sequence[Term]) -> bool:
    """JUnit 4 puts the optional message first, and JUnit 5 last."""
    if len(arguments) < (3 if relation in ("==", "raises") else 2) or not relation:
        return False
    first, last = (term.kind == "str" or term.is_op("+") for term in (arguments[0], arguments[-1]))
    return first and not last and arguments[-1].kind != "func"


def _raises(spelling: str, arguments: Sequence[Term], language: Language) -> Term:
    action = next((term for term in arguments if term.kind == "func"), None)
    expected = [term for term in arguments if term is not action]
    if action is None and language is PYTHON and len(given := positional(arguments)) > 1:
        kept = 2 if "Regex" in spelling else 1
        return _state(spelling, Term("call", "", tuple(given[kept:]) or (NULL,)), given[:kept], language)
    if action is None and expected:
        action = expected.pop(-1 if language.expected_first else 0)
    return _state(spelling, action or NOTHING, expected[:1] if language is JAVA else expected, language)
