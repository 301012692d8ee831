"""Parses source with tree-sitter and reads the tree into terms, by a language's table of shapes."""

import codecs
import importlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache

import tree_sitter
from tree_sitter import Node

from .terms import FALSE, NOTHING, NULL, TRUE, Kind, Term, block, listing, name, number, op, string

Shape = Callable[["Reader", Node], Term]

_OPERATORS = {"&&": "and", "||": "or", "!": "not", "===": "==", "!==": "!=", "is": "==", "is not": "!="}
_CONSTANTS = {"true": TRUE, "false": FALSE}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": "", "\\": "\\", "'": "'", '"': '"', "`": "`"}
_ESCAPE = re.compile(r"(?s)\\(x[0-9a-fA-F]{2}|u(?![dD])[0-9a-fA-F]{4}|.)")
_NUMBER_SUFFIX = re.compile(r"(?:[iuf](?:8|16|32|64|128|size)|[lfdn])$")


def decode(content: bytes) -> str:
    """Any bytes as text with Unix line ends. Bytes that are not UTF-8 stay distinct from each other."""
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    return text.replace("\r\n", "\n")


@cache
def _grammar(loader: str) -> tree_sitter.Language:
    module, function = loader.split(".")
    return tree_sitter.Language(getattr(importlib.import_module(module), function)())


def parse(grammar: str, text: str) -> Node:
    return tree_sitter.Parser(_grammar(grammar)).parse(text.encode()).root_node


def first_error(node: Node) -> int | None:
    if not node.has_error:
        return None
    while broken := next((child for child in node.children if child.has_error), None):
        node = broken
    return node.start_point[0] + 1


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def parts(node: Node | None) -> list[Node]:
    """A node's children, without punctuation and comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


@dataclass(frozen=True)
class Reader:
    shapes: Mapping[str, Shape]
    first_line: int = 1

    def read(self, node: Node | None) -> Term:
        if node is None:
            return NOTHING
        if shape := self.shapes.get(node.type):
            return shape(self, node)
        if not node.child_count:
            return name(text_of(node))
        if kids := self.all(node):
            return Term("op", node.type, kids)
        return name("".join(text_of(child) for child in node.children if not child.is_extra))  # `{ .. }`

    def all(self, node: Node | None) -> tuple[Term, ...]:
        return tuple([self.read(child) for child in node.named_children if not child.is_extra]) if node else ()

    def field(self, node: Node, field: str) -> Term:
        return self.read(node.child_by_field_name(field))

    def each(self, node: Node, field: str) -> tuple[Term, ...]:
        """The items inside a field, such as the arguments of a call."""
        return self.all(node.child_by_field_name(field))

    def line(self, node: Node) -> int:
        return node.start_point[0] + self.first_line

    def make(self, kind: Kind, node: Node, *kids: Term, text: str = "") -> Term:
        return Term(kind, text, kids, self.line(node))


def shape(kind: Kind, *fields: str, text: str = "", named_by: str = "") -> Shape:
    """A term whose kids are these fields, or all the children if none is given. `*field` gives a field's items."""

    def build(reader: Reader, node: Node) -> Term:
        kids = () if fields else reader.all(node)
        for field in fields:
            kids += reader.each(node, field[1:]) if field[0] == "*" else (reader.field(node, field),)
        return Term(kind, text_of(node.child_by_field_name(named_by)) if named_by else text, kids, reader.line(node))

    return build


def inner(field: str = "") -> Shape:
    """For wrappers that change nothing a test asserts: brackets, casts, type annotations."""

    def build(reader: Reader, node: Node) -> Term:
        return reader.field(node, field) if field else reader.read(next(iter(parts(node)), None))

    return build


def ignored(_reader: Reader, _node: Node) -> Term:
    return NOTHING


def constant(_reader: Reader, node: Node) -> Term:
    return _CONSTANTS.get(text_of(node).lower(), NULL)


def numeral(_reader: Reader, node: Node) -> Term:
    return _number(text_of(node).lower().replace("_", ""))


