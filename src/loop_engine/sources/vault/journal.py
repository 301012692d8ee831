"""All that the engine writes by itself: the weeks' notes, their hub, and the index's entry and table."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import PurePosixPath

from loop_engine.model.task import fingerprint
from loop_engine.sources.vault import table
from loop_engine.sources.vault.notes import LIST_ITEM, WIKI_LINK, Note
from loop_engine.sources.vault.scan import Scan
from loop_engine.sources.vault.week import Week, label_of

_BLOCK = re.compile(r"(?s)<!-- loop-engine (\w+) (\w+) -->\r?\n(.*?)<!-- loop-engine end -->")


def hub_of(scan: Scan) -> str:
    return _path_of(scan, scan.layout.words.journal)


def note_of(scan: Scan, monday: date) -> str:
    return _path_of(scan, _title(scan, monday))


def _title(scan: Scan, monday: date) -> str:
    return scan.layout.words.week.replace("{week}", label_of(monday))


def _path_of(scan: Scan, name: str) -> str:
    """The owner may have moved it."""
    return scan.resolve(name) or f"{scan.layout.journal_folder}{name}.md"


def written(scan: Scan, weeks: Sequence[Week], today: date) -> dict[str, Note]:
    """The notes that differ from the vault's. `weeks` are oldest first, and `today` is the present one's Monday."""
    new: dict[str, Note] = {}
    for week in (week for week in weeks if week.runs):
        # What was open at the end of an earlier week is no longer known.
        blocks = {"work": week.work()} | ({"needs": week.needs()} if week.monday == today else {})
        if (path := note_of(scan, week.monday)) in scan.notes:
            new[path] = _renewed(scan.notes[path], blocks)
        elif _may_write(scan, path):
            head = _blank(_title(scan, week.monday), week.monday, scan.layout.journal_type, scan.layout.words.summary)
            new[path] = Note(head.text + "".join(f"\n{_sealed(name, text)}\n" for name, text in blocks.items()))
    new |= _filed(scan.with_notes(new), today)
    new |= _tabled(scan.with_notes(new), today)
    return {path: note for path, note in new.items() if note != scan.notes.get(path) and _may_write(scan, path)}


def _may_write(scan: Scan, path: str) -> bool:
    # A link or a submodule may stand where its folder would be.
    is_free = path in scan.notes or scan.paths.isdisjoint((path, *map(str, PurePosixPath(path).parents)))
    return is_free and scan.layout.is_note(path) and not scan.layout.is_exempt(path)


def _blank(title: str, day: date, kind: str, summary: str = "") -> Note:
    quoted = [json.dumps(text, ensure_ascii=False) for text in (title, summary or title)]
    front = f"title: {quoted[0]}\ndate: {day}\ntype: {kind}\ntags: [loop-engine]\nsummary: {quoted[1]}\n"
    return Note(f"---\n{front}---\n\n# {title}\n")


def _seal(text: str) -> str:
    return fingerprint(*text.split())[:8]


def _sealed(name: str, text: str) -> str:
    return f"<!-- loop-engine {name} {_seal(text)} -->\n\n{text}\n<!-- loop-engine end -->"


def _renewed(note: Note, blocks: Mapping[str, str]) -> Note:
    """A block that no longer matches its seal has the owner's words in it, and stays."""
    for found in reversed(list(_BLOCK.finditer(note.text))):
        name, seal, text = found.groups()
        if name in blocks and seal == _seal(text) != _seal(blocks[name]):
            note = note.with_text(*found.span(), _sealed(name, blocks[name]))
    return note


def _index(scan: Scan, today: date) -> Note:
    path = scan.layout.index
    return scan.notes.get(path) or _blank(path.rpartition("/")[2][: -len(".md")], today, scan.layout.hub_type)


def _filed(scan: Scan, today: date) -> dict[str, Note]:
    """Each week's note that nothing links to goes first in the hub, and the hub in the index."""
    layout, path = scan.layout, hub_of(scan)
    entries = sorted(each for each in scan.orphans if each != path and _BLOCK.search(scan.notes[each].text))
    if (current := note_of(scan, today)) in scan.notes and current not in (*entries, *scan.links.get(path, ())):
        entries.append(current)
    if not entries and path not in scan.notes:
        return {}
    hub = scan.notes.get(path) or _blank(layout.words.journal, today, layout.hub_type)
    for entry in entries:
        hub = _with_first_item(hub, scan.name_for(entry))
    if path == layout.index or path in scan.links.get(layout.index, ()) or not (entries or path in scan.orphans):
        return {path: hub}
    index = _index(scan, today)
    at = (table.section(index, layout.words.unwritten) or (len(index.text),))[0]
    return {path: hub, layout.index: index.with_paragraph(at, f"- [[{scan.name_for(path)}]]\n")}


def _with_first_item(hub: Note, name: str) -> Note:
    at = hub.body_start
    for line in hub.seen[at:].splitlines(keepends=True):
        if (item := LIST_ITEM.match(line)) and WIKI_LINK.search(line):
            return hub.with_text(at, at, f"{item[0]}[[{name}]]\n")
        at += len(line)
    return hub.with_paragraph(at, f"- [[{name}]]\n")


def _tabled(scan: Scan, today: date) -> dict[str, Note]:
    wanted = [(name, count) for name, count in scan.unwritten if count >= scan.layout.min_citations]
    if not wanted and scan.layout.index not in scan.notes:
        return {}
    return {scan.layout.index: table.refreshed(_index(scan, today), wanted, scan.layout.words)}
