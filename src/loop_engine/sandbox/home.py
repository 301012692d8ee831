"""Puts files in a scratch home that untrusted code has used, where any path may be a link planted for us."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath


@contextmanager
def lent_files(home: Path, files: Mapping[str, str]) -> Iterator[None]:
    for name, text in files.items():
        _vacated(home, name).write_text(text, encoding="utf-8")
    try:
        yield
    finally:
        for name in files:
            _vacated(home, name)


def _vacated(home: Path, name: str) -> Path:
    """The path, with real folders above it and nothing at it. No program is running, so it stays that way."""
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        raise ValueError(f"{name!r} is not a file inside the home folder")
    for parent in reversed(relative.parents):
        folder = home / parent
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir()
        folder.chmod(0o700)
    path = home / relative
    if os.path.isdir(path) and not path.is_symlink():
        path.rename(path.with_name(uuid.uuid4().hex))  # it may hold folders that we cannot enter
    path.unlink(missing_ok=True)
    return path
