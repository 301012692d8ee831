"""Many processes each add one to a counter in one bare repo, all at once and one after another."""

import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measuring import ROOT, Table, met, scratch
from loop_engine.git import Git
from loop_engine.store.repo import Store


def increment(folder: Path) -> None:
    Store(folder).write("count", lambda draft: draft.put("n", b"%d" % (int(draft.files.read("n") or 0) + 1)))


def race(writers: int, *, at_once: bool) -> tuple[int, float]:
    """The count, and the seconds."""
    with scratch() as folder:
        remote = Git.scratch(folder / "remote.git")
        remote.run("update-ref", "HEAD", remote.commit(remote.tree_with(None, {"n": remote.blob(b"0")}), [], "Start"))
        clones = [f"{folder}/{number}" for number in range(writers)]
        for clone in clones:
            remote.run("clone", "--quiet", ".", clone)
        started = time.monotonic()
        processes = (subprocess.Popen([sys.executable, "-m", __name__, clone], cwd=ROOT) for clone in clones)
        for process in list(processes) if at_once else processes:
            process.wait()
        return int(remote.read("HEAD", "n") or 0), time.monotonic() - started


def measure(writers: int = 40) -> Table:
    (count, seconds), (in_turn, its_seconds) = race(writers, at_once=True), race(writers, at_once=False)
    return [
        (f"{writers} writers", "All at once", "One after another", "Target", "Met"),
        ("They count to", str(count), str(in_turn), str(writers), met(count == writers)),
        ("Time", f"{seconds:.1f} s", f"{its_seconds:.1f} s", "", ""),
    ]


if __name__ == "__main__":
    increment(Path(sys.argv[1]))
