"""Files that Git LFS or an encrypting filter stores. The engine runs no filter, so it would commit them raw."""

import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from loop_engine.git import Git, null_separated
from loop_engine.model.diff import FILE_MODES, Diff
from loop_engine.model.reason import Reason
from loop_engine.model.text import LFS_POINTER


def filtered_files(git: Git, old: str, new: str, diff: Diff) -> Iterator[Reason]:
    """`diff` is that of the two trees. Removing such a file is fine, and so is moving one."""
    known = {diff.before[change.path] for change in diff.changes if change.old_mode} | {b""}
    paths = [each.path for each in diff.changes if each.new_mode in FILE_MODES and diff.after[each.path] not in known]
    rules = {str(folder / ".gitattributes") for path in paths for folder in PurePosixPath(path).parents}
    # The old rules count too, or a change could lift them for itself.
    trees = [
        tree
        for tree, files in ((old, diff.before), (new, diff.after))
        if any(b"filter" in files.get(path, b"") for path in rules)
    ]
    filters = {pair for tree in trees for pair in _filters(git, tree, paths)}
    for path in paths:
        before, names = diff.before.get(path, b""), " ".join(name for each, name in filters if each == path)
        # A file that was committed before its pattern was tracked has no pointer to lose.
        if before.startswith(LFS_POINTER.encode()) or ("lfs" in names.split() and not before):
            yield Reason("filtered-file", f"{path} is kept in Git LFS, which the engine cannot write to.", path)
        elif "crypt" in names:
            yield Reason("filtered-file", f"{path} is kept encrypted, and the engine has no key.", path)


def _filters(git: Git, tree: str, paths: list[str]) -> list[tuple[str, str]]:
    """Asked of a repo that shares only the objects, since ours switch every filter off."""
    with tempfile.TemporaryDirectory(prefix="loops-filters-") as folder:
        plain = Git.scratch(Path(folder, "repo")).with_env(GIT_OBJECT_DIRECTORY=str(git.path.resolve() / "objects"))
        (plain.path / "info/attributes").unlink()
        plain.run("read-tree", tree)
        answer = plain.run("check-attr", "--cached", "--stdin", "-z", "filter", stdin=null_separated(paths))
    names = (name.decode(errors="replace") for name in answer.split(b"\0")[2::3])
    return [(path, name) for path, name in zip(paths, names, strict=True) if name != "unspecified"]
