"""One small tree that all languages are read into, so that every rule is written once."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

# The kids of each kind, in order. A leaf has only its text.
Kind = Literal[
    "name",
    "str",
    "num",
    "const",  # true, false or null
    "attr",  # object; the text is the member's name
    "index",  # object, key
    "call",  # callee, *arguments; a keyword argument is a pair
    "op",  # *operands; the text is the operator, or the node type of syntax that no rule looks into
    "list",  # *items; a mapping is a list of pairs
    "pair",  # key, value
    "func",  # parameters, body, marks; a lambda has no text
    "class",  # bases, body, marks
    "block",  # *statements
    "assign",  # target, value
    "if",  # condition, then, else
    "for",  # target, iterable, body
    "with",  # items, body
    "try",  # *parts, of which some are catches
    "catch",  # types, body; the text names the error
    "exit",  # *value; the text is return, yield, break or continue
    "raise",  # *value
]
LITERALS = frozenset({"str", "num", "const"})


class Term:
    """Equal by structure, whatever its line. The hash is made once, because terms are compared far more than built."""

    __slots__ = ("key", "kids", "kind", "line", "size", "text")

    def __init__(self, kind: Kind, text: str = "", kids: tuple["Term", ...] = (), line: int = 0) -> None:
        self.kind, self.text, self.kids, self.line = kind, text, kids, line
        key, size = hash((kind, text)), 1
        for kid in kids:
            key, size = hash((key, kid.key)), size + kid.size
        self.key: int = key
        self.size: int = size

    def __hash__(self) -> int:
        return self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.key == other.key

    def __repr__(self) -> str:
        return f"({' '.join(filter(None, (self.kind, self.text, *map(repr, self.kids))))})"

    def with_kids(self, kids: Iterable["Term"]) -> "Term":
        return Term(self.kind, self.text, tuple(kids), self.line)

    def is_op(self, *operators: str) -> bool:
        return self.kind == "op" and self.text in operators

    def walk(self) -> Iterator["Term"]:
        pending = [self]
        while pending:
            term = pending.pop()
            yield term
            pending += reversed(term.kids)


NOTHING = Term("block")
TRUE, FALSE, NULL = (Term("const", word) for word in ("true", "false", "null"))


@lru_cache(maxsize=4096)
def name(text: str) -> Term:
    return Term("name", text)


def string(text: str) -> Term:
    return Term("str", text)


def number(value: float) -> Term:
    return Term("num", repr(value).removesuffix(".0"))


def op(operator: str, *operands: Term) -> Term:
    return Term("op", operator, operands)


def call(callee: str, *arguments: Term, line: int = 0) -> Term:
    return Term("call", "", (name(callee), *arguments), line)


def listing(items: Iterable[Term]) -> Term:
    return Term("list", "", tuple(items))


def block(*statements: Term) -> Term:
    return Term("block", "", statements)


def pair(key: Term, value: Term) -> Term:
    return Term("pair", "", (key, value), key.line)


def last_name(term: Term) -> str:
    """`skip` for each of `skip`, `mark.skip` and `mark.skip(why)`."""
    while term.kind == "call":
        term = term.kids[0]
    return term.text if term.kind in ("name", "attr") else ""


def links(term: Term) -> list[tuple[str, tuple[Term, ...] | None]]:
    """`a.b(x).c` as each name with its arguments, which are None where it is not called."""
    found: list[tuple[str, tuple[Term, ...] | None]] = []
    arguments = None
    while term.kind in ("call", "attr"):
        if term.kind == "call":
            arguments = term.kids[1:]
        else:
            found.append((term.text, arguments))
            arguments = None
        term = term.kids[0]
    found.append((term.text if term.kind == "name" else "", arguments))
    return found[::-1]


def positional(arguments: Iterable[Term]) -> list[Term]:
    return [argument for argument in arguments if argument.kind != "pair"]


def keywords(arguments: Iterable[Term]) -> dict[str, Term]:
    return {argument.kids[0].text: argument.kids[1] for argument in arguments if argument.kind == "pair"}


def numeric(term: Term | None) -> float | None:
    return float(term.text) if term is not None and term.kind == "num" else None


def is_literal(term: Term) -> bool:
    return term.kind in LITERALS or (term.kind in ("list", "pair", "op") and all(map(is_literal, term.kids)))


def literals(term: Term) -> list[str]:
    return [part.text for part in term.walk() if part.kind in LITERALS]


def vocabulary(term: Term) -> set[str]:
    return {part.text for part in term.walk() if part.kind in LITERALS or part.kind in ("name", "attr")}
