"""What a stop looks like from inside a run."""

from typing import Any

from loop_engine.errors import LoopError
from loop_engine.sandbox import Sandbox


class HaltedError(LoopError):
    def __init__(self, message: str = "This run was stopped.") -> None:
        super().__init__(message)


class CiSandbox(Sandbox):
    """For the local forge, which would otherwise remember a check that was cut short as one that failed."""

    def run(self, *args: Any, **options: Any) -> Any:
        finished = super().run(*args, **options)
        if self.cancelled:
            raise HaltedError
        return finished