@lru_cache(maxsize=4096)
def _number(digits: str) -> Term:
    with suppress(ValueError):
        whole = int(digits, 0)
        # A float would round this to its neighbour.
        return number(whole) if whole < 2**53 else Term("str", digits)
    with suppress(ValueError):
        return number(float(_NUMBER_SUFFIX.sub("", digits)))
    return Term("str", digits)


def quoted(reader: Reader, node: Node) -> Term:
    """A string's value, whichever quotes it has."""
    raw = "raw" in node.type or (node.text or b"").startswith((b"r", b"R", b"br"))
    pieces: list[Term] = []
    for child in node.named_children:
        if child.type in ("interpolation", "template_substitution"):
            pieces.append(inner()(reader, child))
        elif not child.type.endswith(("_start", "_end")):
            piece = text_of(child) if raw else unescaped(text_of(child))
            if any(each.type == "escape_interpolation" for each in child.children):  # in an f-string
                piece = piece.replace("{{", "{").replace("}}", "}")
            pieces.append(string(piece))
    if all(piece.kind == "str" for piece in pieces):
        return string("".join(piece.text for piece in pieces))
    return op("format", *pieces)


def unescaped(text: str) -> str:
    return _ESCAPE.sub(_character, text) if "\\" in text else text


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else _ESCAPES.get(escape[1], escape[0])


def operation(reader: Reader, node: Node) -> Term:
    symbol = " ".join(child.type for child in node.children if not child.is_named)
    operands = reader.all(node)
    if len(operands) == 1 and symbol in ("&", "*"):  # a reference stands for its value
        return operands[0]
    if symbol == "not in":
        return op("not", op("in", *operands))
    return op(_OPERATORS.get(symbol, symbol), *operands)


def entry(key_field: str, value_field: str) -> Shape:
    """A pair whose key, if it is a bare word, is that word and not a variable."""

    def build(reader: Reader, node: Node) -> Term:
        key = reader.field(node, key_field)
        return reader.make("pair", node, as_key(key), reader.field(node, value_field))

    return build


def as_key(key: Term) -> Term:
    return string(key.text) if key.kind == "name" else key


def shorthand(reader: Reader, node: Node) -> Term:
    return reader.make("pair", node, string(text_of(node)), name(text_of(node)))


def function(reader: Reader, node: Node, *marks: Term) -> Term:
    single = node.child_by_field_name("parameter") or node.child_by_field_name("parameters")
    parameters = (reader.read(single),) if single and single.type == "identifier" else reader.all(single)
    title = text_of(node.child_by_field_name("name"))
    return reader.make("func", node, listing(parameters), reader.field(node, "body"), listing(marks), text=title)


def update(reader: Reader, node: Node) -> Term:
    """`x += 1` and `x++`: afterwards x is no longer what it was bound to."""
    operands = reader.all(node)
    return reader.make("assign", node, operands[0], op("updated", *operands))


def while_loop(reader: Reader, node: Node) -> Term:
    condition = reader.field(node, "condition")
    body = reader.make("if", node, TRUE if condition == NOTHING else condition, reader.field(node, "body"), NOTHING)
    return reader.make("for", node, NOTHING, NOTHING, body)


def arm(reader: Reader, node: Node) -> Term:
    """One case of a switch or a match, which runs only sometimes."""
    first, *rest = reader.all(node) or (NOTHING,)
    if "default" in node.type or not rest:
        return reader.make("if", node, op("case"), block(first, *rest), NOTHING)
    return reader.make("if", node, op("case", first), block(*rest), NOTHING)


def table(shapes: Mapping[str, Shape]) -> dict[str, Shape]:
    """Spread keys that name several node types."""
    return {node_type: build for node_types, build in shapes.items() for node_type in node_types.split()}


BLOCK, LIST = shape("block"), shape("list")
IF = shape("if", "condition", "consequence", "alternative")
RETURN, BREAK, CONTINUE = (shape("exit", text=word) for word in ("return", "break", "continue"))
