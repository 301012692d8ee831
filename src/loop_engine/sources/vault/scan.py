"""What a vault's notes add up to: the untyped, the orphans, and the targets that no one has written."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from loop_engine.checks.diff import TreeFiles
from loop_engine.model.diff import SYMLINK_MODE
from loop_engine.model.paths import inside
from loop_engine.model.task import fingerprint
from loop_engine.model.text import LFS_POINTER
from loop_engine.sources.vault import table
from loop_engine.sources.vault.layout import Layout
from loop_engine.sources.vault.notes import Note, key_of

LARGEST_NOTE, LARGEST_VAULT = 2 * 2**20, 100 * 2**20  # bytes; a vault's attachments do not count

_ATTACHMENT = re.compile(
    r"\.(?:3gp|avif|base|bmp|canvas|csv|docx?|epub|excalidraw|flac|gif|gz|heic|html?|jpe?g|m4a|mkv|mov|mp[34]|od[pst]"
    r"|og[gv]|pdf|png|pptx?|rtf|svg|tiff?|txt|wav|web[mp]|xlsx?|zip)$"
)
_NO_TEXT = re.compile(rf"\0|\A{LFS_POINTER}")  # git-crypt's files have a NUL, as has any other binary


@dataclass(frozen=True)
class Scan:
    layout: Layout
    paths: frozenset[str]  # all that a link can lead to
    notes: Mapping[str, Note] = field(repr=False)
    sealed: frozenset[str] = frozenset()  # notes that are too large, or whose text is not in git

    @classmethod
    def of(cls, layout: Layout, files: Mapping[str, bytes]) -> "Scan":
        notes = set(filter(layout.is_note, files))
        if isinstance(files, TreeFiles):
            sizes = {path: files.size(path) for path in notes if files.entries[path].mode != SYMLINK_MODE}
        else:
            sizes = {path: len(files[path]) for path in notes}
        fitting = {path: size for path, size in sorted(sizes.items()) if size <= LARGEST_NOTE}
        read = {path: Note.of(files[path]) for path in fitting} if sum(fitting.values()) <= LARGEST_VAULT else {}
        plain = {path: note for path, note in read.items() if not _NO_TEXT.search(note.text)}
        return cls(layout, frozenset(filter(layout.has, files)), plain, frozenset(sizes.keys() - plain.keys()))

    def with_notes(self, notes: Mapping[str, Note]) -> "Scan":
        return replace(self, paths=self.paths.union(notes), notes={**self.notes, **notes}) if notes else self

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.paths, key=lambda path: (path.count("/"), path)):
            found[key_of(posixpath.basename(path))].append(path)
        return dict(found)

    def resolve(self, target: str, source: str = "") -> str | None:
        """By file name, anywhere. Among namesakes: the exact path, the one nearby, the closest match, the topmost."""
        key = key_of(target)
        namesakes = self._by_name.get(posixpath.basename(key), [])
        if len(namesakes) < 2:
            return next(iter(namesakes), None)
        exact = key_of(self.layout.root) + key.lstrip("/")
        nearby = posixpath.normpath(posixpath.join(key_of(posixpath.dirname(source)), key))
        return max(namesakes, key=lambda path: ((at := key_of(path)) == exact, at == nearby, at.endswith(f"/{key}")))

    def name_for(self, path: str) -> str:
        """What a link to the note says."""
        name = posixpath.basename(path)
        is_alone = self._by_name.get(key_of(name), [path]) == [path]
        return (name if is_alone else path.removeprefix(self.layout.root))[: -len(".md")]

    @cached_property
    def _targets(self) -> dict[str, list[str]]:
        """The engine's own table adopts no orphan, since its next refresh would drop the link."""
        index, heading = self.layout.index, self.layout.words.unwritten
        return {
            path: note.links(table.span(note, heading) or (0, 0) if path == index else (0, 0))
            for path, note in sorted(self.notes.items())
        }

    @cached_property
    def links(self) -> dict[str, set[str]]:
        """The other files that each note links to."""
        return {
            path: {
                found for each in (*targets, *self.notes[path].markdown_links) if (found := self.resolve(each, path))
            }
            - {path}
            for path, targets in self._targets.items()
        }

    @cached_property
    def checked(self) -> list[str]:
        return sorted(path for path in self.notes if not self.layout.is_exempt(path))

    @cached_property
    def untyped(self) -> frozenset[str]:
        return frozenset(path for path in self.checked if self.notes[path].type is None)

    @cached_property
    def orphans(self) -> frozenset[str]:
        return frozenset(self.checked).difference(*self.links.values(), [self.layout.index])

    @cached_property
    def hubs(self) -> list[str]:
        hub_type = self.layout.hub_type.lower()
        return [path for path in self.checked if path == self.layout.index or self.notes[path].type == hub_type]

    @cached_property
    def unwritten(self) -> list[tuple[str, int]]:
        """Each target and how many notes cite it, the most cited first."""
        citing: dict[str, set[str]] = defaultdict(set)
        spelling: dict[str, str] = {}
        for path, targets in self._targets.items():
            if path == self.layout.index or inside([path], self.layout.hidden):
                continue
            for name in map(posixpath.basename, targets):
                if (key := key_of(name)) and key not in self._by_name and not _ATTACHMENT.search(key):
                    citing[key].add(path)
                    spelling.setdefault(key, re.sub(r"(?i)\.md$", "", name))
        return [(spelling[key], len(citing[key])) for key in sorted(citing, key=lambda key: (-len(citing[key]), key))]

    @property
    def counts(self) -> list[int]:
        return [len(self.checked), len(self.untyped), len(self.orphans), len(self.unwritten)]

    @property
    def shape(self) -> str:
        """Changes when a note is added or linked."""
        return fingerprint(*(repr((path, sorted(links))) for path, links in self.links.items()))

    def is_worse_than(self, other: "Scan") -> bool:
        return len(self.untyped) > len(other.untyped) or len(self.orphans) > len(other.orphans)
