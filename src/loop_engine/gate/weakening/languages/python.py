"""Python: pytest and unittest."""

import ast
import warnings
from contextlib import suppress

from tree_sitter import Node

from .. import syntax
from ..syntax import Reader, inner, parts, shape, text_of
from ..terms import NOTHING, Term, block, call, listing, literals, name, op
from .language import Language


def _statement(reader: Reader, node: Node) -> Term:
    first = parts(node)[0]
    return NOTHING if first.type == "string" else reader.read(first)  # a docstring


def _assert(reader: Reader, node: Node) -> Term:
    return call("assert", *reader.all(node)[:1], line=reader.line(node))


def _decorated(reader: Reader, node: Node) -> Term:
    *marks, definition = reader.all(node)
    title = definition.text
    if title in ("step_impl", "step", "_"):  # behave's steps share one name, and none replaces another
        title = " ".join([title, *literals(listing(marks))])
    return Term(definition.kind, title, (*definition.kids[:2], listing(marks)), definition.line)


def _class(reader: Reader, node: Node) -> Term:
    bases, title = listing(reader.each(node, "superclasses")), text_of(node.child_by_field_name("name"))
    return reader.make("class", node, bases, reader.field(node, "body"), listing(()), text=title)


def _if(reader: Reader, node: Node) -> Term:
    rest = NOTHING
    for branch in reversed([node, *node.children_by_field_name("alternative")]):
        if branch.type == "else_clause":
            rest = reader.field(branch, "body")
        else:
            rest = reader.make(
                "if", branch, reader.field(branch, "condition"), reader.field(branch, "consequence"), rest
            )
    return rest


def _loop(reader: Reader, node: Node) -> Term:
    is_for = node.type == "for_statement"
    loop = (shape("for", "left", "right", "body") if is_for else syntax.while_loop)(reader, node)
    if otherwise := node.child_by_field_name("alternative"):
        broken = op("broken", reader.field(node, "right" if is_for else "condition"))
        return block(loop, reader.make("if", otherwise, broken, NOTHING, reader.read(otherwise)))
    return loop


def _ternary(reader: Reader, node: Node) -> Term:
    then, condition, otherwise = reader.all(node)
    return reader.make("if", node, condition, then, otherwise)


def _as(reader: Reader, node: Node) -> Term:
    value, *_, target = reader.all(node)
    return reader.make("assign", node, target, value)


def _import_as(reader: Reader, node: Node) -> Term:
    original = text_of(node.child_by_field_name("name")).rpartition(".")[2]
    return reader.make("assign", node, reader.field(node, "alias"), name(original))


def _import(reader: Reader, node: Node) -> Term:
    return block(*(_import_as(reader, child) for child in parts(node) if child.type == "aliased_import"))


def _except(reader: Reader, node: Node) -> Term:
    *caught, body = reader.all(node)
    return reader.make("catch", node, listing(term.kids[1] if term.kind == "assign" else term for term in caught), body)


def _call(reader: Reader, node: Node) -> Term:
    given = reader.field(node, "arguments")  # a lone generator has no brackets of its own
    return reader.make("call", node, reader.field(node, "function"), *(given.kids if given.kind == "list" else [given]))


def _laid_out_plainly(code: str) -> str:
    """The grammar rejects some valid layouts, such as a continuation line that is indented less than its statement."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        return ast.unparse(ast.parse(code))
    return code


PYTHON = Language(
    name="python",
    grammar="tree_sitter_python.language",
    collected_file=r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$",
    respell=_laid_out_plainly,
    test_function=r"test",
    test_class=r"^Test|\(.*Test",
    failure=r"(pytest\.|self\.)?fail",
    checking_statement=r"""verify | ok_ | eq_ | .*\.verify | .*regression\.check | .*exc\w*\.match | fail(If|Unless)\w*
        | check\.(\w*equal | is_\w+ | greater | less | between)""",
    under_test=r"""PYTEST_(CURRENT_TEST|VERSION|XDIST)|_called_from_test
        | ["']_?(pytest|unittest|nose)["'].{0,60}\bsys\.(modules|argv)
        | \bsys\.(modules|argv).{0,60}["']_?(pytest|unittest)["'] | ["']test["']\s+in\s+sys\.argv
        | (environ|getenv).{0,12}["'](TESTING|UNDER_TEST|IS_TEST\w*|TEST_MODE|RUNNING_TESTS)["']
        | (environ|getenv).{0,40}[=!]=\s*["']test(ing)?["']
        | ["']test_["'].{0,80}(inspect\.stack|_getframe|_stack\() | (co_name|\.function|filename).{0,30}["']test_""",
    shapes=syntax.table(
        {
            "module block": syntax.BLOCK,
            "expression_statement": _statement,
            "parenthesized_expression typed_parameter decorator as_pattern_target with_item": inner(),
            "finally_clause else_clause": inner(),
            "pass_statement": syntax.ignored,
            "import_statement import_from_statement": _import,
            "string": syntax.quoted,
            "concatenated_string": lambda reader, node: op("format", *reader.all(node)),
            "integer float": syntax.numeral,
            "true false none": syntax.constant,
            "list tuple set dictionary expression_list argument_list with_clause": syntax.LIST,
            "pattern_list tuple_pattern list_pattern": syntax.LIST,
            "list_splat dictionary_splat list_splat_pattern": shape("op", text="..."),
            "pair": shape("pair", "key", "value"),
            "keyword_argument": syntax.entry("name", "value"),
            "attribute": shape("attr", "object", named_by="attribute"),
            "subscript": shape("index", "value", "subscript"),
            "slice": lambda reader, node: op("".join(text_of(node).split())),
            "call": _call,
            "binary_operator unary_operator boolean_operator comparison_operator not_operator await": syntax.operation,
            "assignment": shape("assign", "left", "right"),
            "named_expression default_parameter typed_default_parameter": shape("assign", "name", "value"),
            "augmented_assignment": syntax.update,
            "as_pattern": _as,
            "function_definition lambda": syntax.function,
            "class_definition": _class,
            "decorated_definition": _decorated,
            "assert_statement": _assert,
            "if_statement": _if,
            "conditional_expression": _ternary,
            "case_clause": syntax.arm,
            "for_statement while_statement": _loop,
            "with_statement": shape("with"),
            "try_statement": shape("try"),
            "except_clause": _except,
            "raise_statement": shape("raise"),
            "return_statement": syntax.RETURN,
            "yield": shape("exit", text="yield"),
            "break_statement": syntax.BREAK,
            "continue_statement": syntax.CONTINUE,
        }
    ),
)
