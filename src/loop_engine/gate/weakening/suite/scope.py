"""Variables and what is known of their values."""

from ..folding import select
from ..terms import NOTHING, Term, listing, name, number

# Past this size a computed value goes by its variable's name, or `x = f(x, x)` would grow without bound.
_LARGEST_VALUE = 120
_LARGEST_TABLE = 200_000


def variable(term: Term) -> str | None:
    """`self.cart` and `cart` are one variable, so that moving it into a set-up method changes nothing."""
    is_field = term.kind == "attr" and term.kids[0].kind == "name" and term.kids[0].text in ("self", "this", "cls")
    return term.text if is_field or term.kind == "name" else None


class Scope:
    def __init__(self, parent: "Scope | None" = None) -> None:
        self.parent = parent
        self.values: dict[str, Term] = {}
        self._assigned: set[str] = set()

    def find(self, key: str) -> Term | None:
        scope: Scope | None = self
        while scope is not None:
            if key in scope.values:
                return scope.values[key]
            scope = scope.parent
        return None

    def define(self, definition: Term) -> None:
        self.values[definition.text] = definition
        if definition.kind == "func":  # for overloads
            self.values[f"{definition.text}/{len(definition.kids[0].kids)}"] = definition

    def bind(self, pattern: Term, value: Term) -> None:
        """Give each variable in the pattern its part of the value. NOTHING leaves it unknown."""
        if (key := variable(pattern)) is not None:
            limit = _LARGEST_TABLE if value.kind in ("list", "pair", "func") else _LARGEST_VALUE
            self.values[key] = name(key) if value == NOTHING or value.size > limit else value
        elif pattern.kind == "list":
            for position, item in enumerate(pattern.kids):
                selector, target = item.kids if item.kind == "pair" else (number(position), item)
                self.bind(target, NOTHING if value == NOTHING else select(value, selector))
        elif pattern.kind == "assign":
            self.bind(pattern.kids[0], value)
        elif pattern.kind == "op" and pattern.kids:
            self.bind(pattern.kids[-1], value)

    def assign(self, target: Term, value: Term) -> None:
        """An empty list is about to be filled, and a list with an item replaced is no longer the literal it was."""
        owner = target
        while owner.kind in ("attr", "index") and variable(owner) is None:
            owner = owner.kids[0]
        if owner is not target and (self.find(variable(owner) or "") or NOTHING).kind != "list":
            return
        self.bind(owner, NOTHING if owner is not target or value == listing(()) else value)
        self._assigned.add(variable(owner) or "")
        if value == listing(()):
            self.values[f"{variable(owner)} starts empty"] = value

    def may_be_empty(self, table: Term) -> bool:
        """Whether a table that cannot be read is made from a list that had no items when it was last seen."""
        parts = () if table.kind == "list" else table.walk()
        return any(
            part == listing(()) or (part.kind == "name" and self.find(f"{part.text} starts empty")) for part in parts
        )

    def leave(self) -> None:
        """This scope's code may or may not have run, so what it assigned is unknown outside."""
        for key in self._assigned:
            if self.parent is not None and self.parent.find(key) is not None:
                self.parent.assign(name(key), NOTHING)
