"""Rust: the built-in test harness, rstest and test-case."""

import re

from tree_sitter import Node

from .. import syntax
from ..syntax import Reader, inner, parts, shape, text_of
from ..terms import NOTHING, TRUE, Term, block, call, listing, name, op, pair, string
from .language import Language

_GRAMMAR = "tree_sitter_rust.language"


def _items(reader: Reader, node: Node) -> Term:
    """Attributes are siblings of the item that they mark."""
    items: list[Term] = []
    marks: list[Term] = []
    for child in parts(node):
        term = reader.read(child)
        if child.type == "attribute_item":
            marks.append(term)
            continue
        if node.type != "block" and term.kind == "call":  # a macro among items is taken to expand to a test
            term = reader.make("func", child, listing(()), block(term), listing([name("macro")]), text=_title(term))
        if term.kind in ("func", "class"):
            term = term.with_kids((*term.kids[:2], listing((*term.kids[2].kids, *marks))))
        elif conditions := [mark.kids[1] for mark in marks if mark.kind == "call" and mark.kids[0].text == "cfg"]:
            term = reader.make("if", child, conditions[0], term, NOTHING) if node.type == "block" else term
        items.append(term)
        marks = []
    return block(*items)


def _title(macro: Term) -> str:
    return f"{macro.kids[0].text}!({macro.kids[1].text if macro.kids[1:] else ''})"


def _reparse(reader: Reader, tokens: Node, template: str) -> tuple[Term, ...] | None:
    """The grammar leaves a macro's arguments as loose tokens. Most are ordinary code, so parse them again as such."""
    code = re.sub(r'(,\s*)@(?=r?#*")', r"\1", text_of(tokens)[1:-1])  # insta marks an inline snapshot with `@`
    root = syntax.parse(_GRAMMAR, template % code)
    if root.has_error:
        return None
    return Reader(reader.shapes, reader.line(tokens)).read(parts(root)[0]).kids[1].kids


def _arguments(reader: Reader, tokens: Node) -> tuple[Term, ...]:
    parsed = _reparse(reader, tokens, "const A: A = [%s\n];")
    return _tokens(reader, tokens).kids if parsed is None else parsed


def _tokens(reader: Reader, node: Node) -> Term:
    """Among tokens that are not ordinary code, as in `proptest!`, the assertions can still be made out."""
    items: list[Term] = []
    for child in parts(node):
        if child.type == "token_tree" and text_of(child.prev_sibling) == "!" and items and "assert" in items[-1].text:
            items[-1] = reader.make("call", child, items[-1], *_arguments(reader, child))
        else:
            items.append(reader.read(child))
    return op("token_tree", *items) if items else name(text_of(node))


def _macro(reader: Reader, node: Node) -> Term:
    macro, tokens = reader.field(node, "macro"), parts(node)[-1]
    is_code = text_of(tokens).startswith("{") and not macro.text.endswith("doc")  # `indoc! {"..."}`
    if is_code and (body := _reparse(reader, tokens, "fn f() {%s\n}")):
        return block(*body)
    return reader.make("call", node, macro, *_arguments(reader, tokens))


def _string(reader: Reader, node: Node) -> Term:
    """The grammar drops a raw string's leading spaces. A backslash that ends a line takes the next one's."""
    text = text_of(node).partition('"')[2].rpartition('"')[0]
    return string(text if "raw" in node.type else syntax.unescaped(re.sub(r"(\\\\)|\\\n\s*", r"\1", text)))


def _macro_definition(reader: Reader, node: Node) -> Term:
    """A macro with one rule that expands to plain statements is a helper like any other."""
    _, *rules = parts(node)
    tokens = rules[0].child_by_field_name("right") if len(rules) == 1 else None
    if not tokens or "#[" in text_of(tokens) or not (body := _reparse(reader, tokens, "fn f() {%s\n}")):
        return NOTHING
    parameters = listing(map(name, re.findall(r"\$\w+", text_of(rules[0].child_by_field_name("left")))))
    return reader.make("func", node, parameters, block(*body), listing(()), text=text_of(parts(node)[0]))


def _attribute(reader: Reader, node: Node) -> Term:
    path, tokens = text_of(parts(node)[0]).split("::"), node.child_by_field_name("arguments")
    arguments = _arguments(reader, tokens) if tokens else ()
    named = (pair(string(term.kids[0].text), term.kids[1]) if term.kind == "assign" else term for term in arguments)
    return call(path[0] if path[0] == "case" else path[-1], *named, line=reader.line(node))


