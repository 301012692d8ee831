"""One note's text: its front matter, its links, and where a line can be added."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import yaml

from loop_engine.model.task import text_lines
from loop_engine.model.text import readable

TYPE_LINE = re.compile(r"""(?im)^["']?type["']?[ \t]*:(?!\S)[ \t]*([^\r\n]*)""")
WIKI_LINK = re.compile(r"(?<![!\\])\[\[((?:(?!\[\[|\]\])[^\n])+)\]\]")
LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]")

_OPENING = re.compile(r"\s*---[ \t]*[\r\n]")
_NOT_SPACE = re.compile(r"\S")
_FRONT = re.compile(r"(?ms)---[ \t]*\r?\n(.*?)^---[ \t]*(?:\r?\n|\Z)")
_MARKDOWN_LINK = re.compile(
    r"""(?mx)
    (?<!!)\[[^\[\]\n]*\]\(<? ((?:[^:<>\[\]\#"()\n]|\([^()\[\n]*\))++) (?:\#[^)\[\n]*)? >? (?:[ ]?"[^"\n]*")? \)
    | ^\[[^\[\]^\n]+\]:[ ]*+<? ([^:<>\#"\r\n]++)(?!:)
    """
)
# Whichever starts first wins, so a comment's sign in code is no comment, and the other way round.
_UNSEEN = re.compile(
    r"""(?msx)
    ^(?P<quote>[ \t]*>)[ \t>]* (?P<quoted>`{3,}(?=[^`\n]*$)|~{3,}) .*? (?:\n[ \t>]*(?P=quoted)[`~]*[ \t\r]*$ | (?=\n[ \t]*[^ \t>]) | \Z)
    | ^[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)? (?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+) .*? (?:\n[ \t]*(?P=fence)[`~]*[ \t\r]*$ | \Z)
    | (?<![`\\])(?P<ticks>`++) (?:(?!\n[ \t\r]*(?:\n|```|[-*+\#]\s)).)+? (?<!`)(?P=ticks)(?!`)
    | \$\$ (?:(?!\$\$|\n[ \t\r]*\n).)++ \$\$
    | %% .*? (?:%% | \Z)
    | <!-- (?:(?!<!--).)*? -->
    """  # noqa: E501
)


def key_of(name: str) -> str:
    """Obsidian finds a file whatever the case, and however an accent is encoded."""
    return unicodedata.normalize("NFC", readable(name).replace("\xa0", " ")).lower().removesuffix(".md")


def target_of(link: str) -> str:
    """Without its alias, heading or block. In a table the alias follows an escaped bar."""
    return re.split(r"\\?\||[#^]", readable(link), maxsplit=1)[0].strip()


@dataclass(frozen=True)
class Note:
    text: str
    mark: str = ""  # the byte-order mark
    encoding: str = "utf-8"
    newline: str = "\n"  # what each of the text's line feeds is in the file

    @classmethod
    def of(cls, content: bytes) -> "Note":
        lines, encoding = text_lines(content)
        text = "".join(lines)
        mark, newline = "\ufeff" * text.startswith("\ufeff"), "\r" if "\r" in text and "\n" not in text else "\n"
        return cls(text.removeprefix(mark).replace(newline, "\n"), mark, encoding, newline)

    @property
    def content(self) -> bytes:
        return (self.mark + self.text.replace("\n", self.newline)).encode(self.encoding, "surrogateescape")

    @cached_property
    def front(self) -> str | None:
        """What stands between the two lines of dashes."""
        found = _FRONT.match(self.text)
        return found[1] if found else None

    @cached_property
    def body_start(self) -> int:
        found = _FRONT.match(self.text)
        return found.end() if found else 0

    @cached_property
    def properties(self) -> dict[str, Any] | None:
        """None if the front matter is broken."""
        if self.front is None:
            return None if _OPENING.match(self.text) else {}
        try:
            value = yaml.load(readable(self.front), yaml.BaseLoader) or {}  # every value stays text
        except (yaml.YAMLError, RecursionError):
            return None
        return {name.lower(): item for name, item in value.items()} if isinstance(value, dict) else None

    @cached_property
    def type(self) -> str | None:
        """A plain line counts even in broken front matter: its author has given the note a type."""
        line = TYPE_LINE.search(self.front or "")
        value = line[1].partition(" #")[0] if line and line[1][:1].isalnum() else (self.properties or {}).get("type")
        word = str(value[0] if isinstance(value, list) and value else value or "").strip().lower()
        return None if word in ("", "null", "~") else word

    @cached_property
    def seen(self) -> str:
        """The text with its code and comments blotted out. Everything keeps its position."""
        body = _UNSEEN.sub(lambda found: _blotted(found[0]), self.text[self.body_start :])
        return self.text[: self.body_start] + "".join(_without_indented_code(body))

    def links(self, but: tuple[int, int] = (0, 0)) -> list[str]:
        found = (link[1] for link in WIKI_LINK.finditer(self.seen) if not but[0] <= link.start() < but[1])
        return list(filter(None, map(target_of, found)))

    @property
    def markdown_links(self) -> list[str]:
        return [unquote(readable("".join(link))).strip() for link in _MARKDOWN_LINK.findall(self.seen)]

    def with_text(self, start: int, end: int, new: str) -> "Note":
        """`new` stands in for that span, in the note's own line endings."""
        new = new.replace("\n", "\r\n" if "\r\n" in self.text else "\n")
        return replace(self, text=self.text[:start] + new + self.text[end:])

    def with_paragraph(self, at: int, paragraph: str) -> "Note":
        before = self.text[:at].replace("\r", "")
        gap = "\n" * max(0, 2 - (len(before) - len(before.rstrip("\n")))) if before else ""
        return self.with_text(at, at, gap + paragraph + "\n" * (at < len(self.text)))


def _blotted(text: str) -> str:
    return _NOT_SPACE.sub("\0", text)


def _without_indented_code(body: str) -> Iterator[str]:
    """An indented line is code after a blank line or a heading, unless it belongs to a list."""
    in_list, may_be_code = False, True
    for line in body.splitlines(keepends=True):
        indented, blank = line.startswith(("    ", "\t")), not line.strip()
        is_code = indented and may_be_code and not in_list
        yield _blotted(line) if is_code else line
        if not (blank or indented):
            in_list = bool(LIST_ITEM.match(line)) or (
                in_list and (line[0] == " " or not may_be_code) and line[0] != "#"
            )
        may_be_code = blank or is_code or bool(re.match(r"#+ ", line))
