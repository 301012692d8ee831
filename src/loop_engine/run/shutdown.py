"""SIGTERM and SIGINT, as a request to wind up. Unlike the owner's stop, it lets finished work be published."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

GRACE_SECONDS = 20  # for the local CI of work that is finished
ECHO_SECONDS = 1  # a wrapper may pass on a signal that its whole process group got too


@dataclass
class _Request:
    """Plain fields, since a handler that took a lock could find its own thread holding it."""

    at: float | None = None
    may_interrupt: bool = False


_request = _Request()


def is_asked() -> bool:
    return _request.at is not None


def is_overdue() -> bool:
    return _request.at is not None and time.monotonic() - _request.at > GRACE_SECONDS


def _hear(number: int, frame: FrameType | None) -> None:
    if _request.at is None:
        _request.at = time.monotonic()
        if _request.may_interrupt:
            raise KeyboardInterrupt
    elif time.monotonic() - _request.at > ECHO_SECONDS:
        raise KeyboardInterrupt


@contextmanager
def deferred() -> Iterator[None]:
    """A signal becomes a KeyboardInterrupt only at the end of the outermost such block. A second one does not wait."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) is _hear:
        yield
        return
    before = {number: signal.signal(number, _hear) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        was_asked, _request.at = is_asked(), None
    if was_asked:
        raise KeyboardInterrupt


@contextmanager
def at_once() -> Iterator[None]:
    """Within `deferred`, for a wait that has nothing to wind up."""
    _request.may_interrupt = True
    try:
        if is_asked():
            raise KeyboardInterrupt
        yield
    finally:
        _request.may_interrupt = False
