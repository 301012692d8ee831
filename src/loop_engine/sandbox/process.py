"""Runs one program to its end or its deadline, keeping a bounded tail of its output. One that floods is ended."""

import logging
import os
import selectors
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

log = logging.getLogger(__name__)

KEPT_OUTPUT_BYTES = 4 * 2**20
MOST_OUTPUT_BYTES = 256 * 2**20  # on both streams together
FLOODED = f"It was ended for printing more than {MOST_OUTPUT_BYTES // 2**20} MB. Have it print less."
PROGRESS_SECONDS = 30
_MOST_SWEEPS = 100
_MARK = "LOOPS_PROCESS"


@dataclass(frozen=True)
class Finished:
    exit_code: int | None  # None: it ran out of time, or was cancelled
    stdout: str
    stderr: str
    seconds: float
    hosts: tuple[str, ...] = ()  # that it reached, where that was watched
    flooded: bool = False  # then it has failed, and stderr ends by saying why


def run_process(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: str, timeout: float, cancelled: Callable[[], bool]
) -> Finished:
    if cancelled():
        return Finished(None, "", "", 0)
    started, mark = time.monotonic(), uuid.uuid4().hex
    # A file, unlike a pipe, never blocks on a program that does not read it.
    with tempfile.TemporaryFile() as source:
        source.write(stdin.encode(errors="replace"))
        source.seek(0)
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**env, _MARK: mark},
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            return Finished(127, "", f"{argv[0]}: {error.strerror}", 0)
        except ValueError as error:  # a command that an agent wrote may hold a NUL
            return Finished(127, "", f"{argv[0]}: {error}", 0)
    with process, selectors.DefaultSelector() as selector:
        output = _Output(process, selector)
        try:
            exit_code = _wait(process, output, started, timeout, cancelled)
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            _end_marked(mark)
        drained_by = time.monotonic() + 2
        while output.is_open and time.monotonic() < drained_by:
            output.read()
            if output.is_open:  # one that was just starting a program showed no mark
                _end_marked(mark)
    stdout, stderr = (kept[-KEPT_OUTPUT_BYTES:].decode(errors="replace") for kept in output.tails)
    seconds = round(time.monotonic() - started, 2)
    if output.is_flood:
        return Finished(128 + signal.SIGKILL, stdout, f"{stderr}\n{FLOODED}", seconds, flooded=True)
    return Finished(exit_code, stdout, stderr, seconds)


class _Output:
    def __init__(self, process: subprocess.Popen[bytes], selector: selectors.BaseSelector) -> None:
        self._pipes, self._size = selector, 0
        self.tails = bytearray(), bytearray()
        for pipe, kept in zip((process.stdout, process.stderr), self.tails, strict=True):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ, kept)

    @property
    def is_open(self) -> bool:
        return bool(self._pipes.get_map())

    @property
    def is_flood(self) -> bool:
        return self._size > MOST_OUTPUT_BYTES

    def read(self) -> None:
        for key, _ in self._pipes.select(0.05 if self.is_open else 0.005):
            if not (chunk := os.read(key.fd, 2**20)):
                self._pipes.unregister(key.fileobj)
            self._size += len(chunk)
            key.data.extend(chunk)
            if len(key.data) > 2 * KEPT_OUTPUT_BYTES:
                del key.data[:-KEPT_OUTPUT_BYTES]


def _wait(
    process: subprocess.Popen[bytes], output: _Output, started: float, limit: float, cancelled: Callable[[], bool]
) -> int | None:
    next_report = PROGRESS_SECONDS
    while process.poll() is None and (elapsed := time.monotonic() - started) < limit:
        if output.is_flood or cancelled():
            break
        if elapsed >= next_report:
            log.info("still running after %d s", elapsed)
            next_report += PROGRESS_SECONDS
        output.read()
    return process.poll()


def _end_marked(mark: str) -> None:
    """Without a sandbox a child can leave the process group. It still carries the mark that we gave it."""
    ended: set[int] = set()
    for _ in range(_MOST_SWEEPS):  # one of them may fork between being listed and being ended
        before = len(ended)
        for process in Path("/proc").glob("[0-9]*"):  # a deeper pattern fails on a process that has just ended
            with suppress(OSError):
                if f"{_MARK}={mark}".encode() in (process / "environ").read_bytes():
                    ended.add(int(process.name))
                    os.kill(int(process.name), signal.SIGKILL)
        if len(ended) == before:
            return
