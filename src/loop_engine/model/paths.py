"""Path rules. A glob means what it would in a .gitignore file at the repo's root."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from pathspec import PathSpec

from loop_engine.model.config import Globs


@cache
def compiled(globs: Globs) -> PathSpec[Any]:
    # A leading ./ is a natural thing to type, and would match nothing.
    return PathSpec.from_lines("gitignore", [glob[1:] if glob.startswith("./") else glob for glob in globs])


def inside(paths: Iterable[str], globs: Globs) -> list[str]:
    # No pattern matches across a line break, which a file name may hold.
    return [path for path in paths if compiled(globs).match_file(path.replace("\n", " "))]


def outside(paths: Iterable[str], allow_lists: Iterable[Globs]) -> list[str]:
    """The paths that any one of the lists leaves out."""
    lists = tuple(allow_lists)
    return [path for path in paths if not all(inside([path], globs) for globs in lists)]
