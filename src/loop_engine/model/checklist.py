"""Reads a Markdown checklist as people write one, which is more leniently than Markdown parsers do."""

import graphlib
import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loop_engine.model.paths import why_no_glob
from loop_engine.model.task import Edit, line_fingerprint, text_lines
from loop_engine.model.text import lines_of, readable

MAX_BYTES, MAX_ITEMS = 2 * 2**20, 5000

_ITEM = re.compile(
    r"\s*(?:[-*+•\u2013\u2014]|\d+[.)])\s*(?P<box>\[\s*+(?P<mark>[xX✓✔~-]?)\s*\])(?!\()\s*(?P<text>\S.*)"
)
_FENCE = re.compile(r"\s*(?:(?:[-*+]|\d+[.)])\s+)?(?P<fence>`{3,}(?=[^`]*$)|~{3,})")
_NEW_BLOCK = re.compile(r"\s*([-*+>#|=_]|\d+[.)]|```|~~~|<!--)")
_LABEL = re.compile(r"(?:\*\*|__)(?P<bold>[\w.-]+):?(?:\*\*|__)\s*[:.\u2013\u2014-]?\s+|(?P<plain>[A-Z]+-?\d+):\s+")
_BULLET = re.compile(r"\s*([-*+]|\d+[.)])\s")
_OPTIONS = re.compile(r"(?i)(?<!\s)\s*+\(((?:needs|paths|agent):(?:[^()]|\([^()]*\))*)\)")
_OPTION_NAME = re.compile(r"(?i)(?:^|[,; ])(needs|paths|agent):")
_NEEDS_IN_PROSE = re.compile(r"(?i)\((?:needs|depends on|blocked by):? ([^()]*)\)")
_EMPTY_BOX = re.compile(r"(?<![\w\]`])\[ ?\\?\] +\S")


@dataclass(frozen=True)
class Item:
    line: int  # from 1
    done: bool
    label: str | None
    title: str
    detail: str
    needs: tuple[str, ...]
    paths: tuple[str, ...] | None
    agent: str | None
    box: str
    source: str
    occurrence: int

    def tick(self, path: str, day: str) -> Edit:
        return Edit(path, line_fingerprint(self.source), self.occurrence, self.box, "[x]", f" (done {day})")


def parse(content: bytes) -> list[Item]:
    """The outermost items. A checklist line nested in another is its detail."""
    exact = text_lines(content)[0]
    lines = [_readable(line) for line in exact]
    starts = [index for index in _outside_code(lines) if _ITEM.match(lines[index])]
    # Unless the whole list is written that way.
    examples = set(_indented_code(lines)) if any(_indent(lines[start]) < 4 for start in starts) else set()
    occurrences = list(_occurrences(exact))
    items: list[Item] = []
    end = 0
    for index in starts:
        if index >= end and index not in examples:
            end = _end_of_item(lines, index)
            items.append(_item(lines[index:end], index + 1, exact[index], occurrences[index]))
    ids = {item.label.lower() for item in items if item.label}
    return [replace(item, needs=(*item.needs, *_needs_in_prose(item, ids))) for item in items]


def lookalike(content: bytes) -> int | None:
    """The first line that has an empty box, and yet is no item nor part of one."""
    lines = list(map(_readable, lines_of(content)))
    read = {index for item in parse(content) for index in range(item.line - 1, _end_of_item(lines, item.line - 1))}
    return next((index + 1 for index, line in enumerate(lines) if index not in read and _EMPTY_BOX.search(line)), None)


def why_unusable(content: bytes, path: str) -> str | None:
    """Why no item of the list may be started."""
    if len(content) > MAX_BYTES:
        return f"{path} is larger than {MAX_BYTES // 2**20} MB. Move what is done to another file."
    if len(items := parse(content)) > MAX_ITEMS:
        return f"{path} has more than {MAX_ITEMS:,} items. Move what is done to another file."
    if not items and b"\0" in content and not content.startswith((b"\xff\xfe", b"\xfe\xff")):
        return f"{path} is not text, or is UTF-16 with no byte-order mark. Save it as UTF-8."
    for item in items:
        if not item.done and (why := next(filter(None, map(why_no_glob, item.paths or ())), None)):
            return f"In {path}, line {item.line}, one of the paths is no glob: {why}. Correct it."
    return None


def fault(items: Sequence[Item], path: str) -> str | None:
    """What keeps the open items from being put in order: an unknown id, an id used twice, or a cycle."""
    waiting, lines = [item for item in items if not item.done], dict[str, list[int]]()
    for item in items:
        lines.setdefault((item.label or "").lower(), []).append(item.line)
    for item in waiting:
        if unknown := [need for need in item.needs if need.lower() not in lines]:
            return f"{path}, line {item.line}, needs {unknown[0]}, but no item has that id. Correct or remove it."
    # A label such as "Bug" is no id, unless an item needs it.
    ids = [item.label for item in waiting if item.label and any(map(str.isdigit, item.label))]
    for name in (*(need for item in waiting for need in item.needs), *ids):
        if len(at := lines[name.lower()]) > 1:
            return f"In {path}, lines {at[0]} and {at[1]} both have the id {name}. Give one of them another."
    spelt = {item.label.lower(): item.label for item in waiting if item.label}
    try:
        graph = {item.label.lower(): [need.lower() for need in item.needs] for item in waiting if item.label}
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = " -> ".join(spelt[name] for name in error.args[1])
        return f"In {path}, items need each other: {cycle}. Remove one of those needs."
    return None


