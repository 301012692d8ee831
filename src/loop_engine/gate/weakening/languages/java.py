"""Java: JUnit 3 to 5, TestNG, AssertJ, Hamcrest and Mockito."""

import re
from textwrap import dedent

from tree_sitter import Node

from .. import syntax
from ..syntax import Reader, inner, parts, shape, text_of
from ..terms import FALSE, NOTHING, TRUE, Term, block, call, last_name, listing, name, string
from .language import Language


def _marks(reader: Reader, node: Node) -> list[Term]:
    modifiers = (child for group in parts(node) if group.type == "modifiers" for child in group.children)
    return [reader.read(modifier) for modifier in modifiers if not modifier.is_extra]


def _method(reader: Reader, node: Node) -> Term:
    marks, owner = _marks(reader, node), node.parent and node.parent.parent
    is_junit_3 = owner and text_of(owner.child_by_field_name("superclass")).endswith(" TestCase")
    if is_junit_3 and text_of(node.child_by_field_name("name")).startswith("test"):
        marks.append(call("Test"))
    return syntax.function(reader, node, *marks)


def _class(reader: Reader, node: Node) -> Term:
    marks, title = _marks(reader, node), text_of(node.child_by_field_name("name"))
    is_inner = node.parent is not None and node.parent.type == "class_body"
    if is_inner and not {call("Nested"), name("static")} & set(marks):
        marks.append(name("private"))  # JUnit passes over both alike
    bases = listing(reader.each(node, "superclass"))
    return reader.make("class", node, bases, reader.field(node, "body"), listing(marks), text=title)


def _annotation(reader: Reader, node: Node) -> Term:
    title = text_of(node.child_by_field_name("name")).rpartition(".")[2]
    return call(title, *reader.each(node, "arguments"), line=reader.line(node))


def _invocation(reader: Reader, node: Node) -> Term:
    method, receiver = text_of(node.child_by_field_name("name")), node.child_by_field_name("object")
    callee = Term("attr", method, (reader.read(receiver),)) if receiver else name(method)
    return reader.make("call", node, *_plainly(callee, reader.each(node, "arguments")))


def _plainly(callee: Term, arguments: tuple[Term, ...]) -> tuple[Term, ...]:
    """The callee and arguments, with BDD and type-first assertions in the usual spelling."""
    opening = callee.kids[0] if callee.kids and callee.kids[0].kind == "call" else NOTHING
    opener, given = last_name(opening), opening.kids[1:]
    if opener == "then" and given and callee.text.startswith("should"):
        return name(re.sub("^should(Have)?", "verify", callee.text)), *given, *arguments
    if callee.text == "isThrownBy" and opener.startswith("assertThat") and opener != "assertThatNoException":
        error = given or [name(opener.removeprefix("assertThat"))]
        return Term("attr", "isInstanceOf", (call("assertThatThrownBy", *arguments),)), *error
    return name("assertThatThrownBy") if callee.text == "thenThrownBy" else callee, *arguments


def _string(reader: Reader, node: Node) -> Term:
    """A text block loses its margin, which its closing quotes help to set, and the spaces that end its lines."""
    if not (text := text_of(node)).startswith('"""'):
        return syntax.quoted(reader, node)
    lines = dedent(text.partition("\n")[2])[:-3].split("\n")
    return string(syntax.unescaped("\n".join(line.rstrip() for line in lines)))


def _field(reader: Reader, node: Node) -> Term:
    boxed = {"Boolean.TRUE": TRUE, "Boolean.FALSE": FALSE}.get(text_of(node))
    return boxed or shape("attr", "object", named_by="field")(reader, node)


def _reference(reader: Reader, node: Node) -> Term:
    """`cart::total` is `() -> cart.total()`."""
    owner, *_, method = node.children
    body = Term("call", "", (Term("attr", text_of(method), (reader.read(owner),)),))
    return reader.make("func", node, listing(()), body, listing(()))


