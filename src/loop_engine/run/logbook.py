"""What a log line is about. Only a job's name, a run's id and numbers go in, so any log may show them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# A process makes one run at a time, so every thread shares it. A task belongs to the thread that works it.
_runs: list[str] = []
_task = ContextVar("task", default="")


@contextmanager
def on_run(job: str, run: str) -> Iterator[None]:
    _runs.append(f"{job} {run}")
    try:
        yield
    finally:
        _runs.pop()


@contextmanager
def on_task(index: int, total: int) -> Iterator[None]:
    token = _task.set(f"[{index + 1}/{total}]")
    try:
        yield
    finally:
        _task.reset(token)


def current_run() -> str:
    return "".join(_runs[-1:])


def current_task() -> str:
    return _task.get()
