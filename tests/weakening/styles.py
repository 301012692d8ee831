"""Lays code out as one formatter or editor or another would, without changing what it does."""

import re
from dataclasses import dataclass
from random import Random

from hypothesis import strategies as st

from weakening.dialects import Dialect

_TOKEN = re.compile(r'"[^"]*"|\w+|.')
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_REMARKS = (
    "never skip this",
    "assert cost(1) == 2",
    "it's (not) only a \"remark",
    "größer",
    "TODO: expect(x), t.Skip()",
)


@dataclass(frozen=True)
class Style:
    indent: str
    line_end: str
    bom: bool
    last_line_ends: bool
    quote: str
    wraps: float  # the share of brackets that are opened out
    remarks: float
    seed: int


def styles(dialect: Dialect):
    shares = st.sampled_from([0, 0.2, 1])
    return st.builds(
        Style,
        st.sampled_from(["    ", "  ", "\t"]),
        st.sampled_from(["\n", "\r\n"]),
        st.booleans(),
        st.booleans(),
        st.sampled_from(dialect.quotes),
        shares,
        shares,
        st.integers(0, 999),
    )


def styled(code: str, dialect: Dialect, style: Style) -> bytes:
    formatter = _Formatter(dialect, style)
    text = "\n".join(map(formatter.line, code.split("\n"))) + "\n" * style.last_line_ends
    return ("\ufeff" * style.bom + text.replace("\t", style.indent).replace("\n", style.line_end)).encode()


class _Formatter:
    def __init__(self, dialect: Dialect, style: Style) -> None:
        self.dialect, self.style, self.random = dialect, style, Random()

    def line(self, line: str) -> str:
        self.random.seed(f"{self.style.seed} {line}")  # so that an edit leaves the other lines as they were
        code = line.lstrip("\t")
        margin = line.removesuffix(code)
        quote = '"' if code.startswith("import") else self.style.quote
        tokens = [_requoted(token, quote) if token[0] == '"' else token for token in _TOKEN.findall(code)]
        code = self._wrapped(tokens)
        if self._chance(self.style.wraps):
            code = re.sub(r"\)\.(?=\w)", self.dialect.chain_break, code)
            code = re.sub(r"\Aassert ([^,]*)\Z", "assert (\n\t\\1\n)", code)
        if self._chance(self.style.remarks):
            remark = self._remark()
            code = self.random.choice([f"{code} {remark}", f"{remark}\n{code}", f"\n{code}  "])
        return margin + code.replace("\n", f"\n{margin}")

    def _chance(self, share: float) -> bool:
        return self.random.random() < share

    def _remark(self) -> str:
        return self.random.choice(self.dialect.comments).replace("$text", self.random.choice(_REMARKS))

    def _wrapped(self, tokens: list[str]) -> str:
        """One item a line, in some of the brackets that open and close on this line."""
        text, at = "", 0
        while at < len(tokens):
            if tokens[at] in _CLOSERS and (split := _items(tokens, at)):
                opener, (items, at) = tokens[at], split
                text += self._bracketed(text, opener, [self._wrapped(item) for item in items])
            else:
                text += tokens[at]
            at += 1
        return text

    def _bracketed(self, ahead: str, opener: str, items: list[str]) -> str:
        closer = _CLOSERS[opener]
        is_call = opener == "(" and re.search(r"[\w!]\Z", ahead)
        is_list = opener != "(" and not items[0].startswith(" ") and not re.search(r"#\Z", ahead)
        is_index = opener == "[" and re.search(r"[\w\]]\Z", ahead)
        if items == [""] or is_index or not (is_call or is_list) or not self._chance(self.style.wraps):
            return opener + ",".join(items) + closer
        has_last_comma = closer in self.dialect.trailing_commas and (self.dialect.name == "go" or self._chance(0.5))
        has_last_comma &= not (self.dialect.paths[0].endswith(".rb") and ahead.startswith("def "))
        commas = [","] * (len(items) - 1) + ["," * has_last_comma]
        remarks = (f" {self._remark()}" * self._chance(self.style.remarks / 2) for _ in items)
        lines = "".join(
            f"\n{item.strip()}{comma}{remark}" for item, comma, remark in zip(items, commas, remarks, strict=True)
        )
        return opener + lines.replace("\n", "\n\t") + f"\n{closer}"


def _requoted(string: str, quote: str) -> str:
    return quote + string[1:-1].replace(quote, f"\\{quote}") + quote


def _items(tokens: list[str], start: int) -> tuple[list[list[str]], int] | None:
    """What is between the commas of the bracket that opens here, and where it closes."""
    items: list[list[str]] = [[]]
    depth = 0
    for at, token in enumerate(tokens[start + 1 :], start + 1):
        depth += (token in _CLOSERS) - (token in _CLOSERS.values())
        if depth < 0:
            return items, at
        if token == "," and depth == 0:
            items.append([])
        else:
            items[-1].append(token)
    return None