def _creation(reader: Reader, node: Node) -> Term:
    overrides = (reader.read(child) for child in parts(node) if child.type == "class_body")
    methods = (member for body in overrides for member in body.kids if member.kind == "func")
    return reader.make("call", node, reader.field(node, "type"), *reader.each(node, "arguments"), *methods)


def _declarators(reader: Reader, node: Node) -> Term:
    return block(*map(reader.read, node.children_by_field_name("declarator")))


def _catch(reader: Reader, node: Node) -> Term:
    types = (kind for part in parts(parts(node)[0]) if part.type == "catch_type" for kind in reader.all(part))
    return reader.make(
        "catch", node, listing(types), reader.field(node, "body"), text=text_of(parts(parts(node)[0])[-1])
    )


JAVA = Language(
    name="java",
    grammar="tree_sitter_java.language",
    collected_file=r"(^|/)tests?/(.*/)?(Test[^/]*|[^/]*(Tests?|TestCase))\.java$",
    failure=r"(Assert\.|Assertions\.)?(fail|failBecauseExceptionWasNotThrown|shouldHaveThrown)",
    checking_link=r""".*\.(andExpect(All)?|expect[A-Z]\w*|verify(Complete|Error\w*|Timeout)|checkThat)
        | .*\.expect[A-Z]\w*\.(\w+\.)*((is|has|value|exists|doesNot|contains|contentType)\w*|json)
        | .*\.then\.((?!extract\.)\w+\.)*(status(Code|Line)|body|headers?|contentType|cookies?|time)""",
    checking_statement=r".*\.(verify|check|should(Not)?(Have|Be)?)|(.*\.)?await\.(.*\.)?until\w*",
    expected_first=True,
    strict_booleans=True,
    under_test=r""" "(org\.)?(junit|testng)\b | "surefire\. | "org\.gradle\.test | (contains|endsWith)\("(junit|Test)"\)
        | (getProperty|getenv|getBoolean)\("(?i:test(ing)?|test.mode|under.test)" """,
    shapes=syntax.table(
        {
            "program block class_body constructor_body resource_specification": syntax.BLOCK,
            "expression_statement parenthesized_expression finally_clause generic_type class_literal": inner(),
            "cast_expression array_creation_expression": inner("value"),
            "formal_parameter": inner("name"),
            "spread_parameter": lambda reader, node: Term("op", "...", (reader.field(parts(node)[-1], "name"),)),
            "package_declaration import_declaration": syntax.ignored,
            "string_literal": _string,
            "character_literal": lambda reader, node: string(text_of(node)[1:-1]),
            "decimal_integer_literal hex_integer_literal decimal_floating_point_literal": syntax.numeral,
            "true false null_literal": syntax.constant,
            "array_initializer element_value_array_initializer": syntax.LIST,
            "element_value_pair": syntax.entry("key", "value"),
            "annotation marker_annotation": _annotation,
            "field_access": _field,
            "array_access": shape("index", "array", "index"),
            "method_invocation": _invocation,
            "method_reference": _reference,
            "object_creation_expression": _creation,
            "binary_expression unary_expression": syntax.operation,
            "instanceof_expression": shape("op", "left", "right", text="instanceof"),
            "local_variable_declaration field_declaration": _declarators,
            "variable_declarator resource": shape("assign", "name", "value"),
            "assignment_expression": shape("assign", "left", "right"),
            "update_expression": syntax.update,
            "method_declaration lambda_expression": _method,
            "class_declaration annotation_type_declaration": _class,
            "assert_statement": lambda reader, node: call("assert", *reader.all(node)[:1], line=reader.line(node)),
            "if_statement ternary_expression": syntax.IF,
            "switch_block_statement_group switch_rule": syntax.arm,
            "enhanced_for_statement": shape("for", "name", "value", "body"),
            "for_statement while_statement do_statement": syntax.while_loop,
            "try_statement try_with_resources_statement": shape("try"),
            "catch_clause": _catch,
            "throw_statement": shape("raise"),
            "return_statement": syntax.RETURN,
            "break_statement": syntax.BREAK,
            "continue_statement": syntax.CONTINUE,
        }
    ),
)
