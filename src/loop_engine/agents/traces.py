"""Keeps a CLI from what others left for it in the home, and the checkout from what a CLI leaves there."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loop_engine.agents.table import CLIS
from loop_engine.sandbox import Room
from loop_engine.sandbox.home import lent_files

_READ_BY_SEVERAL = (".env", ".agents")


def clear_settings(home: Path) -> None:
    """Every CLI's, since they read one another's."""
    names = sorted({*_READ_BY_SEVERAL, *(name for cli in CLIS.values() for name in cli.state)}, reverse=True)
    # Lending a file removes what was in its place, and follows no link to do so.
    with lent_files(home, {name: "" for name in names if os.path.lexists(home / name)}):
        pass


@contextmanager
def set_aside(room: Room, names: Collection[str]) -> Iterator[None]:
    """Top-level names only: renaming those follows no link."""
    shelf = Path(tempfile.mkdtemp(prefix="aside-", dir=room.folder))
    for name in names:
        _move(room.checkout / name, shelf / name)
    try:
        yield
    finally:
        for name in names:
            _move(room.checkout / name, shelf / f"discarded{name}")
            _move(shelf / name, room.checkout / name)


def _move(source: Path, target: Path) -> None:
    for folder in (source.parent, source):
        if os.path.isdir(folder) and not folder.is_symlink() and not os.access(folder, os.W_OK | os.X_OK):
            folder.chmod(0o755)
    with suppress(FileNotFoundError):
        source.rename(target)
