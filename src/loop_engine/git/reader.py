"""One `git cat-file` for each repo in use, which answers every read. Starting git costs far more than a read does."""

import atexit
import os
import re
import select
import subprocess
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

MAX_READERS = 8
_FOUND = re.compile(rb"([0-9a-f]+) ([a-z]+) (\d+)\n")

Process = subprocess.Popen[bytes]

_idle: dict[Hashable, Process] = {}  # the longest unused first
_lock = threading.Lock()


@dataclass(frozen=True)
class Object:
    oid: str
    kind: str
    size: int
    content: bytes


def ask(
    repo: Hashable, start: Callable[[], Process], verb: Literal["info", "contents"], name: str, timeout: float
) -> Object | None:
    """None if there is no such object, or no repo. git looks refs up afresh, and ends when this process does."""
    with _lock:
        kept = _idle.pop(repo, None)
    # One that was killed while it waited must not make a file seem absent.
    for known in [kept, None] if kept else [None]:
        reader = known or start()
        try:
            answer = _exchange(reader, verb, name, timeout)
        except (BrokenPipeError, EOFError):
            _end(reader)
            continue
        except BaseException:
            _end(reader)
            raise
        _keep(repo, reader)
        return answer
    return None


def _exchange(reader: Process, verb: str, name: str, timeout: float) -> Object | None:
    assert reader.stdin is not None
    assert reader.stdout is not None
    reader.stdin.write(os.fsencode(f"{verb} {name}\0"))
    reader.stdin.flush()
    waiting = select.poll()
    waiting.register(reader.stdout, select.POLLIN)
    if not waiting.poll(timeout * 1000):
        raise subprocess.TimeoutExpired(reader.args, timeout)
    if not (header := reader.stdout.readline()):
        raise EOFError
    if "\n" in name and os.fsencode(name).startswith(header):  # git repeats a name that it did not find
        for _ in range(name.count("\n")):
            reader.stdout.readline()
        return None
    if not (found := _FOUND.fullmatch(header)):
        return None
    content = b""
    if verb == "contents":
        content = reader.stdout.read(int(found[3]))
        if not reader.stdout.read(1):
            raise EOFError
    return Object(found[1].decode(), found[2].decode(), int(found[3]), content)


def _keep(repo: Hashable, reader: Process) -> None:
    with _lock:
        if twin := _idle.pop(repo, None):
            _end(twin)
        _idle[repo] = reader
        if len(_idle) > MAX_READERS:
            _end(_idle.pop(next(iter(_idle))))


def _end(reader: Process) -> None:
    with suppress(BrokenPipeError), reader:
        reader.terminate()


@atexit.register
def _end_all() -> None:
    with _lock:
        while _idle:
            _end(_idle.popitem()[1])
