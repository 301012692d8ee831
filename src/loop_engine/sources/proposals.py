"""Finds a repo's backlog, and adds an inspection's findings at its end, less those that it has already."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from loop_engine.model import checklist
from loop_engine.model.config import Job, Repo
from loop_engine.model.diff import FILE_MODES
from loop_engine.model.paths import inside, outside
from loop_engine.model.printable import printable_line
from loop_engine.model.result import Finding, Result
from loop_engine.model.task import Task, text_lines
from loop_engine.sources.source import Target

BACKLOG = "docs/IMPROVEMENTS.md"
ALIKE = 0.85
MOST_LISTED = 100
_FILLER = re.compile(
    r"an?|the|this|that|its?|of|in|on|at|to|for|from|with|and|is|are|be|when|if|fix|mend|correct|repair|add|write|make"
)


def read_list(job: Job, target: Target) -> tuple[str, bytes | None]:
    """Its path and content. It lies at the root, or else under the repo's `dir`."""
    name = posixpath.normpath(job.options.get("file", BACKLOG))  # git knows no ./TODO.md
    places = dict.fromkeys((name, str(PurePosixPath(target.repo.dir, name))))
    return next(((path, found) for path in places if (found := target.read(path)) is not None), (name, None))


def why_no_backlog(target: Target, path: str) -> str | None:
    """Why the engine can neither tick nor add to a list at that path. This takes a clone."""
    if inside([path], target.repo.hide_paths):
        return f'{path} is in its "hide_paths"'
    # GitHub reads through a link, but a commit would replace the link itself.
    places = [str(each) for each in (PurePosixPath(path), *PurePosixPath(path).parents[:-1])]
    entries = target.forge.mirror(target.repo).entries(target.facts.head, places[-1])
    if folder := next((each for each in places[1:] if each in entries), None):
        return f"{folder} is a file, a link or a submodule, and no folder"
    is_folder = any(each.startswith(f"{path}/") for each in entries)
    if is_folder or (path in entries and entries[path].mode not in FILE_MODES):
        return f"{path} is a folder, a link or a submodule, and no file"
    return None


def is_allowed(job: Job, repo: Repo, path: str) -> bool:
    return not outside([path], (each for each in (job.allow_paths, repo.allow_paths) if each is not None))


def already_listed(content: bytes | None) -> str:
    """For the inspector."""
    items = checklist.parse(content or b"")[-MOST_LISTED:]
    lines = "".join(f"\n- {item.title[:200]}{' (done)' * item.done}" for item in items)
    return lines and f"The backlog has these already. Propose none of them again:\n{lines}"


def as_backlog_items(task: Task, result: Result, target: Target, path: str) -> Task | None:
    """The task as a change that the engine makes. None if nothing is new."""
    found = (each for each in result.inspection.findings if each.label != "unresolved") if result.inspection else ()
    if why_no_backlog(target, path) or (content := with_items(target.read(path), found)) is None:
        return None
    title = f"Propose backlog items in {path}"
    goal = f"{title}\n\nAn inspection found these. Remove or reword any that you do not want worked on."
    return replace(
        task, lands="new-change", steps=(), base=target.facts.head, title=title, goal=goal, writes={path: content}
    )


def with_items(content: bytes | None, findings: Iterable[Finding]) -> bytes | None:
    known, new = [item.title for item in checklist.parse(content or b"")], []
    for finding in findings:
        if (title := _plain(finding.title)) and not any(_is_alike(title, other) for other in known):
            known.append(title)
            place = finding.file and f"In {finding.file}{f', line {finding.line}' * bool(finding.line)}."
            details = (("Why", f"{place or ''} {finding.text}"), ("How", finding.remedy))
            new += [f"- [ ] {title}", *(f"  {name}: {_plain(text)}" for name, text in details if _plain(text))]
    if not new:
        return None
    lines, encoding = text_lines(content or b"# Improvements\n\n")
    ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
    last = lines[-1]
    gap = ending * (not last.endswith(("\n", "\r"))) + ending * bool(last.strip() and not re.match(r"\s|[-*+] ", last))
    grown = "".join((*lines, gap, *(line + ending for line in new))).encode(encoding, "surrogateescape")
    # After an open code fence they would be no items, and would be proposed again and again.
    return grown if len(checklist.parse(grown)) == len(known) else None


def _plain(text: str) -> str:
    """One line, in which nothing is an option, an id, a comment or a tag."""
    line = printable_line(text)
    line = re.sub(r"(?i)\((needs|paths|agent):", r"(\1", re.sub(r"<(?=[!/?a-zA-Z])", "< ", line))
    return re.sub(r"^([A-Z]+-?\d+):", r"\1", line.lstrip("*_( ")).replace("![", "[")


def _is_alike(one: str, other: str) -> bool:
    """Where each has a word that the other lacks, as orders.py and users.py, they are two faults."""
    ours, theirs = _telling_words(one), _telling_words(other)
    if set(ours) - set(theirs) and set(theirs) - set(ours):
        return False
    return set(ours) == set(theirs) or SequenceMatcher(None, ours, theirs).ratio() >= ALIKE


def _telling_words(title: str) -> list[str]:
    words = re.findall(r"\w+", re.sub(r"\(done [\d-]+\)", "", title.lower()))
    return [
        re.sub(r"(?<=[a-z]{3})(?:ing|e?s|ed?)$", "", word) for word in words if not _FILLER.fullmatch(word)
    ] or words
