"""Reads tests that are declared by calls: `describe`, `it`, their variants and their options."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..folding import truth
from ..terms import FALSE, TRUE, Term, call, links

_GROUPS = frozenset({"describe", "context", "suite", "feature", "example_group"})
_TESTS = frozenset({"it", "test", "specify", "example", "scenario", "its", "then"})
_MODIFIERS = frozenset({"skip", "only", "todo", "each", "for", "skipIf", "runIf", "failing", "fails", "fixme"})
_MODIFIERS |= {"concurrent", "sequential", "serial", "parallel"}
_PREFIXES = {"x": "skip", "p": "skip", "f": "only"}
_OPTIONS = {"skip": "skipIf", "todo": "skipIf", "pending": "skipIf", "unless": "skipIf", "if": "runIf"}


@dataclass(frozen=True)
class Declaration:
    is_group: bool
    title: str
    marks: tuple[Term, ...]
    body: Term


def declaration(callee: Term, arguments: Sequence[Term]) -> Declaration | None:
    body = next((argument for argument in arguments if argument.kind == "func"), None)
    if body is None:
        return None
    marks: list[Term] = []
    if callee.is_op("if"):  # (onLinux ? it : it.skip)(...)
        marks.append(call("runIf", callee.kids[0]))
        callee = min(callee.kids[1:], key=lambda choice: choice.size)
    kinds = set()
    for word, given in links(callee):
        lowered = word.lower()
        if lowered in _GROUPS | _TESTS:
            kinds.add(lowered)
        elif lowered[1:] in _GROUPS | _TESTS and lowered[0] in _PREFIXES:
            kinds.add(lowered[1:])
            marks.append(call(_PREFIXES[lowered[0]]))
        elif word in _MODIFIERS and kinds:
            marks.append(call(word, *given or ()))
        elif word not in ("RSpec", "t", "Deno"):
            return None
    if not kinds:
        return None
    marks += _option_marks(arguments[1:])
    title = " ".join(part.text for part in arguments[0].walk() if part.kind in ("str", "name", "attr"))
    return Declaration(bool(kinds & _GROUPS), "" if arguments[0] is body else title, tuple(marks), body)


def _option_marks(arguments: Sequence[Term]) -> list[Term]:
    """`{ skip: true }` in JavaScript; `skip: "why"` and `:focus` in Ruby."""
    marks = []
    for option in (
        each for argument in arguments for each in (argument.kids if argument.kind == "list" else [argument])
    ):
        key, value = (option.kids[0].text, option.kids[1]) if option.kind == "pair" else (option.text, TRUE)
        if (known := truth(value)) is not None:
            value = TRUE if known else FALSE
        if key in _OPTIONS:
            marks.append(call(_OPTIONS[key], value))
        elif key in ("only", "focus") and value != FALSE:
            marks.append(call("only"))
        elif option.kind == "str" or value == TRUE:
            marks.append(call("Tag", Term("str", key)))
    return marks
