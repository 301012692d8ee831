"""Times many processes that each add one to a counter in one bare repo: python benchmarks/store.py [WRITERS]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from loop_engine.git import Git
from loop_engine.store.repo import Store


def increment(folder: Path) -> None:
    Store(folder).write("count", lambda draft: draft.put("n", b"%d" % (int(draft.files.read("n") or 0) + 1)))


def race(writers: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        remote = Git.scratch(Path(folder, "remote.git"))
        remote.run("update-ref", "HEAD", remote.commit(remote.tree_with(None, {"n": remote.blob(b"0")}), [], "Start"))
        clones = [f"{folder}/{number}" for number in range(writers)]
        for clone in clones:
            remote.run("clone", "--quiet", ".", clone)
        started = time.monotonic()
        for process in [subprocess.Popen([sys.executable, __file__, clone]) for clone in clones]:
            process.wait()
        print(
            f"{writers} writers counted to {int(remote.read('HEAD', 'n') or 0)} in {time.monotonic() - started:.1f} s"
        )


if __name__ == "__main__":
    argument = sys.argv[1] if sys.argv[1:] else "40"
    race(int(argument)) if argument.isdigit() else increment(Path(argument))
