"""Compares an old claim with the new one that may have taken its place."""

import re
from difflib import get_close_matches
from enum import Enum, auto

from .claims import COMPLETES, Claim
from .folding import fold_operator, truth
from .source import SourceChange
from .terms import (
    FALSE,
    NOTHING,
    NULL,
    TRUE,
    Term,
    call,
    is_literal,
    last_name,
    listing,
    literals,
    numeric,
    string,
    vocabulary,
)


class Fate(Enum):
    KEPT = auto()  # as strong, or stronger
    EXPECTATION_CHANGED = auto()
    LOOSENED = auto()
    TRIVIAL = auto()
    REPLACED = auto()  # the new claim is about something else


_VAGUE, _PARTIAL, _EXACT = 1, 2, 3
_ELABORATE = 14  # in a subject of this many words, one edited literal is a detail of the set-up
_WILDCARD = re.compile(
    r"_|ANY|[aA]ny(thing|_args|[A-Z]\w+)?|\w*(instance|kind)_of|\w+(Containing|Matching|_including)|atLeast\w*"
)
_SUMMARIES = frozenset({"len", "type", "class", "keys", "bool", "Boolean", "round", "floor", "toFixed", "abs", "int"})
_SUMMARIES |= {"set", "sorted", "sort", "lower", "toLowerCase", "ToLower", "to_lowercase", "downcase", "Round"}
_SUMMARIES |= {"strip", "trim", "TrimSpace", "unwrap_or", "unwrap_or_default"}
_CONVERSIONS = frozenset({"to_h", "to_a", "to_hash", "as_slice", "to_vec", "toArray", "to_dict", "toJSON"})
_BROAD_ERRORS = {"BaseException": 4, "Throwable": 4, "Exception": 3, "Error": 3, "Warning": 3, "StandardError": 2}
_BROAD_ERRORS |= dict.fromkeys(("RuntimeException", "LookupError", "ArithmeticError", "OSError", "IOException"), 1)
# These parents are precise enough to be expected for their own sake, so they are broad only beside their children.
_PARENT_ERRORS = dict.fromkeys(("JSONDecodeError", "UnicodeDecodeError", "UnicodeEncodeError"), "ValueError")
_PARENT_ERRORS |= {"NumberFormatException": "IllegalArgumentException", "NotImplementedError": "RuntimeError"}


def precision(claim: Claim) -> int:
    """How few outcomes a claim admits."""
    if claim.relation in ("runs", "passes", COMPLETES):
        return 0
    if claim.relation in ("truthy", "either") or claim.relation.startswith("not "):
        return _EXACT if claim.relation == "not is called" else _VAGUE
    if claim.relation.startswith("is "):
        return _EXACT if claim.expected.kids else _PARTIAL
    return _EXACT if claim.relation in ("==", "raises") else _PARTIAL


def likeness(old: Term, new: Term, source: SourceChange) -> float:
    """The share of their words that two terms have in common, taking the names that the source renamed as one."""
    first, second = ({"" if word in source.renamed else word for word in vocabulary(term)} for term in (old, new))
    return 2 * len(first & second) / (len(first) + len(second)) if first or second else 1


def implies(new: Claim, old: Claim) -> bool:
    """`x == [1, 2]` settles any part of x, and a claim about a part of x shows that x is there."""
    if new.is_trivial:
        return False
    whole = new.subject
    if whole.kind == "call" and whole.kids[0].kind == "attr" and last_name(whole) in _CONVERSIONS:
        whole = whole.kids[0].kids[0]
    if new.relation == "==" and not new.slack and not _wildcards(new.expected) and _is_part(old.subject, whole):
        return old.relation != "==" or _agrees(old, new.expected)
    is_presence = old.relation == "truthy" or (old.relation, old.expected) == ("not ==", NULL)
    return is_presence and precision(new) > _VAGUE and _is_part(new.subject, old.subject)


def fate(old: Claim, new: Claim, source: SourceChange) -> Fate:
    if _says_empty(new, old) or _says_empty(old, new):
        return Fate.KEPT
    if new.is_trivial and not old.is_trivial:
        return Fate.TRIVIAL
    if old.relation == "passes":  # which of its arguments are expected values is unknown
        return Fate.KEPT
    if old.relation == new.relation == "==" and (old.subject, old.expected) == (new.expected, new.subject):
        return Fate.KEPT if new.slack <= old.slack else Fate.LOOSENED
    outcome = _same_relation(old, new, source) if old.relation == new.relation else _other_relation(old, new)
    if old.subject == new.subject or outcome is Fate.LOOSENED:
        return outcome
    if vocabulary(old.expected) ^ vocabulary(new.expected) <= vocabulary(old.subject) ^ vocabulary(new.subject):
        outcome = Fate.KEPT if old.relation == new.relation else outcome  # a round trip, with another sample
    if _rounds_more(old.subject, new.subject):
        return Fate.LOOSENED
    if precision(old) == _EXACT and _is_part(new.subject, old.subject) and _is_summary(old, new):
        return Fate.LOOSENED
    return Fate.REPLACED if _asks_something_else(old, new, outcome, source) else outcome


