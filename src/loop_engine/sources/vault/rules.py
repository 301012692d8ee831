"""The only two edits that an agent may make to a vault: a type for an untyped note, a link line in a hub."""

import re
from collections.abc import Collection, Iterator

from loop_engine.model.diff import FILE_MODES, Diff, FileChange
from loop_engine.model.paths import inside
from loop_engine.model.reason import Reason
from loop_engine.sources.vault import table
from loop_engine.sources.vault.layout import Layout
from loop_engine.sources.vault.notes import LIST_ITEM, TYPE_LINE, WIKI_LINK, Note, target_of
from loop_engine.sources.vault.scan import Scan

# What may follow the link: a few words, with nothing that links, hides, tags or runs.
_REMARK = re.compile(r"(?:(?!%%|://)[^\[\]<>`#\0]){0,200}")


def broken(layout: Layout, hubs: Collection[str], diff: Diff) -> Iterator[Reason]:
    before, after = Scan.of(layout, diff.before), Scan.of(layout, diff.after)
    filed: list[str] = []
    for change in diff.changes:
        if fault := _fault(change, before, after, hubs, filed):
            yield Reason(fault[0], f"{change.path} {fault[1]}.", change.path)
    if after.is_worse_than(before):
        counts = f"{len(after.untyped)} untyped and {len(after.orphans)} orphan notes"
        yield Reason("counts-rose", f"It leaves {counts}, up from {len(before.untyped)} and {len(before.orphans)}.")


def _fault(
    change: FileChange, before: Scan, after: Scan, hubs: Collection[str], filed: list[str]
) -> tuple[str, str] | None:
    path, layout = change.path, before.layout
    if inside([path], layout.map_paths) and change.new_mode in (None, *FILE_MODES):
        return None
    if change.new_mode is None:
        return "note-removed", "is deleted or moved"
    if change.old_mode is None:
        return "note-added", "is new, and only the owner writes notes"
    if path not in before.notes or layout.is_exempt(path) or change.old_mode != change.new_mode:
        return "not-a-note", "is a template, a tool's file or otherwise not the agent's to edit"
    old, new = before.notes[path], after.notes[path]
    if (old.mark, old.encoding, old.newline) != (new.mark, new.encoding, new.newline):
        return "note-rewritten", "has another encoding"
    if old.text[: old.body_start] != new.text[: new.body_start]:
        if old.type or not _only_typed(old, new):
            return "note-rewritten", "has an edit to its front matter other than a first type"
        if new.type not in layout.valid_types:
            return "unknown-type", f"is given a type that is none of: {', '.join(layout.valid_types)}"
    added = _added_lines(old, new)
    if added is None or (added and path not in hubs):
        return "note-rewritten", "has an edit to its text other than link lines added to a hub"
    if not set(old.links()) <= set(new.links()) or _table(old, layout) != _table(new, layout):
        return "link-removed", "loses a link, or its table of unwritten notes is changed"
    for line in added:
        orphan = _linked_by(line, path, before)
        if orphan is None or orphan not in before.orphans - after.orphans or orphan in filed:
            return "bad-link-line", "gets a line that is not one list item with the one link to an orphan"
        filed.append(orphan)
    return None


def _only_typed(old: Note, new: Note) -> bool:
    def others(note: Note) -> list[str]:
        return [line for line in (note.front or "").splitlines(keepends=True) if not TYPE_LINE.match(line)]

    if old.properties is None or new.properties is None or len(TYPE_LINE.findall(new.front or "")) != 1:
        return False
    return others(old) == others(new) and old.properties | {"type": ""} == new.properties | {"type": ""}


def _added_lines(old: Note, new: Note) -> list[str] | None:
    """Those that are not blank. None if a line of the old text is gone, changed or out of order."""
    kept, added = _lines(old)[::-1], []
    for line in _lines(new):
        # A last line gains its ending when another comes after it.
        if kept and kept[-1] in (line, line.rstrip("\r\n")):
            kept.pop()
        else:
            added.append(line.rstrip())
    is_spacing = any(added) or (old.front is None and new.front is not None and len(added) == 1)
    return None if kept or (added and not is_spacing) else list(filter(None, added))


def _lines(note: Note) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", note.text[note.body_start :])


def _table(note: Note, layout: Layout) -> list[str]:
    start, end = table.span(note, layout.words.unwritten) or (0, 0)
    return note.text[start:end].splitlines()


def _linked_by(line: str, hub: str, scan: Scan) -> str | None:
    item = LIST_ITEM.match(line)
    link = item and WIKI_LINK.match(line, item.end())
    return scan.resolve(target_of(link[1]), hub) if link and _REMARK.fullmatch(line, link.end()) else None
