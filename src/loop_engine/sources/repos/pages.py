"""Reads a page of docs for what code can check in it."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import chain

from markdown_it import MarkdownIt
from markdown_it.token import Token

from loop_engine.model.text import lines_of

MARKDOWN = (".md", ".markdown")
_SHELLS = ("", "sh", "bash", "shell", "console", "zsh")
_BARE_URL = re.compile(r"https?://[^\s<>`\"]{1,2000}")
_SCRIPT = re.compile(r"^[$\s]*(?:(?:python3?|bash|sh|node|ruby|source)\s+|(?=\./))(\S+)")


class _AsWritten(MarkdownIt):
    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url


_PARSER = _AsWritten("commonmark").enable("table")


@dataclass
class Page:
    """Each address and path comes with the first line that has it."""

    links: dict[str, int] = field(default_factory=dict)
    images: dict[str, int] = field(default_factory=dict)
    mentions: dict[str, int] = field(default_factory=dict)  # words in code spans, and scripts that commands run
    anchors: set[str] = field(default_factory=set)


def read_page(path: str, content: bytes) -> Page:
    """Of any other format than Markdown, only the web addresses."""
    reader = _Reader(lines_of(content))
    if path.lower().endswith(MARKDOWN):
        reader.read_markdown()
    else:
        reader.read_text("\n".join(line for line in reader.lines if not line.startswith((" ", "\t"))))
    return reader.page


class _Reader(HTMLParser):
    def __init__(self, lines: list[str]) -> None:
        super().__init__()
        self.page, self.lines = Page(), lines
        self._span, self._headings = range(len(lines)), Counter[str]()

    def read_markdown(self) -> None:
        in_heading = False
        for token in _PARSER.parse("\n".join(self.lines)):
            self._span = range(*token.map) if token.map else self._span
            if token.type == "inline":
                self._read_inline(token.children or [])
                if in_heading:
                    self._add_heading(token.children or [])
            elif token.type == "html_block":
                self._read_html(token.content)
            elif token.type == "fence" and token.info.strip() in _SHELLS:
                for script in _scripts(token.content):
                    self._note(self.page.mentions, script)
            in_heading = token.type == "heading_open"

    def read_text(self, text: str) -> None:
        for found in _BARE_URL.findall(text):
            url = found.rstrip(".,;:!?'*_]")
            while url.endswith(")") and url.count(")") > url.count("("):
                url = url[:-1].rstrip(".,;:!?")
            self._note(self.page.links, url)

    def _read_inline(self, tokens: list[Token]) -> None:
        in_link = False
        for token in tokens:
            if token.type in ("link_open", "link_close"):
                in_link = token.type == "link_open"
                self._note(self.page.links, str(token.attrGet("href") or ""))
            elif token.type == "image":
                self._note(self.page.images, str(token.attrGet("src") or ""))
            elif token.type == "html_inline":
                self._read_html(token.content)
            elif token.type == "code_inline" and not in_link:
                self._note(self.page.mentions, next(_scripts(token.content), token.content))
            elif token.type == "text" and not in_link:
                self.read_text(token.content)

    def _read_html(self, text: str) -> None:
        for heading in re.findall(r"(?is)<h[1-6]\b[^<>]*>(.{0,500}?)</h", text):
            self._add_anchor(re.sub(r"<[^<>]*>", "", heading).strip())
        with suppress(AssertionError):  # the parser's word for a declaration that it does not know
            self.feed(text)
        self.reset()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and name in ("id", "name"):
                self.page.anchors.add(value.lower())
            elif value and (tag, name) in (("a", "href"), ("img", "src")):
                self._note(self.page.links if tag == "a" else self.page.images, value.strip())

    def _add_heading(self, tokens: list[Token]) -> None:
        text = "".join(token.content for token in tokens if token.type in ("text", "code_inline"))
        self.page.anchors.update(re.findall(r"\{:?\s*#([\w-]+)", text.lower()))  # as site generators name one
        self._add_anchor(text)

    def _add_anchor(self, heading: str) -> None:
        """As GitHub makes one."""
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        self.page.anchors.add(f"{slug}-{self._headings[slug]}" if self._headings[slug] else slug)
        self._headings[slug] += 1

    def _note(self, found: dict[str, int], text: str) -> None:
        if text and text not in found:
            # The address of a reference stands elsewhere, in its definition.
            nearest_first = chain(self._span, range(len(self.lines)))
            places = (index for index in nearest_first if index < len(self.lines) and text in self.lines[index])
            found[text] = next(places, self._span.start) + 1


def _scripts(commands: str) -> Iterator[str]:
    for line in commands.splitlines():
        if re.match(r"[$\s]*cd\s", line):  # paths now start somewhere else
            return
        if found := _SCRIPT.match(line):
            yield found[1]