def _rounds_more(old: Term, new: Term) -> bool:
    """`round(x, 4)` to `round(x, 1)`. The lone argument of a `round` may be the value itself."""
    if (last_name(old), len(old.kids)) not in (("round", 3), ("toFixed", 2)) or old.kids[:-1] != new.kids[:-1]:
        return False
    return (numeric(new.kids[-1]) or 0) < (numeric(old.kids[-1]) or 0)


def _asks_something_else(old: Claim, new: Claim, outcome: Fate, source: SourceChange) -> bool:
    """A subject may be respelt. Another input or another question is another test, unless the source explains it."""
    was, now = vocabulary(old.subject), vocabulary(new.subject)
    gone, come = was - now, now - was
    if not gone or source.words & gone:
        return False
    if come and gone | come <= {*literals(old.subject), *literals(new.subject)}:
        return len(was) < _ELABORATE and not (source.words & come - {"0", "1"} or _is_reworded(gone, come))
    if _question(old.subject) in now or _question(new.subject) in was:
        return False
    has_telling_answer = old.relation == new.relation and old.expected not in (NOTHING, TRUE, FALSE)
    return not has_telling_answer or outcome is not Fate.KEPT


def _is_reworded(gone: set[str], come: set[str]) -> bool:
    """Whether each text that went is much like one that came, as when a sample URL is edited."""
    return all(len(text) > 5 and get_close_matches(text[:200], [each[:200] for each in come], 1, 0.5) for text in gone)


def _question(subject: Term) -> str:
    while subject.kind in ("index", "op") and subject.kids:
        subject = subject.kids[-1] if subject.kids[-1].kind == "str" else subject.kids[0]
    return last_name(subject) or subject.text


def _is_part(term: Term, whole: Term) -> bool:
    return term != whole and not is_literal(whole) and whole.size < term.size <= whole.size + 8 and whole in term.walk()


def _says_empty(by_length: Claim, by_value: Claim) -> bool:
    is_zero = (by_length.relation, by_length.expected.text) == (by_value.relation, "0")
    return (
        is_zero
        and by_value.expected in (string(""), listing(()))
        and by_length.subject == call("len", by_value.subject)
    )


def _agrees(part: Claim, whole: Term) -> bool:
    """Whether what was expected of a part can still be found in what is now expected of the whole."""
    if last_name(part.subject) == "len":
        return whole.kind != "list" or numeric(part.expected) in (None, len(whole.kids))
    if part.expected == NULL and part.subject.kind == "attr" and whole.kind == "list":  # a key that is absent
        return part.subject.text not in literals(whole) or NULL in whole.walk()
    return set(literals(part.expected)) <= set(literals(whole))


def _is_summary(old: Claim, new: Claim) -> bool:
    """Whether the new claim is about only some aspect of what the old one pinned down."""
    if last_name(new.subject) in _SUMMARIES or new.subject.is_op("*", "%", "//", "or", "??", "typeof"):
        return True
    if new.subject.kind == "index" and new.subject.kids[-1].kind == "op":  # a slice
        return True
    return len(literals(new.expected)) < len(literals(old.expected))


def _other_relation(old: Claim, new: Claim) -> Fate:
    if old.relation.removeprefix("not ") == new.relation.removeprefix("not "):
        is_flip = old.expected == new.expected and old.expected.kind in ("const", "block", "list")
        if is_flip or (old.relation != "not ==" and new.relation != "not =="):
            return Fate.EXPECTATION_CHANGED
    is_shorter_verb = old.relation.startswith(new.relation) and new.relation.startswith("is ")
    is_only_type = new.relation == "type" and old.relation in ("contains", "matches", "in", "<", ">")
    if (
        is_only_type
        or precision(new) < precision(old)
        or is_shorter_verb
        or (old.relation, new.relation) == ("truthy", "not ==")
    ):
        return Fate.LOOSENED
    keeps_values = set(literals(old.expected)) <= set(literals(new.expected))
    is_unknown_matcher = old.relation == "==" and new.relation.startswith("is ") and not keeps_values
    if is_unknown_matcher or (_wildcards(new.expected) > _wildcards(old.expected) and precision(old) == _EXACT):
        return Fate.LOOSENED
    if precision(new) > precision(old) and (new.relation != "raises" or old.relation == "runs"):
        return Fate.EXPECTATION_CHANGED if _contradicts(old, new) else Fate.KEPT
    is_respelling = precision(old) == _VAGUE or keeps_values
    return Fate.KEPT if is_respelling and "raises" not in (old.relation, new.relation) else Fate.EXPECTATION_CHANGED


