"""Path rules. A glob means what it would in a .gitignore file at the repo's root."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from pathspec import PathSpec

from loop_engine.model.config import Globs

MOST_STARS = 4  # each one more multiplies the time that a match can take
# A .gitignore could hold these, but they would not match what was meant, and a rule that guards files would guard none.
_MISTAKES = {
    r"\\[\w*.]|\\$": "folders are separated by /, not by \\",
    r"(?<!\\)\{[^{}]*(,|$)": "{a,b} is not expanded, so write a glob for each",
    r"(?<!\\)[,;]\s|/[,;]|\*[,;]": "it looks like several. Give each its own entry, or write \\, for a comma in a name",
    r"^(~|\.\.|[A-Za-z]:)/": "it must start inside the repo",
}


@cache
def compiled(globs: Globs) -> PathSpec[Any]:
    # A leading ./ is a natural thing to type, and would match nothing.
    return PathSpec.from_lines("gitignore", [glob[1:] if glob.startswith("./") else glob for glob in globs])


def why_no_glob(text: str) -> str | None:
    names = text.split("/")
    if max(names.count("**"), *(name.count("*") for name in names)) > MOST_STARS:
        return f"it has more than {MOST_STARS} * in one name, or more than {MOST_STARS} **"
    if mistake := next((why for pattern, why in _MISTAKES.items() if re.search(pattern, text)), None):
        return mistake
    try:
        compiled((text,))
    except (ValueError, re.error):
        return "a .gitignore could not hold it"
    return None


def inside(paths: Iterable[str], globs: Globs) -> list[str]:
    # No pattern matches across a line break, which a file name may hold.
    return [path for path in paths if compiled(globs).match_file(path.replace("\n", " "))]


def outside(paths: Iterable[str], allow_lists: Iterable[Globs]) -> list[str]:
    """The paths that any one of the lists leaves out."""
    lists = tuple(allow_lists)
    return [path for path in paths if not all(inside([path], globs) for globs in lists)]