def _inner_attribute(reader: Reader, node: Node) -> Term:
    mark = inner()(reader, node)
    is_condition = mark.kids[0].text == "cfg" and mark.kids[1:] != (name("test"),)
    return block(call("assumeTrue", *mark.kids[1:])) if is_condition else NOTHING


def _module(reader: Reader, node: Node) -> Term:
    title = text_of(node.child_by_field_name("name"))
    return reader.make("class", node, listing(()), reader.field(node, "body"), listing(()), text=title)


def _parameters(reader: Reader, node: Node) -> Term:
    function = syntax.function(reader, node)
    return function.with_kids((listing(kid for kid in function.kids[0].kids if kid.kind != "call"), *function.kids[1:]))


def _let(reader: Reader, node: Node) -> Term:
    binding = shape("assign", "pattern", "value")(reader, node)
    if otherwise := node.child_by_field_name("alternative"):
        return block(reader.make("if", node, op("let", *binding.kids), NOTHING, reader.read(otherwise)), binding)
    return binding


def _use_as(reader: Reader, node: Node) -> Term:
    original = text_of(node.child_by_field_name("path")).rpartition("::")[2]
    return reader.make("assign", node, reader.field(node, "alias"), name(original))


def _forever(reader: Reader, node: Node) -> Term:
    return reader.make("for", node, NOTHING, TRUE, reader.field(node, "body"))


RUST = Language(
    name="rust",
    grammar=_GRAMMAR,
    collected_file=r"(^|/)(src|tests)/|^[^/]*$",
    failure=r"(std\.|core\.)?(panic|unreachable)",
    checking_link=r".*\.assert\.(\w+\.)*(success|failure|code|stdout|stderr)\w*",
    checking_statement=r"""check | ensure | .*\.(unwrap_err|expect_err|checkpoint|compile_fail)
        | .*\.expect_\w+\.(.*\.)?(times|once|never).*""",
    strict_booleans=True,
    under_test=r"""cfg!\s*\(.{0,30}\btest\b | cfg\(\s*not\(\s*test\s*\) | "(RUST_TEST_\w+|NEXTEST\w*)" """,
    shapes=syntax.table(
        {
            "source_file declaration_list block": _items,
            "use_declaration use_list scoped_use_list": syntax.BLOCK,
            "expression_statement parenthesized_expression else_clause attribute_item try_expression": inner(),
            "await_expression unsafe_block async_block reference_pattern generic_function": inner(),
            "reference_expression type_cast_expression": inner("value"),
            "parameter": inner("pattern"),
            "empty_statement": syntax.ignored,
            "use_as_clause": _use_as,
            "attribute": _attribute,
            "inner_attribute_item": _inner_attribute,
            "string_literal raw_string_literal": _string,
            "char_literal": lambda reader, node: string(text_of(node).removeprefix("b")[1:-1]),
            "integer_literal float_literal": syntax.numeral,
            "boolean_literal": syntax.constant,
            "array_expression tuple_expression tuple_pattern slice_pattern": syntax.LIST,
            "struct_expression": shape("list", "*body"),
            "field_initializer": syntax.entry("field", "value"),
            "shorthand_field_initializer": syntax.shorthand,
            "field_expression": shape("attr", "value", named_by="field"),
            "scoped_identifier": shape("attr", "path", named_by="name"),
            "index_expression": shape("index"),
            "call_expression": shape("call", "function", "*arguments"),
            "macro_invocation": _macro,
            "token_tree": _tokens,
            "macro_definition": _macro_definition,
            "binary_expression unary_expression": syntax.operation,
            "let_declaration": _let,
            "const_item static_item": shape("assign", "name", "value"),
            "assignment_expression": shape("assign", "left", "right"),
            "compound_assignment_expr": syntax.update,
            "function_item closure_expression": _parameters,
            "mod_item": _module,
            "if_expression": syntax.IF,
            "match_arm": syntax.arm,
            "for_expression": shape("for", "pattern", "value", "body"),
            "while_expression": syntax.while_loop,
            "loop_expression": _forever,
            "return_expression": syntax.RETURN,
            "break_expression": syntax.BREAK,
            "continue_expression": syntax.CONTINUE,
        }
    ),
)