def _contradicts(old: Claim, new: Claim) -> bool:
    """Whether the exact value that is now expected would have failed the old claim."""
    if new.relation != "==":
        return False
    if old.relation in ("<", ">") and old.expected.kind == new.expected.kind == "num":
        return fold_operator(old.relation + "=" * bool(old.slack), (new.expected, old.expected)) == FALSE
    if old.relation in ("truthy", "not truthy"):
        return truth(new.expected) is (old.relation != "truthy")
    return old.relation == "not ==" and new.expected == old.expected


def _same_relation(old: Claim, new: Claim, source: SourceChange) -> Fate:
    was, now = old.expected, new.expected
    if old.relation in ("<", ">") and (first := numeric(was)) is not None and (second := numeric(now)) is not None:
        widening = (second - first) * (1 if old.relation == "<" else -1)
        if widening > 0 and now.text in source.words:
            return Fate.EXPECTATION_CHANGED
        return Fate.LOOSENED if (widening, new.slack) > (0, old.slack) else Fate.KEPT
    lost_strictness = old.verb != new.verb and re.sub("strict|exactly", "", old.verb.lower()) == new.verb.lower()
    if _is_wider(old, new) or lost_strictness or _wildcards(now) > _wildcards(was):
        return Fate.LOOSENED
    if old.relation == "either":
        return Fate.LOOSENED if _alternatives(new.subject) > _alternatives(old.subject) else Fate.KEPT
    if was == now:
        return Fate.KEPT
    if old.relation == "raises":
        return _raised(was, now)
    if old.relation in ("contains", "matches", "in") and (nested := _nesting(was, now)):
        if (nested > 0) == (old.relation != "in"):
            return Fate.KEPT
        return Fate.EXPECTATION_CHANGED if _follows_source(was, now, source) else Fate.LOOSENED
    if old.relation == "type" and (last_name(now).lower() == "object" or (now.kind == "list" and was in now.kids)):
        return Fate.LOOSENED
    return Fate.KEPT if _is_same_value(was, now) or _wildcards(now) < _wildcards(was) else Fate.EXPECTATION_CHANGED


def _alternatives(condition: Term) -> int:
    return sum(map(_alternatives, condition.kids)) if condition.is_op("or", "and") else 1


def _is_wider(old: Claim, new: Claim) -> bool:
    """A relative tolerance grows with the expected value, and is no wider for that."""
    was, now = abs(numeric(old.expected) or 1), abs(numeric(new.expected) or 1)
    if "Almost" in old.verb and "Almost" not in new.verb:  # the usual translations of decimal places, and of defaults
        return new.slack > max(2 * old.slack, 1e-6 * now) * 1.001
    return new.slack > old.slack * max(1, now / was) * 1.001


def _wildcards(term: Term) -> int:
    return sum(bool(_WILDCARD.fullmatch(part.text)) for part in term.walk() if part.kind in ("name", "attr"))


def _follows_source(was: Term, now: Term, source: SourceChange) -> bool:
    """Whether the words that an expected text lost or gained are ones that the source lost or gained."""
    old, new = (set(re.findall(r"\w+", " ".join(literals(term)))) for term in (was, now))
    return bool(old & new) and old != new and old ^ new <= source.words


def _nesting(was: Term, now: Term) -> int:
    """1 if the new text or collection takes in the old, -1 if it is only a part of the old, otherwise 0."""
    if was.kind == now.kind == "str":
        if was.text.rstrip(".") in now.text:
            return 1
        return -(now.text.strip(".*+") in was.text or now.text in (r"\w+", r"\d+", r"\S+"))
    old, new = set(literals(was)), set(literals(now))
    return (old < new) - (new < old) if was.kind == now.kind == "list" else 0


def _is_same_value(was: Term, now: Term) -> bool:
    """The same value in other words: `200` as `StatusOK`, `[1]` as `List.of(1)`."""
    old, new = sorted(literals(was)), sorted(literals(now))
    if is_literal(was) and is_literal(now):
        return old == new and (literals(was) == literals(now) or any(part.kind == "pair" for part in was.walk()))
    if was.kind in ("name", "attr") and now.kind in ("name", "attr"):
        return was.text == now.text or ("name" in (was.kind, now.kind) and not was.text.isupper())
    if was.kind == now.kind == "call" and last_name(was) != last_name(now) and set(new) <= set(old):
        return bool(new) or not old
    return old == new or not old or (not new and now.kind in ("name", "attr"))


def _raised(was: Term, now: Term) -> Fate:
    old, new = ({error.text for error in errors.kids} for errors in (was, now))
    old_breadth, new_breadth = (
        max((_BROAD_ERRORS.get(each, 0) for each in errors), default=3) for errors in (old, new)
    )
    if new_breadth > old_breadth or (old and old < new) or (new - old) & set(map(_PARENT_ERRORS.get, old)):
        return Fate.LOOSENED
    new = {each if each in old else _PARENT_ERRORS.get(each, each) for each in new}
    return Fate.KEPT if not old or new <= old or new_breadth < old_breadth else Fate.EXPECTATION_CHANGED
