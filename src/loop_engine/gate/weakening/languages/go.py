"""Go: the testing package, testify and Ginkgo."""

import re

from tree_sitter import Node

from .. import syntax
from ..syntax import Reader, inner, parts, shape, text_of
from ..terms import FALSE, NOTHING, NULL, Term, block, call, keywords, listing, name, number, pair, string
from .language import Language

_ZEROES = {"string": string(""), "bool": FALSE, **dict.fromkeys(("int", "uint", "float"), number(0))}
_EXAMPLE_OUTPUT = re.compile(r"(?is)// *(?:unordered )?output:(.*)")
_COLLECTIONS = ("slice_type", "array_type", "implicit_length_array_type", "map_type")


def _file(reader: Reader, node: Node) -> Term:
    """A build constraint is a condition on every test in the file."""
    comments = (text_of(child) for child in node.children if child.type == "comment")
    tags = [tag[1] for comment in comments if (tag := re.fullmatch(r"//go:build (.*)|// \+build (.*)", comment))]
    return block(*(call("assumeTrue", name(tag or "+build")) for tag in tags[:1]), *reader.all(node))


def _function(reader: Reader, node: Node) -> Term:
    function = syntax.function(reader, node)
    names = (each for group in parts(node.child_by_field_name("parameters")) for each in _declared(group))
    _, body, marks = function.kids
    if function.text.startswith("Example") and (output := _EXAMPLE_OUTPUT.search(text_of(node))):
        printed = string(" ".join(output[1][:-1].replace("//", " ").split()))
        body = block(*body.kids, call("assertEqual", printed, name("output"), line=function.line))
    return function.with_kids((listing(map(name, names)), body, marks))


def _declared(node: Node) -> list[str]:
    return [text_of(each) for each in node.children_by_field_name("name")]


def _composite(reader: Reader, node: Node) -> Term:
    kind, items = node.child_by_field_name("type"), reader.each(node, "body")
    if kind is None or kind.type not in _COLLECTIONS:
        return call(text_of(kind).partition("{")[0].strip(), *items)
    fields = _fields(kind.child_by_field_name("element") or kind.child_by_field_name("value"))
    return listing(_with_field_names(item, fields) for item in items)


def _fields(kind: Node | None) -> dict[str, Term]:
    """The fields of a struct that is written in place or declared in an enclosing scope, with their zero values."""
    scope, wanted = kind, text_of(kind).lstrip("*")
    while scope and kind and kind.type in ("type_identifier", "pointer_type"):
        specs = (spec for child in parts(scope) if child.type == "type_declaration" for spec in parts(child))
        kind = next((spec.child_by_field_name("type") for spec in specs if _declared(spec) == [wanted]), kind)
        scope = scope.parent
    if kind is None or kind.type != "struct_type":
        return {}
    return {
        field: _ZEROES.get(text_of(declaration.child_by_field_name("type")).rstrip("0123456789"), NULL)
        for body in parts(kind)
        for declaration in parts(body)
        for field in _declared(declaration)
    }


def _with_field_names(row: Term, fields: dict[str, Term]) -> Term:
    if row.kind == "pair":
        return pair(row.kids[0], _with_field_names(row.kids[1], fields))
    if not fields or row.kind not in ("list", "call"):
        return row
    cells = row.kids[1:] if row.kind == "call" else row.kids
    given = keywords(cells) or dict(zip(fields, cells, strict=False))
    return listing(pair(string(field), value) for field, value in (fields | given).items())


def _one_or_many(reader: Reader, node: Node) -> Term:
    items = reader.all(node)
    return items[0] if len(items) == 1 else listing(items)


def _specification(reader: Reader, node: Node) -> Term:
    names = [name(each) for each in _declared(node) if each != ","]
    return reader.make("assign", node, names[0] if len(names) == 1 else listing(names), reader.field(node, "value"))


def _assignment(reader: Reader, node: Node) -> Term:
    is_plain = text_of(node.child_by_field_name("operator")) == "="
    return shape("assign", "left", "right")(reader, node) if is_plain else syntax.update(reader, node)


def _for(reader: Reader, node: Node) -> Term:
    clause, body = parts(node)[0], reader.field(node, "body")
    if clause.type != "range_clause":
        return reader.make("for", node, NOTHING, NOTHING, body)
    target = listing(reader.each(clause, "left"))
    return reader.make("for", node, target, call("enumerate", reader.field(clause, "right")), body)


GO = Language(
    name="go",
    grammar="tree_sitter_go.language",
    collected_file=r"(^|/)[^_./][^/]*_test\.go$",
    test_function=r"(Test(?!Main$)|Fuzz|Example)(?![a-z])",
    failure=r"(t|tb|b|f|tt|T|assert|require|s|suite)\.(Fatalf?|Fail|FailNow)"
    r"|(t|tb|b|f|tt|T)\.Errorf?|c\.Fatalf?|panic|Fail",
    asserter=r"assert|require|Require|Assert|suite|is",
    checking_link=r".*\.Expect\.(\w+\.)*(Status|Is|Has|Equal|Contains|Not)\w*",
    checking_statement=r"""(?!.*\.(AnyTimes|Maybe)\b).*\.(EXPECT\.|Expect[A-Z]).* | (.*\.)?So
        | .*\.(Assert|Check|VerifyNone|Match\w*Snapshot|SnapshotT) | td\.Cmp\w* | must\.\w+""",
    has_blocks=True,
    expected_first=True,
    strict_booleans=True,
    package_scope=True,
    under_test=r"""testing\.Testing\(\) | Lookup\("test\. | os\.Args.{0,60}"[-.]test\b | "-test\.
        | Getenv\("(GO_)?(TESTING|TEST|UNDER_TEST|TEST_MODE)"\) | Getenv\(.{0,30}[=!]=\s*"test" """,
    shapes=syntax.table(
        {
            "source_file": _file,
            "block": lambda reader, node: block(*(kid for body in parts(node) for kid in reader.all(body))),
            "statement_list var_declaration var_spec_list const_declaration": syntax.BLOCK,
            "expression_statement parenthesized_expression literal_element defer_statement go_statement": inner(),
            "package_clause import_declaration": syntax.ignored,
            "interpreted_string_literal raw_string_literal": syntax.quoted,
            "int_literal float_literal": syntax.numeral,
            "true false nil": syntax.constant,
            "composite_literal": _composite,
            "literal_value": syntax.LIST,
            "expression_list": _one_or_many,
            "keyed_element": syntax.entry("key", "value"),
            "variadic_argument": shape("op", text="..."),
            "selector_expression": shape("attr", "operand", named_by="field"),
            "index_expression": shape("index", "operand", "index"),
            "call_expression": shape("call", "function", "*arguments"),
            "binary_expression unary_expression": syntax.operation,
            "short_var_declaration": shape("assign", "left", "right"),
            "var_spec const_spec": _specification,
            "assignment_statement": _assignment,
            "inc_statement dec_statement": syntax.update,
            "function_declaration method_declaration func_literal": _function,
            "if_statement": lambda reader, node: block(reader.field(node, "initializer"), syntax.IF(reader, node)),
            "expression_case type_case communication_case default_case": syntax.arm,
            "for_statement": _for,
            "return_statement": syntax.RETURN,
            "break_statement": syntax.BREAK,
            "continue_statement": syntax.CONTINUE,
        }
    ),
)