def _readable(line: str) -> str:
    return readable(line).lstrip("\ufeff").replace("\u00a0", " ").rstrip().expandtabs(4)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _outside_code(lines: list[str]) -> Iterator[int]:
    """The lines that are in neither a code fence nor an HTML comment."""
    closing: re.Pattern[str] | None = None
    in_a_list, margin = False, 0
    for index, line in enumerate(lines):
        if closing and not (_indent(line) < margin and _ITEM.match(line)):  # a fence in an item ends with the item
            closing = None if closing.search(line) else closing
            continue
        closing, margin = None, 0
        in_a_list = bool(_BULLET.match(line)) or (in_a_list and _indent(line) >= min(len(line), 2))
        if opening := _FENCE.match(line):
            closing, margin = re.compile(rf"^\s*{opening['fence']}+$"), min(opening.start("fence"), 2) * in_a_list
        else:
            yield index
            closing = re.compile("-->") if _opens_comment(lines, index) else None


def _opens_comment(lines: list[str], index: int) -> bool:
    """In the middle of a line, a sign that nothing closes is text."""
    before, opened, rest = re.sub(r"`[^`]*`", "", lines[index]).rpartition("<!--")
    if not opened or "-->" in rest:
        return False
    signs = (sign[0] for later in range(index + 1, len(lines)) if (sign := re.search("<!--|-->", lines[later])))
    return not before.strip() or next(signs, None) == "-->"


def _indented_code(lines: list[str]) -> Iterator[int]:
    """The lines that are set off by four spaces, and under no list item."""
    in_a_list = False
    for index, line in enumerate(lines):
        if line and _indent(line) < 4:
            in_a_list = bool(_BULLET.match(line))
        elif not in_a_list:
            yield index


def _occurrences(lines: list[str]) -> Iterator[int]:
    """For each line, how many like it come before."""
    seen = Counter[str]()
    for fingerprint in map(line_fingerprint, lines):
        yield seen[fingerprint]
        seen[fingerprint] += 1


def _end_of_item(lines: list[str], start: int) -> int:
    end, inside = start + 1, _indent(lines[start]) + 2
    for index in range(start + 1, len(lines)):
        line = lines[index]
        wrapped = index == end and not _NEW_BLOCK.match(line) and not _ITEM.match(line)
        if line and not (wrapped or _indent(line) >= inside):
            break
        end = index + 1 if line else end
    return end


def _item(lines: list[str], number: int, source: str, occurrence: int) -> Item:
    match = _ITEM.match(lines[0])
    assert match is not None
    options = list(_options(" ".join(map(str.strip, lines))))
    needs, paths, agents = (
        [each.strip(" `") for name, value in options if name == wanted for each in re.split(separators, value)]
        for wanted, separators in (("needs", r"[,;\s*]+"), ("paths", r"[,;]"), ("agent", r"[,;*]"))
    )
    label = _LABEL.match(match["text"])
    # A bold first word is part of the sentence, unless it has a digit or a colon.
    label = label if label and re.search(r"[\d:]", label[0]) else None
    box = re.search(r"\[.*?\]", readable(source))
    return Item(
        line=number,
        done=bool(match["mark"]),
        label=(label["bold"] or label["plain"]) if label else None,
        title=" ".join(_OPTIONS.sub("", match["text"][label.end() if label else 0 :]).split()),
        detail=textwrap.dedent("\n".join(lines[1:])),
        needs=tuple(filter(None, needs)),
        paths=tuple(_unescaped(path) for path in paths if path) or None,
        agent=", ".join(filter(None, agents)) or None,
        box=box[0] if box else match["box"],
        source=source,
        occurrence=occurrence,
    )


def _options(text: str) -> Iterator[tuple[str, str]]:
    """One pair of brackets may hold several, and one may come twice."""
    for bracket in _OPTIONS.findall(text):
        parts = _OPTION_NAME.split(bracket)
        yield from zip(map(str.lower, parts[1::2]), parts[2::2], strict=True)


def _needs_in_prose(item: Item, ids: set[str]) -> list[str]:
    """As in "(depends on A1)". Only the list's ids count, since "(needs review)" names no item."""
    words = re.findall(r"[\w.-]+", " ".join(_NEEDS_IN_PROSE.findall(item.title)))
    return [word for word in words if word.lower() in ids and re.search(r"\d", word) and word != item.label]


def _unescaped(glob: str) -> str:
    """Formatters write src/\\*\\*. With no slash in the glob, the backslash may be one of Windows."""
    return re.sub(r"\\([*_])", r"\1", glob) if "/" in glob or glob.startswith("\\") else glob
