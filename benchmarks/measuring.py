"""Timing whole commands."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]

Table = list[tuple[str, ...]]  # the first row is the header

# A child's peak memory starts at its parent's, so the parent has to be small.
_LAUNCHER = """
import os, sys, time
started = time.monotonic()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{[time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6]}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Timed(NamedTuple):
    seconds: float
    cpu: float  # its children's too
    megabytes: float  # the peak of its largest process
    stdout: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s"


def timed(
    argv: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None, expect: int = 0
) -> Timed:
    command = [sys.executable, "-IS", "-c", _LAUNCHER, *map(str, argv)]
    done = subprocess.run(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != expect:
        raise RuntimeError(f"{argv} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    seconds, cpu, megabytes = json.loads(done.stderr.splitlines()[-1])
    return Timed(seconds, cpu, megabytes, done.stdout)


def medians(rounds: int, *contestants: Callable[[], Timed]) -> list[Timed]:
    """They take turns, so that they meet the same load."""
    results = zip(*([run() for run in contestants] for _ in range(rounds)), strict=True)
    return [
        Timed(median(seconds), median(cpu), median(megabytes), stdout[-1])
        for seconds, cpu, megabytes, stdout in (zip(*each, strict=True) for each in results)
    ]


def met(answer: bool) -> str:
    return "yes" if answer else "**no**"


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="loops-benchmark-") as folder:
        yield Path(folder)
