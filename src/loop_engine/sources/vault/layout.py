"""Where things are in one vault: the job's settings, and what the vault itself shows."""

import json
import posixpath
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from loop_engine.model.config import Globs, Repo
from loop_engine.model.paths import inside
from loop_engine.sources.vault.notes import key_of

_TOOLS = re.compile(r"(?:^|/)(?:\.|node_modules/|(?:AGENTS|CLAUDE|CLAUDE\.local|GEMINI|QWEN)\.md$)")
_TEMPLATES = re.compile(r"(?i)(?:^|/)(?:[^\w/]|[\d_])*templates?/")
_TEMPLATE_SETTINGS = {"templates.json": "folder", "plugins/templater-obsidian/data.json": "templates_folder"}
_INDEX = re.compile(r"[\W\d_]*(?:(index|[ií]ndice)|home|start here|in[ií]cio)")


@dataclass(frozen=True)
class Words:
    journal: str = "Loop Engine journal"
    week: str = "Loop Engine {week}"
    summary: str = "What Loop Engine did in the week."
    runs: str = "Runs"
    job: str = "Job"
    success: str = "Success"
    partial: str = "Partial"
    failed: str = "Failed"
    skipped: str = "Skipped"
    merged: str = "Merged"
    needs_you: str = "Needs you"
    portfolio: str = "Portfolio"
    none: str = "None."
    unwritten: str = "Unwritten notes"
    note: str = "Note"
    cited_by: str = "Cited by"


@dataclass(frozen=True)
class MapScript:
    command: str
    paths: Globs


@dataclass(frozen=True)
class Layout:
    """Its paths are from the repo's root. It travels from plan to the hooks in a task's memo."""

    root: str = ""  # empty, or ends in a slash
    index: str = ""
    journal_folder: str = ""
    templates: tuple[str, ...] = ()
    ignore: Globs = ()
    hidden: Globs = ()
    types: tuple[str, ...] = ("moc", "concept", "note", "project-log", "decision-log")
    hub_type: str = "moc"
    journal_type: str = "project-log"
    min_citations: int = 4
    notes_per_run: int = 20
    report: str = "reports/*portfolio*"
    map: MapScript | None = None
    words: Words = Words()

    @classmethod
    def of(cls, options: Mapping[str, Any], repo: Repo, files: Mapping[str, bytes]) -> "Layout":
        root = _folder(repo.dir) or _root_of(files)
        named = (root + _folder(name) for name in _template_folders(root, files) if _folder(name))
        index = options.get("index") and _spelled(posixpath.normpath(options["index"]), files)
        found = {
            "root": root,
            "index": index or _index_in(root, files) or f"{root}Index.md",
            "journal_folder": _folder(options.get("journal_folder", f"{root}Journal")),
            "templates": [*map(_folder, options.get("templates", ())), *named],
            "hidden": repo.hide_paths,
        }
        return msgspec.convert({**options, **found}, cls)

    @property
    def map_paths(self) -> Globs:
        return self.map.paths if self.map else ()

    @property
    def valid_types(self) -> list[str]:
        return list(dict.fromkeys(name.lower() for name in (self.hub_type, *self.types)))

    def has(self, path: str) -> bool:
        """Whether Obsidian sees the file, so that a link can lead to it."""
        return path.startswith(self.root) and not _TOOLS.search(path.removeprefix(self.root))

    def is_note(self, path: str) -> bool:
        return path.lower().endswith(".md") and self.has(path) and not inside([path], (*self.ignore, *self.map_paths))

    def is_exempt(self, path: str) -> bool:
        """From the type and orphan checks, and so from every edit."""
        in_templates = key_of(path).startswith(tuple(map(key_of, self.templates)))
        return bool(in_templates or _TEMPLATES.search(path.removeprefix(self.root)) or inside([path], self.hidden))


def _folder(path: str) -> str:
    path = posixpath.normpath(path.strip("/"))
    return "" if path == "." else f"{path}/"


def _root_of(paths: Collection[str]) -> str:
    roots = {path.partition(".obsidian/")[0] for path in paths if "/.obsidian/" in f"/{path}"}
    return roots.pop() if len(roots) == 1 else ""


def _template_folders(root: str, files: Mapping[str, bytes]) -> Iterable[str]:
    for name, key in _TEMPLATE_SETTINGS.items():
        with suppress(LookupError, TypeError, ValueError):
            yield str(json.loads(files[f"{root}.obsidian/{name}"])[key])


def _spelled(wanted: str, paths: Collection[str]) -> str:
    return next((path for path in paths if key_of(path) == key_of(wanted) and path[-3:].lower() == ".md"), wanted)


def _index_in(root: str, paths: Collection[str]) -> str | None:
    """At the top of the vault, or one folder down."""
    found = []
    for path in paths:
        inner = path.removeprefix(root)
        name = _INDEX.fullmatch(key_of(posixpath.basename(inner)))
        is_note = path.startswith(root) and path.lower().endswith(".md") and inner.count("/") < 2
        if name and is_note and not (_TOOLS.search(inner) or _TEMPLATES.search(inner)):
            found.append((inner.count("/"), not name[1], path))
    return min(found)[2] if found else None
