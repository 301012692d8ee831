"""What an assertion says, apart from how it is spelt: a subject, a relation and an expected value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from .folding import conjuncts, negate, truth
from .terms import (
    FALSE,
    NOTHING,
    NULL,
    TRUE,
    Term,
    call,
    is_literal,
    keywords,
    last_name,
    listing,
    name,
    number,
    numeric,
    op,
    positional,
    string,
)

RAISED = "raised"  # the operator for the error that some code raises, or for its message
COMPLETES = "completes"  # the relation of code inside a `try` that is not expected to raise


@dataclass(frozen=True)
class Claim:
    # One of RELATIONS' values, "truthy", "either", "runs", "passes", COMPLETES, or an unknown verb; "not " may lead.
    relation: str
    subject: Term
    expected: Term = NOTHING
    slack: float = 0  # the tolerance of an equality; for a bound, 1 if it is inclusive
    verb: str = ""

    @property
    def is_trivial(self) -> bool:
        """Whether it holds whatever the code does: `1 == 1`, `x == x + 0`, `len(x) >= 0`."""
        if last_name(self.subject) == "len" and (self.relation, self.expected.text, self.slack) == (">", "0", 1):
            return True
        operands = self.expected.kids if self.expected.kind == "op" else ()
        return self.subject in (self.expected, *operands) or is_literal(self.subject)


_SPELLINGS = {
    "==": "equal equals eq eql same be is identical exactly dictequal listequal tupleequal setequal arrayequal"
    " arrayequals sequenceequal multilineequal iterableequals equalvalues containsexactly jsoneq equalerror"
    " matchinlinesnapshot",
    "!=": "ne",
    "close": "closeto close almostequal almostequals indelta inepsilon approximately allclose approxeq relativeeq",
    ">": "greater greaterthan above gt",
    ">=": "greaterequal greaterorequal greaterthanorequal least gte ge",
    "<": "less lessthan below lt",
    "<=": "lessequal lessorequal lessthanorequal most lte le",
    "contains": "contain contains include includes containequal containsstring containstring containsubstring"
    " matchobject item items subset startswith startwith endswith endwith prefix suffix key containskey errorcontains",
    "matches": "match matches regex regexp regexpmatches",
    "in": "in oneof",
    "type": "instance instanceof kindof type typeof a an",
    "length": "length lengthof len size",
    "empty": "empty",
    "null": "none null nil undefined",
    "!null": "defined exist exists some present",
    "truthy": "ok truthy",
    "!truthy": "falsy falsey",
    "true": "true",
    "false": "false",
    "raises": "raises raise raisesregex raisesregexp raiseerror raiseexception throw throws throwerror throwsexactly"
    " throwsasync rejects rejectedwith thrownby panics warns deprecatedcall raisesgroup",
}
# Equalities that overlook something, each with the function that hides it.
_LENIENT = dict.fromkeys(("countequal", "matcharray", "elementsmatch", "members"), "sorted")
_LENIENT |= {"containsexactlyinanyorder": "sorted", "equalignoringcase": "lower", "equalignoringwhitespace": "strip"}
VARIADIC = frozenset({"containsexactly", "containsexactlyinanyorder", "matcharray"})
RELATIONS = {verb: relation for relation, verbs in _SPELLINGS.items() for verb in verbs.split()}
RELATIONS |= dict.fromkeys(_LENIENT, "==")
_FILLERS = frozenset({"assert", "to", "be", "is", "have", "has", "been", "must", "should", "deep", "strict", "does"})
_FILLERS |= {"expect", "and", "that", "at", "resolves", "debug", "prop"}
_NEGATIONS = frozenset({"not", "no", "refute", "wont", "never"})
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MESSAGE_READERS = frozenset({"str", "value", "exception", "getMessage", "message", "to_s"})
_LENGTHS = frozenset({"len", "length", "size", "count"})


@cache
def words(identifier: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", identifier))


@cache
def parse_verb(spelling: str) -> tuple[str, bool]:
    """`not_to_be_equal_to` and `assertNotEqual` are both ("equal", negated)."""
    said = words(spelling)
    core = [word for word in said if word not in _FILLERS and word not in _NEGATIONS]
    bare = "be" if {"be", "is"} & set(said) else "ok"
    return "".join(core) or bare, sum(word in _NEGATIONS for word in said) % 2 == 1


def proposition(verb: str, subject: Term, rest: Sequence[Term]) -> Term:
    """The condition that a verb states about its subject, written with operators."""
    relation, given = RELATIONS.get(verb, ""), positional(rest)
    if relation.startswith("!") and relation != "!=":
        return negate(proposition(relation[1:], subject, rest))
    other = given[0] if given and not (verb in VARIADIC and given[1:]) else listing(rest)
    if verb in _LENIENT:
        subject, other = sorted((subject, other), key=_fixedness)
        return op("==", call(_LENIENT[verb], subject), other)
    if verb in ("calledonce", "calledoncewith", "calledexactlyoncewith"):
        once = proposition("calledtimes", subject, [number(1)])
        return op("and", once, proposition("calledwith", subject, rest)) if verb.endswith("with") else once
    match relation:
        case "truthy":
            return subject
        case "true" | "false" | "null":
            return op("==", subject, {"true": TRUE, "false": FALSE, "null": NULL}[relation])
        case "empty" | "length":
            return op("==", call("len", subject), number(0) if relation == "empty" else other)
        case "!=":
            return negate(op("==", subject, other))
        case "close":
            return op("==", subject, call("approx", other, number(_tolerance(verb, other, rest))))
        case "raises":
            return _raises(subject, rest)
        case "contains" | "" if verb in ("matchobject", "attributes", "include") and (fields := keywords(other.kids)):
            return op("and", *(op("==", Term("attr", key, (subject,)), value) for key, value in fields.items()))
        case "":
            return op(f"is {verb}", subject, listing(rest))
    return op(relation, subject, other)


def _raises(action: Term, details: Sequence[Term]) -> Term:
    """The type and the message are two claims, since a test may as well check the message afterwards."""
    parts = [part for detail in details for part in detail.walk()]
    labels = {part.kids[0] for part in parts if part.kind in ("pair", "attr")}  # keywords and namespaces
    parts = [part for part in parts if part not in labels]
    types = sorted({part.text for part in parts if part.kind != "str" and re.fullmatch(r"[A-Z]\w*[a-z]\w*", part.text)})
    messages = [op("contains", op(RAISED, action), part) for part in parts if part.kind == "str"]
    raises = op("raises", action, listing(map(name, types)))
    return op("and", raises, *messages) if messages else raises


def _tolerance(verb: str, expected: Term, arguments: Sequence[Term]) -> float:
    named = {key: value for key, term in keywords(arguments).items() if (value := numeric(term)) is not None}
    given = next((value for term in positional(arguments)[1:2] for value in map(numeric, term.walk()) if value), None)
    if digits := [named[key] for key in ("places", "decimal") if key in named]:
        return _half_unit(digits[0])
    scale = abs(numeric(expected) or 1)
    if named:
        return max(value * (scale if key.startswith(("r", "max_r")) else 1) for key, value in named.items())
    if verb in ("almostequal", "close"):  # these two count decimal places, where the others take a distance
        places = numeric(next(iter(positional(arguments)[1:2]), None))
        return _half_unit((7 if verb == "almostequal" else 2) if places is None else places)
    return 1e-6 * scale if given is None else given


def _half_unit(places: float) -> float:
    return float(0.5 * 10 ** -max(-99, min(places, 99)))


def claims_of(condition: Term, *, strict_booleans: bool, verb: str = "") -> list[Claim]:
    """The separate things that asserting this condition claims."""
    claims = []
    for part in conjuncts(condition):
        negated = part.is_op("not")
        core = part.kids[0] if negated else part
        if (simpler := _simplify(core, strict_booleans)) is not None:
            claims += claims_of(negate(simpler) if negated else simpler, strict_booleans=strict_booleans, verb=verb)
        else:
            claim = _claim(core, negated)
            claims.append(Claim(claim.relation, claim.subject, claim.expected, claim.slack, verb))
    return claims


def _simplify(term: Term, strict_booleans: bool) -> Term | None:
    """One step towards plain operators: `(a < b) == true` and `a.equals(b)`."""
    if term.is_op("instanceof"):
        return op("type", *term.kids)
    if term.kind == "op" and len(chain := term.text.split()) > 1 and {*chain} <= {"==", *_MIRRORED}:  # `0 < x < 5`
        return op("and", *map(op, chain, term.kids, term.kids[1:]))
    if term.is_op("==") and len(term.kids) == 2:
        for side, other in (term.kids, term.kids[::-1]):
            if side.is_op("typeof"):
                return op("type", *side.kids, other)
            if side.kind == "attr" and side.text in ("call_count", "callCount"):
                return proposition("calledtimes", side.kids[0], [other])
            if _is_bundle(side) and is_literal(other) and len(positional(other.kids)) == len(side.kids):
                return op("and", *(op("==", *sides) for sides in zip(side.kids, other.kids, strict=False)))
            is_comparison = side.is_op("==", "not", "and", "or", "in", *_MIRRORED)
            is_boolean = is_comparison or _simplify(side, strict_booleans) is not None
            if (other in (TRUE, FALSE) and (strict_booleans or is_boolean)) or (other == NULL and is_boolean):
                return side if truth(other) else negate(side)
            if last_name(side) == "Diff" and len(side.kids) > 2 and other == string(""):
                return op("==", side.kids[2], side.kids[1])
    if term.kind != "call":
        return None
    callee, *arguments = term.kids
    verb, negated = parse_verb(last_name(callee).removeprefix("is") if callee.text.islower() else last_name(callee))
    if callee.kind == "attr" and len(positional(arguments)) < 2:
        arguments.insert(0, callee.kids[0])
    if callee.kids == (name("re"),) and verb in ("search", "fullmatch") and arguments and arguments[0].kind == "str":
        verb, arguments[0] = "match", string(f"^{arguments[0].text}$") if verb == "fullmatch" else arguments[0]
    relation = RELATIONS.get(verb)
    if len(arguments) > 1 and relation in ("==", "close", "contains", "matches", "type"):
        if relation == "matches" and arguments[0].kind == "str":  # the pattern comes first
            arguments.reverse()
        stated = proposition("allclose" if relation == "close" else verb, arguments[0], arguments[1:])
    elif len(arguments) == 1 and relation in ("empty", "null", "!null") and verb not in ("exist", "exists"):
        stated = proposition(verb, arguments[0], ())
    else:
        return None
    return negate(stated) if negated else stated


def _is_bundle(term: Term) -> bool:
    """`(a.x, a.y)`, made only to compare several values at once."""
    return term.kind == "list" and len(term.kids) > 1 and all(kid.kind in ("attr", "index") for kid in term.kids)


def _claim(term: Term, negated: bool) -> Claim:
    prefix = "not " * negated
    if term.is_op("or", "and"):
        return Claim("either", term)
    if term.kind != "op" or len(term.kids) != 2:
        return Claim(f"{prefix}truthy", _measured(term))
    relation, (left, right) = term.text, term.kids
    if relation == "in":
        return (
            Claim(f"{prefix}in", left, right)
            if is_literal(right)
            else Claim(f"{prefix}contains", _measured(right), left)
        )
    if relation in ("==", *_MIRRORED) and _fixedness(left) > _fixedness(right):
        relation, left, right = _MIRRORED.get(relation, relation), right, left
    if relation in _MIRRORED:
        return _bound(_OPPOSITE[relation] if negated else relation, left, right)
    if relation == "==" and last_name(right) == "approx" and right.kind == "call" and len(right.kids) > 1:
        return Claim(f"{prefix}==", left, right.kids[1], _tolerance("approx", right.kids[1], right.kids[1:]))
    if relation == "matches" and _measured(left).is_op(RAISED):
        relation = "contains"
    if relation in RELATIONS.values() or relation.startswith("is "):
        return Claim(prefix + relation, _measured(left), right)
    return Claim(f"{prefix}truthy", term)


def _bound(relation: str, subject: Term, limit: Term) -> Claim:
    distance = numeric(limit)
    if relation[0] == "<" and distance is not None and subject.kind == "call" and last_name(subject).lower() == "abs":
        inside = subject.kids[-1] if len(subject.kids) > 1 else next(iter(subject.kids[0].kids), NOTHING)
        if inside.is_op("-") and len(inside.kids) == 2:
            return replace(_claim(op("==", *inside.kids), negated=False), slack=distance)
    return Claim(relation[0], _measured(subject), limit, slack=len(relation) - 1)


def _fixedness(term: Term) -> int:
    """Of two sides, the more fixed is the expected value."""
    if is_literal(term) or last_name(term) == "approx":
        return 2
    return last_name(term) in ("Some", "Ok", "Err") or term.kind == "list"


def _measured(term: Term) -> Term:
    """One spelling for `x.length`, `x.size()` and `len(x)`, and one for an error's message."""
    inside = term
    while inside.kind in ("attr", "call") and last_name(inside) in _MESSAGE_READERS:
        inside = inside.kids[-1]
    if inside.is_op(RAISED):
        return inside
    access = term.kids[0] if term.kind == "call" and len(term.kids) == 1 else term
    return call("len", access.kids[0]) if access.kind == "attr" and access.text in _LENGTHS else term
