"""Ruby: RSpec, minitest and test-unit."""

from textwrap import dedent

from tree_sitter import Node

from .. import syntax
from ..syntax import Reader, inner, shape, text_of
from ..terms import Term, block, call, listing, name, op, string
from .language import Language


def _statements(reader: Reader, node: Node) -> Term:
    statements = reader.all(node)
    rescues = [term for term in statements if term.kind == "catch"]
    body = block(*(term for term in statements if term.kind != "catch"))
    return block(reader.make("try", node, body, *rescues)) if rescues else body


def _call(reader: Reader, node: Node) -> Term:
    method, receiver = text_of(node.child_by_field_name("method")), node.child_by_field_name("receiver")
    arguments = reader.each(node, "arguments")
    if attached := node.child_by_field_name("block"):
        arguments += (reader.read(attached),)
    if method in ("lambda", "proc") and attached and not receiver:
        return arguments[-1]
    if method == "raise" and not receiver:
        return reader.make("raise", node, *arguments)
    callee = Term("attr", method, (reader.read(receiver),)) if receiver else name(method)
    if method in ("should", "should_not") and not (receiver or attached):
        callee = Term("attr", method, (name("subject"),))
    return reader.make("call", node, callee, *arguments)


def _class(reader: Reader, node: Node) -> Term:
    bases, title = listing(reader.each(node, "superclass")), text_of(node.child_by_field_name("name"))
    members = reader.field(node, "body").kids
    if name("private") in members:
        start = members.index(name("private"))
        members = (*members[:start], *map(_private, members[start:]))
    marks = listing([name("module")] if node.type == "module" else [])
    return reader.make("class", node, bases, block(*members), marks, text=title)


def _private(member: Term) -> Term:
    return member.with_kids((*member.kids[:2], listing([name("private")]))) if member.kind == "func" else member


def _conditional(reader: Reader, node: Node) -> Term:
    condition = reader.field(node, "condition")
    then = node.child_by_field_name("consequence") or node.child_by_field_name("body")
    taken = op("not", condition) if node.type.startswith("unless") else condition
    return reader.make("if", node, taken, block(reader.read(then)), reader.field(node, "alternative"))


def _rescue(reader: Reader, node: Node) -> Term:
    return reader.make("catch", node, listing(reader.each(node, "exceptions")), reader.field(node, "body"))


def _rescue_modifier(reader: Reader, node: Node) -> Term:
    handler = reader.make("catch", node, listing(()), block(reader.field(node, "handler")))
    return reader.make("try", node, block(reader.field(node, "body")), handler)


def _heredoc(reader: Reader, node: Node) -> Term:
    """The body is a later sibling of whichever ancestor ends on the opening line."""
    place: Node | None = node
    while place and place.type != "heredoc_body":
        place = place.next_named_sibling or place.parent
    return string(syntax.unescaped(dedent(text_of(place).partition("\n")[2].rpartition("\n")[0] + "\n")))


def _identifier(reader: Reader, node: Node) -> Term:
    word = text_of(node)
    if word == "is_expected":
        return call("expect", name("subject"))
    is_call = word in ("skip", "pending", "flunk", "omit") or word.startswith(("assert_", "refute_"))
    return call(word, line=reader.line(node)) if is_call else name(word)


RUBY = Language(
    name="ruby",
    grammar="tree_sitter_ruby.language",
    collected_file=r"(^|/)(spec/.*_spec|test/(.*_test|(.*/)?(test|spec)_(?!helper)[^/]*))\.rb$",
    test_function=r"test_",
    test_class=r"\(.*(Test|Spec)",
    failure=r"flunk|fail",
    checking_statement=r".*\.(verify|expects?(\..*)?)",
    has_blocks=True,
    expected_first=True,
    under_test=r"""defined\?\s*\(?\s*(::)?(RSpec|Minitest|MiniTest) | const_defined\?\(\W(RSpec|Minitest)
        | \benv\.test\? | (_ENV["']\]|_ENV["'].{0,20}\)|\.env)\s*[=!]=\s*["':]test | ENV\W.{0,8}(RSPEC|TESTING)
        | (\$0|PROGRAM_NAME|caller).{0,40}(rspec|_spec|_test)""",
    shapes=syntax.table(
        {
            "program body_statement block_body then else do begin ensure": _statements,
            "parenthesized_statements in": inner(),
            "lambda": inner("body"),
            "empty_statement": syntax.ignored,
            "identifier": _identifier,
            "instance_variable": lambda reader, node: Term("attr", text_of(node)[1:], (name("self"),)),
            "string bare_string bare_symbol delimited_symbol regex": syntax.quoted,
            "simple_symbol hash_key_symbol": lambda reader, node: string(text_of(node).lstrip(":")),
            "heredoc_beginning": _heredoc,
            "integer float": syntax.numeral,
            "true false nil": syntax.constant,
            "array hash string_array symbol_array argument_list destructured_parameter": syntax.LIST,
            "left_assignment_list right_assignment_list": syntax.LIST,
            "splat_argument splat_parameter": shape("op", text="..."),
            "pair": shape("pair", "key", "value"),
            "scope_resolution": shape("attr", "scope", named_by="name"),
            "element_reference": shape("index"),
            "call": _call,
            "yield": lambda reader, node: call("yield", *(each for given in reader.all(node) for each in given.kids)),
            "binary unary": syntax.operation,
            "assignment": shape("assign", "left", "right"),
            "optional_parameter keyword_parameter": shape("assign", "name", "value"),
            "operator_assignment": syntax.update,
            "method singleton_method block do_block": syntax.function,
            "class module": _class,
            "if unless elsif if_modifier unless_modifier conditional": _conditional,
            "when in_clause": syntax.arm,
            "for": shape("for", "pattern", "value", "body"),
            "while": syntax.while_loop,
            "rescue": _rescue,
            "rescue_modifier": _rescue_modifier,
            "return": syntax.RETURN,
            "next": syntax.RETURN,  # it leaves a block, and a block is read as a function
            "break": syntax.BREAK,
        }
    ),
)
