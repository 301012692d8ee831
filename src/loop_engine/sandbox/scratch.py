"""A temporary folder for programs that may leave anything in it."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def scratch_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute()
    try:
        yield folder
    finally:
        # Python's rmtree recurses, and so crashes on folders that are nested a thousand deep.
        removal = 'rm -rf "$0" || { chmod -R u+rwX "$0"; rm -rf "$0"; }'
        subprocess.run(["/bin/sh", "-c", removal, folder], stderr=subprocess.DEVNULL)
