"""Loads labelled cases. Besides JSON lines there is a compact text format, in which cases share a tree:

=== tree                    starts a tree; its files follow
--- PATH                    a file and, on the next lines, its whole content
=== pass NAME               a case: the tree with the edits that follow
=== hold CODE NAME          the same, for a case that must be held with this reason code
~~~ PATH                    edit this file (without it, the tree's first file)
- OLD / + NEW               replace the first OLD; runs of lines form one edit, and a lone + appends
--- PATH / >>> PATH NEW     write a file; move it (with no NEW, delete it)
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from loop_engine.model.diff import Diff, FileChange

CASES = Path(__file__).parent / "cases"


@dataclass(frozen=True)
class Case:
    name: str
    diff: Diff
    holds: bool
    code: str = ""


def diff_of(before: Mapping[str, str | bytes], after: Mapping[str, str | bytes]) -> Diff:
    old, new = (
        {path: text.encode() if isinstance(text, str) else text for path, text in tree.items()}
        for tree in (before, after)
    )
    changes = tuple(
        FileChange(path, "100644" if path in old else None, "100644" if path in new else None)
        for path in sorted(old.keys() | new.keys())
        if old.get(path) != new.get(path)
    )
    return Diff(changes, old, new)


def load_cases(file: Path) -> Iterator[Case]:
    text = file.read_text(encoding="utf-8")
    if file.suffix == ".jsonl":
        for case in map(json.loads, text.splitlines()):
            yield Case(case["id"], diff_of(case["before"], case["after"]), case["expect"] == "hold")
        return
    tree: dict[str, str] = {}
    for section in re.split(r"(?m)^=== ", text)[1:]:
        heading, _, body = section.partition("\n")
        verdict, *rest = heading.split()
        if verdict == "tree":
            tree = _edited({}, body)
        else:
            code = rest.pop(0) if verdict == "hold" else ""
            yield Case(f"{file.stem}: {' '.join(rest)}", diff_of(tree, _edited(tree, body)), bool(code), code)


def _edited(tree: Mapping[str, str], script: str) -> dict[str, str]:
    files = dict(tree)
    steps = re.split(r"(?m)^(---|~~~|>>>) (.*)\n", f"~~~ {next(iter(tree))}\n{script}" if tree else script)[1:]
    for action, path, body in zip(steps[::3], steps[1::3], steps[2::3], strict=True):
        if action == "---":
            files[path] = body.rstrip("\n") + "\n"
        elif action == ">>>":
            old, *new = path.split()
            content = files.pop(old)
            files |= dict.fromkeys(new, content)
        else:
            files[path] = _patched(files[path], body)
    return files


def _patched(text: str, edits: str) -> str:
    for removed, added in re.findall(r"(?m)^(?=[-+])((?:-.*\n)*)((?:\+.*\n)*)", edits):
        old, new = ("\n".join(line[2:] for line in lines.splitlines()) for lines in (removed, added))
        assert old in text, f"a case edits text that is not there: {old!r}"
        text = text.replace(old, new, 1) if old else f"{text}{new}\n"
    return text
