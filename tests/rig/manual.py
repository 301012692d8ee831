"""Reads the manual: its pages with their blocks, code spans and links, and the command line that it describes."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import typer.main
from markdown_it import MarkdownIt

from loop_engine.cli.app import app

ROOT = Path(__file__).parents[2]
LOOPS = typer.main.get_command(app)


@dataclass(frozen=True)
class Block:
    page: "Page"
    line: int
    language: str
    file: str  # where the reader is to save it, as in "```json schedule.json"
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


def _label(token):
    """An indented block cannot name its language, and is taken for commands."""
    return token.info.partition(" ")[::2] if token.type == "fence" else ("sh", "")


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return str(self.path.relative_to(ROOT))

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text())

    def _inline(self, *kinds):
        return [child for token in self._tokens for child in token.children or () if child.type in kinds]

    def blocks(self, *languages):
        code = (token for token in self._tokens if token.type in ("fence", "code_block"))
        found = (Block(self, token.map[0] + 1, *_label(token), token.content) for token in code)
        return [block for block in found if block.language in languages or not languages]

    @property
    def spans(self):
        return [token.content for token in self._inline("code_inline")]

    @property
    def links(self):
        return [token.attrGet("href") or token.attrGet("src") for token in self._inline("link_open", "image")]

    @property
    def anchors(self):
        """As GitHub makes them."""
        anchors = []
        for opening, heading in zip(self._tokens, self._tokens[1:], strict=False):
            if opening.type == "heading_open":
                words = "".join(child.content for child in heading.children)
                slug = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
                anchors.append(
                    next(each for each in (slug, *(f"{slug}-{n}" for n in range(1, 99))) if each not in anchors)
                )
        return anchors


PAGES = [Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]


def flags_of(command):
    """Each flag, and whether it takes a value."""
    options = (each for each in command.params if each.param_type_name == "option")
    return {flag: not option.is_flag for option in options for flag in (*option.opts, *option.secondary_opts)}


def public_commands(group=LOOPS, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands") and not command.hidden:
            yield from public_commands(command, f"{prefix}{name} ")
        elif not command.hidden:
            yield prefix + name, command


def unknown_words(text):
    """The subcommands and flags that `loops` lacks, in a command or a synopsis that starts with it."""
    unquoted = re.sub(r"""\"[^"]*"|'[^']*'|{.*}""", "VALUE", text)
    words = iter(re.sub(r"[\[\]()]", " ", re.split(r" [#>;] | && | \| (?!-)", unquoted)[0]).split()[1:])
    command, unknown = LOOPS, []
    for word in words:
        flag, flags = word.partition("=")[0], flags_of(command) | {"--help": False}
        if flag in flags:
            if flags[flag] and flag == word:
                next(words, None)
        elif re.match("--?[a-zA-Z]", word):
            unknown.append(word)
        elif hasattr(command, "commands") and word.islower():
            if word not in command.commands:
                return [*unknown, word]
            command = command.commands[word]
    return unknown
