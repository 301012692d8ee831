"""The owner at a terminal, who sees each step's result before the next begins."""

from collections.abc import Callable

# Given a heading and the result. None goes on, and words ask for a revision. To stop, it raises StoppedError.
Attendant = Callable[[str, str], str | None]


class StoppedError(Exception):
    pass
