"""The index's table of unwritten notes: the first table under its heading."""

import re
from collections.abc import Sequence

from loop_engine.sources.vault.layout import Words
from loop_engine.sources.vault.notes import WIKI_LINK, Note, key_of, target_of

_HEADING = re.compile(r"(?m)^#{1,6}[ \t]+([^\n]*)\n?")
_TABLE = re.compile(r"(?m)^[^\n|]*\|[^\n]*\n(?=[^\n]*\|)[-:| \t]+\r?(?:\n|\Z)((?:[^\n|]*\|[^\n]*(?:\n|\Z))*)")
_BAR = re.compile(r"(?<!\\)\|")


def section(note: Note, heading: str) -> tuple[int, int] | None:
    """From the heading to the next one."""
    headings = _HEADING.finditer(note.seen, note.body_start)
    for found in headings:
        if key_of(found[1].strip(" \t\r#")) == key_of(heading):
            return found.start(), next((each.start() for each in headings), len(note.text))
    return None


def span(note: Note, heading: str) -> tuple[int, int] | None:
    """Of the rows, without the header."""
    within = section(note, heading)
    found = within and _TABLE.search(note.seen, *within)
    return found.span(1) if found else None


def refreshed(index: Note, wanted: Sequence[tuple[str, int]], words: Words) -> Note:
    """The owner's header and further columns stay, and so does a row that is right."""
    if (rows := span(index, words.unwritten)) is None:
        if not wanted:
            return index
        lines = "".join(f"| [[{name}]] | {count} |\n" for name, count in wanted)
        new = f"| {words.note} | {words.cited_by} |\n| --- | --- |\n{lines}"
        if within := section(index, words.unwritten):
            return index.with_paragraph(within[1], new)
        return index.with_paragraph(len(index.text), f"## {words.unwritten}\n\n{new}")
    old = index.text[rows[0] : rows[1]].splitlines()
    by_target = {key_of(target_of(link[1])): line for line in old if (link := WIKI_LINK.search(line))}
    fresh = [_row(by_target.get(key_of(name)), name, count) for name, count in wanted]
    fresh += [line for line in old if not WIKI_LINK.search(line)]
    if sorted(fresh) == sorted(old):
        return index
    return index.with_text(*rows, "\n" * (index.text[rows[0] - 1] != "\n") + "".join(f"{line}\n" for line in fresh))


def _row(old: str | None, name: str, count: int) -> str:
    cells = _BAR.split(old or "")
    for place, cell in enumerate(cells):
        if cell.strip().isdecimal():
            cells[place] = re.sub(r"\d+", str(count), cell)
            return "|".join(cells)
    return f"| [[{name}]] | {count} |"
