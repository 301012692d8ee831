"""Failures that are no bug. Each message names the cause and the fix."""


class LoopError(Exception):
    """The work started and the answer is no."""

    exit_code = 1
    passes = False  # by itself, given time


class CannotStartError(LoopError):
    """Nothing was tried."""

    exit_code = 2
