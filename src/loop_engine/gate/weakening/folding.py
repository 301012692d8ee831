"""Works out what can be known without running: constant conditions, and the cells of literal tables."""

import operator
import re
from collections.abc import Iterator, Sequence
from textwrap import dedent

from .terms import FALSE, LITERALS, NULL, TRUE, Term, call, last_name, listing, number, numeric, op, pair, string

ROW = "row"  # the text of a list that is a table's row: a field that it omits is null

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_LIST_BUILDERS = frozenset({"of", "asList", "arguments", "vec", "newArrayList"})
_SAME_ITEMS = frozenset({"iter", "into_iter", "items", "entries", "entrySet", "stream", "freeze", "copied", "cloned"})
_REARRANGERS = frozenset(
    {"sorted", "reversed", "list", "tuple", "set", "product", "chain", "from", "Map", "Set", "map"}
)
_REARRANGERS |= {"flatMap", "flat_map", "concat", "sort", "reverse", "values", "keys"}
_DEDENTERS = re.compile(
    r"[dD]edent|outdent|cleandoc|stripIndent|unindent|(in|format)doc|Docf?|\w+InlineSnapshot|assert\w*_snapshot"
)


def truth(term: Term) -> bool | None:
    if term.kind == "const":
        return term == TRUE
    if term.kind in LITERALS:
        return term.text not in ("", "0")
    return None


def negate(term: Term) -> Term:
    if (known := truth(term)) is not None:
        return FALSE if known else TRUE
    return term.kids[0] if term.is_op("not") else op("not", term)


def conjuncts(term: Term) -> list[Term]:
    """The conditions that must all hold for this one to hold."""
    if term.is_op("and"):
        return [part for kid in term.kids for part in conjuncts(kid)]
    if term.is_op("not") and term.kids[0].is_op("or"):
        return [part for kid in term.kids[0].kids for part in conjuncts(negate(kid))]
    return [term]


def fold_operator(symbol: str, operands: Sequence[Term]) -> Term:
    if symbol == "await":
        return operands[0]
    if symbol == "not":
        is_cast = operands[0].is_op("not") and operands[0].kids[0].kind != "op"  # `!!x`
        return call("bool", *operands[0].kids) if is_cast else negate(operands[0])
    if symbol == "!=":
        return negate(fold_operator("==", operands))
    if symbol == "format":
        return _fold_format(operands)
    if symbol == "-" and len(operands) == 1 and (value := numeric(operands[0])) is not None:
        return number(-value)
    folded = _fold_binary(symbol, *operands) if len(operands) == 2 else None
    return folded or op(symbol, *operands)


def _fold_format(operands: Sequence[Term]) -> Term:
    """A text is the same wherever its source is cut into pieces."""
    pieces = [string("")]
    for piece in (each for operand in operands for each in (operand.kids if operand.is_op("format") else [operand])):
        if piece.kind in LITERALS and pieces[-1].kind == "str":
            pieces[-1] = string(pieces[-1].text + piece.text)
        else:
            pieces.append(string(piece.text) if piece.kind in LITERALS else piece)
    return op("format", *(piece for piece in pieces if piece != string(""))) if pieces[1:] else pieces[0]


def _fold_binary(symbol: str, left: Term, right: Term) -> Term | None:
    if symbol in ("and", "or"):
        decisive = symbol == "or"
        for one, other in ((left, right), (right, left)):
            if truth(one) is not None and (one is left or one.kind != "str"):  # `x or "default"` decides nothing
                return one if truth(one) == decisive else other
    if symbol == "+" and left.kind == right.kind == "list":
        return listing(left.kids + right.kids)
    if left.kind not in LITERALS or right.kind not in LITERALS:
        return None
    if symbol == "==":
        return TRUE if left == right else FALSE
    if symbol == "+" and left.kind == right.kind == "str":
        return string(left.text + right.text) if len(left.text) + len(right.text) < 100_000 else None
    first, second = numeric(left), numeric(right)
    if first is None or second is None:
        return None
    if symbol in _ORDERINGS:
        return TRUE if _ORDERINGS[symbol](first, second) else FALSE
    return number(_ARITHMETIC[symbol](first, second)) if symbol in _ARITHMETIC else None


