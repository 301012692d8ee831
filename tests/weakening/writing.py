"""Writes a suite out as files."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from string import Template

from weakening.styles import styled
from weakening.suites import Assertion, Example, HelperCall, Nested, Removable, Row, Statement, Suite


def tree_of(suite: Suite, without: Removable | None = None) -> dict[str, bytes]:
    dialect, writer, tree = suite.dialect, _Writer(suite, without), {}
    helpers = "\n".join(
        _filled(dialect.helper, name=name, body=writer.body(body)) for name, body in suite.helpers.items()
    )
    for file in suite.files:
        path = _filled(file.place, name=file.name)
        parts = {"helpers": helpers, "uses": ""}
        if suite.support:
            home = PurePosixPath(_filled(suite.support, folder=str(PurePosixPath(path).parent)))
            module = home.parent.name if home.stem == "mod" else home.stem
            tree[str(home)] = styled(_filled(dialect.support, name=module, **parts), dialect, suite.support_style)
            parts = {"helpers": "", "uses": _filled(dialect.uses_support, name=module)}
        tests = [(writer.groups_of(test), test) for test in file.tests]
        code = _filled(
            dialect.file, name=PurePosixPath(path).stem, set_up=dialect.set_up, body=writer.group(tests), **parts
        )
        tree[path] = styled(code, dialect, file.style)
    return tree


def _filled(template: str, **values: str) -> str:
    """A value of several lines is indented as its place is."""
    name = values.get("name", "")
    values["Name"] = name[:1].upper() + name[1:]
    lines = []
    for line in template.split("\n"):
        margin = re.match(r"\t*", line)[0]
        lines.append(Template(line).substitute(values).replace("\n", f"\n{margin}"))
    return "\n".join(line for line in lines if line.strip())


class _Writer:
    def __init__(self, suite: Suite, without: Removable | None) -> None:
        self.dialect, self.without = suite.dialect, without

    def groups_of(self, test: Example) -> tuple[str, ...]:
        return (test.groups or ("shop",) * self.dialect.fewest_groups)[: len(self.dialect.groups)]

    def group(self, tests: Sequence[tuple[tuple[str, ...], Example]], depth: int = 0) -> str:
        parts, names, opened = [], set(), set()
        for groups, test in tests:
            if len(groups) == depth:
                name = test.name
                while name in names and '"$name' not in self.dialect.test:  # a function would replace its namesake
                    name += "_too"
                names.add(name)
                parts.append(self.test(test, name, is_method=depth > 0))
            elif (title := groups[depth]) not in opened:
                opened.add(title)
                inside = self.group([each for each in tests if each[0][depth : depth + 1] == (title,)], depth + 1)
                parts.append(_filled(self.dialect.groups[depth], name=title, set_up=self.dialect.set_up, body=inside))
        return "\n".join(parts)

    def test(self, test: Example, name: str, *, is_method: bool) -> str:
        dialect = self.dialect
        above, opening = (
            [lines[mark] for mark in sorted(test.marks & lines.keys())] for lines in (dialect.marks, dialect.openings)
        )
        opening += [_filled(dialect.own_cart, got=test.own_cart)] if test.own_cart else []
        rows = self.rows(test.rows, dialect.row)
        if test.rows and not rows and dialect.needs_rows:
            return ""
        parts = {"rows": ", ".join(rows), "row_lines": "\n".join(rows), "self": "self, " * is_method}
        body = "\n".join([*opening, self.body(test.body)])
        return "\n".join([*above, _filled(dialect.table if test.rows else dialect.test, name=name, body=body, **parts)])

    def rows(self, rows: Iterable[Row], template: str) -> list[str]:
        return [_filled(template, got=row.got, want=row.want) for row in rows if row is not self.without]

    def body(self, statements: Iterable[Statement]) -> str:
        lines = [self.statement(each) for each in statements if each is not self.without]
        return "\n".join(lines) or "pass" * self.dialect.branch.startswith("if online():")

    def statement(self, statement: Statement) -> str:
        dialect = self.dialect
        match statement:
            case Assertion(kind, got, want):
                return _filled(dialect.assertions[kind], got=_filled(got, cart=dialect.cart), want=want)
            case HelperCall(name, got, want):
                return _filled(dialect.call, name=name, got=got, want=want) + dialect.end
            case Nested(rows, body):
                listed = ", ".join(self.rows(rows, dialect.loop_row or dialect.row))
                return _filled(dialect.loop if rows else dialect.branch, rows=listed, body=self.body(body))
        return _filled(statement, cart=dialect.cart) + dialect.end
