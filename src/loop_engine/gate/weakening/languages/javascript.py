"""JavaScript and TypeScript: Jest, Vitest, Mocha with Chai, Jasmine, AVA and node:test."""

import re
from dataclasses import replace

from tree_sitter import Node

from .. import syntax
from ..syntax import Reader, inner, parts, shape, text_of
from ..terms import NOTHING, Term, block, last_name, listing, name, op, pair, string
from .language import Language


def _call(reader: Reader, node: Node) -> Term:
    callee, given = reader.field(node, "function"), node.child_by_field_name("arguments")
    if given is None or given.type != "template_string":
        return reader.make("call", node, callee, *reader.all(given))
    is_table = last_name(callee) == "each"
    return reader.make("call", node, callee, _template_table(reader, given) if is_table else reader.read(given))


def _template_table(reader: Reader, node: Node) -> Term:
    headings = [string(word.strip()) for word in text_of(node)[1:].partition("$")[0].split("|")]
    cells = [inner()(reader, cell) for cell in parts(node) if cell.type == "template_substitution"]
    starts = range(0, len(cells), len(headings))
    return listing(listing(map(pair, headings, cells[start : start + len(headings)])) for start in starts)


def _declarator(reader: Reader, node: Node) -> Term:
    target, value = reader.field(node, "name"), reader.field(node, "value")
    if not (value.kind == "call" and value.kids[0] == name("require")):
        return reader.make("assign", node, target, value)
    # Where a name is imported from is not part of what a test asserts; only an alias matters.
    imported = [item.kids for item in target.kids if item.kind == "pair"]
    return block(*(_alias(alias, key.text, value.kids[-1].text) for key, alias in imported))


def _import(reader: Reader, node: Node) -> Term:
    statement = node
    while statement.parent and statement.type != "import_statement":
        statement = statement.parent
    original, aliased = reader.field(node, "name"), node.child_by_field_name("alias")
    return _alias(reader.read(aliased) if aliased else original, original.text, reader.field(statement, "source").text)


def _alias(alias: Term, original: str, module: str) -> Term:
    """A bare `equal` or `ok` is an assertion only if it comes from an assertion module."""
    if re.fullmatch(r"(node:|uvu/)?assert(/strict)?", module) and original[:1].islower():
        return Term("assign", "", (alias, Term("attr", original, (name("assert"),))))
    return NOTHING if alias.text == original else Term("assign", "", (alias, name(original)))


def _arrow(reader: Reader, node: Node) -> Term:
    arrow = syntax.function(reader, node)
    parameters, body, marks = arrow.kids
    returned = body if body.kind == "block" else block(Term("exit", "return", (body,)))
    return Term("func", "", (parameters, returned, marks), arrow.line)


def _parameter(reader: Reader, node: Node) -> Term:
    has_default = node.child_by_field_name("value")
    return shape("assign", "pattern", "value")(reader, node) if has_default else reader.field(node, "pattern")


def _catch(reader: Reader, node: Node) -> Term:
    error = text_of(node.child_by_field_name("parameter"))
    return reader.make("catch", node, listing(()), reader.field(node, "body"), text=error)


def _without_import_types(code: str) -> str:
    """The grammar rejects `importActual<typeof import("x")>()`, which is how Vitest mocks are typed."""
    return re.sub(r"""(?<=[<\s])(typeof )?import\(["'][^"'\n]*["']\)(?=[\w.]*\s*>)""", "T", code)


JAVASCRIPT = Language(
    name="javascript",
    grammar="tree_sitter_javascript.language",
    collected_file=r"[._-](test|spec|cy)\.[cm]?[jt]sx?$|(^|/)(__tests__/|test\.[cm]?[jt]s$)",
    respell=_without_import_types,
    has_blocks=True,
    failure=r"(assert\.|expect\.|t\.|done\.)?fail|expect\.unreachable",
    asserter=r"assert|t|strict",
    checking_link=r"assert\.dom\..+",
    checking_statement=r""".*\.(verify|expects(\..*)?|expect(One|None)) | nock\..*\.done | cy\.(.*\.)?contains
        | (should|expectTypeOf)\..+ | waitFor(ElementToBeRemoved)?
        | (.*\.)?(get|find)(All)?By(Role|(Label|Placeholder|Alt)?Text|Title|TestId|DisplayValue)""",
    under_test=r"""JEST_WORKER_ID | env\W{1,3}VITEST | NODE_TEST_CONTEXT | __vitest
        | \b(global|globalThis|window)\.(jest|it|describe)\b | typeof\s+(jest|vi|describe|it|expect|jasmine)\s*[=!]=
        | (NODE_ENV|\.MODE)\W{0,3}\s*[=!]==?\s*["'`]test | ["'`]test["'`]\s*[=!]==?\s*process\.env
        | ["'`]test["'`].{0,30}\.includes\(process\.env | process\.argv.{0,60}["'`/](jest|mocha|vitest)""",
    shapes=syntax.table(
        {
            "program statement_block lexical_declaration variable_declaration export_statement": syntax.BLOCK,
            "import_statement import_clause named_imports": syntax.BLOCK,
            "expression_statement parenthesized_expression else_clause finally_clause": inner(),
            "as_expression satisfies_expression non_null_expression": inner(),
            "empty_statement": syntax.ignored,
            "import_specifier": _import,
            "string template_string": syntax.quoted,
            "regex": lambda reader, node: string(text_of(node.child_by_field_name("pattern"))),
            "jsx_text": lambda reader, node: string(" ".join(text_of(node).split())),
            "jsx_element": lambda reader, node: op("jsx", *(kid for kid in reader.all(node) if kid != string(""))),
            "number": syntax.numeral,
            "true false null undefined": syntax.constant,
            "array object array_pattern object_pattern": syntax.LIST,
            "spread_element rest_pattern": shape("op", text="..."),
            "pair pair_pattern": syntax.entry("key", "value"),
            "shorthand_property_identifier shorthand_property_identifier_pattern": syntax.shorthand,
            "member_expression": shape("attr", "object", named_by="property"),
            "subscript_expression": shape("index", "object", "index"),
            "call_expression": _call,
            "new_expression": shape("call", "constructor", "*arguments"),
            "binary_expression unary_expression await_expression": syntax.operation,
            "variable_declarator": _declarator,
            "assignment_expression assignment_pattern": shape("assign", "left", "right"),
            "augmented_assignment_expression update_expression": syntax.update,
            "required_parameter optional_parameter": _parameter,
            "function_declaration generator_function_declaration": syntax.function,
            "arrow_function function_expression generator_function method_definition": _arrow,
            "if_statement ternary_expression": syntax.IF,
            "switch_case switch_default": syntax.arm,
            "for_in_statement": shape("for", "left", "right", "body"),
            "for_statement while_statement do_statement": syntax.while_loop,
            "try_statement": shape("try"),
            "catch_clause": _catch,
            "throw_statement": shape("raise"),
            "return_statement": syntax.RETURN,
            "break_statement": syntax.BREAK,
            "continue_statement": syntax.CONTINUE,
        }
    ),
)
TYPESCRIPT = replace(JAVASCRIPT, grammar="tree_sitter_typescript.language_typescript")
TSX = replace(JAVASCRIPT, grammar="tree_sitter_typescript.language_tsx")