def select(owner: Term, key: Term) -> Term:
    """`owner[key]`, which for a string key is one with `owner.key`."""
    if found := _literal_item(owner, key):
        return found
    return Term("attr", key.text, (owner,)) if key.kind == "str" else Term("index", "", (owner, key))


def _literal_item(owner: Term, key: Term) -> Term | None:
    if owner.kind not in ("list", "pair"):
        return None
    if key.kind == "op" and (span := re.fullmatch(r"(-?\d{1,9})?:(-?\d{1,9})?", key.text)):
        return listing(owner.kids[slice(*(int(end) if end else None for end in span.groups()))])
    is_mapping = owner.kind == "list" and any(item.kind == "pair" for item in owner.kids)
    if is_mapping:
        found = next((item.kids[1] for item in owner.kids if item.kind == "pair" and item.kids[0] == key), None)
        return found or (NULL if owner.text == ROW and key.kind == "str" else None)
    if key.kind in ("num", "str") and key.text.isdecimal() and len(key.text) < 9 and int(key.text) < len(owner.kids):
        return owner.kids[int(key.text)]
    return None


def fold_call(callee: Term, arguments: Sequence[Term]) -> Term | None:
    """The value of a call that only builds a table or hands a value on: `List.of(...)`, `rows.iter()`, `x.unwrap()`."""
    verb = last_name(callee)
    receiver = callee.kids[0] if callee.kind == "attr" else NULL
    if verb == "of" and receiver.text == "Map":
        return listing(map(pair, arguments[::2], arguments[1::2]))
    if verb in _LIST_BUILDERS and receiver.text in ("List", "Set", "Stream", "Arrays", "Arguments", "Lists", "null"):
        return listing(arguments)
    if verb in ("unwrap", "to_string", "to_owned", "as_str", "clone") and callee.kind == "attr" and not arguments:
        return receiver
    if verb == "New" and receiver.text in ("assert", "require", "is"):  # the same assertions, without their `t`
        return receiver
    if receiver.kind == "pair" and verb in ("getKey", "getValue"):
        return receiver.kids[verb == "getValue"]
    if verb == "range" and list(arguments) == [number(0)]:
        return listing(())
    tables = [term for term in (receiver, *arguments) if term.kind == "list"]
    if not tables:
        return None
    if verb in _SAME_ITEMS:
        return tables[0]
    if verb == "enumerate":
        return listing(row if row.kind == "pair" else pair(number(at), row) for at, row in enumerate(tables[0].kids))
    if verb == "zip" and len(tables) > 1:
        return listing(map(listing, zip(*(table.kids for table in tables), strict=False)))
    return None


def without_margin(callee: Term, arguments: Sequence[Term], *, from_first_line: bool) -> Sequence[Term]:
    """The arguments, with their text as this callee sees it if it strips the indentation that all lines share."""
    if not _DEDENTERS.fullmatch(callee.text):
        return arguments
    whole = listing(arguments)
    texts = [part.text for part in whole.walk() if part.kind == "str"]
    first, newline, rest = (joined := "\0".join(texts)).partition("\n")
    pieces = (dedent(joined) if from_first_line else first + newline + dedent(rest)).split("\0")
    return _with_texts(whole, iter(pieces)).kids if len(pieces) == len(texts) else arguments


def _with_texts(term: Term, texts: Iterator[str]) -> Term:
    return string(next(texts)) if term.kind == "str" else term.with_kids([_with_texts(kid, texts) for kid in term.kids])


def rows_of(table: Term) -> Sequence[Term]:
    """What `sorted([a, b])` yields is unknown, but it has something for a and something for b."""
    if table.kind == "list":
        return table.kids
    rest, items = _without_items(table)
    return [op("each", rest, item) for item in items] or [op("each", table)]


def _without_items(table: Term) -> tuple[Term, Sequence[Term]]:
    if table.kind == "list":
        return listing(()), table.kids
    if table.kind not in ("call", "attr") or last_name(table) not in _REARRANGERS:
        return table, ()
    parts = [_without_items(kid) for kid in table.kids]
    return table.with_kids(rest for rest, _ in parts), [item for _, items in parts for item in items]
