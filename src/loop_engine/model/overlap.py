"""Whether two items' paths could hold the same file. In doubt, they could."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from itertools import product

from loop_engine.model.config import Globs
from loop_engine.model.paths import inside

_WILD = re.compile(r"[*?]")


def overlap(one: Globs, other: Globs, files: Callable[[], Iterable[str]]) -> bool:
    """`files` lists the repo. It is called only for a bare name, such as `docs/`, which matches at any depth.

    Taken to the letter, any two of those meet, in `docs/src/` say. So they count at the root, where the other glob
    has a part that fits them, and wherever the repo has them now.
    """
    ours, theirs = ([glob.lower() for glob in globs if not glob.startswith("!")] for globs in (one, other))
    if not (ours and theirs) or any(_may_meet(*pair) or _may_meet(*pair[::-1]) for pair in product(ours, theirs)):
        return True
    return any(map(_is_bare, (*ours, *theirs))) and bool(inside(inside(files(), one), other))


def _is_bare(glob: str) -> bool:
    return "/" not in glob.rstrip("/")


def _may_meet(one: str, other: str) -> bool:
    ours, theirs = ([part for part in glob.split("/") if part not in ("", ".")] for glob in (one, other))
    if ".." in ours or (_is_bare(one) and re.search(r"[*?[\\]", one)):
        return True
    if _is_bare(one) and any(_may_be_one(name, part) for name in ours for part in theirs if part.strip("*")):
        return True
    for mine, yours in zip(ours, theirs, strict=False):
        if "**" in (mine, yours):
            return True
        if not _may_be_one(mine, yours):
            return False
    return True  # one is the other, or a folder that holds it


def _may_be_one(one: str, other: str) -> bool:
    """For one part of each path."""
    if re.search(r"[\\[]", one + other):
        return True
    if not (_WILD.search(one) and _WILD.search(other)):
        return fnmatchcase(one, other) or fnmatchcase(other, one)
    (start, *_, end), (other_start, *_, other_end) = _WILD.split(one), _WILD.split(other)
    starts_alike = start.startswith(other_start) or other_start.startswith(start)
    return starts_alike and (end.endswith(other_end) or other_end.endswith(end))
