"""Arguments and terminal output. Each command imports what it needs, so that `--help` stays quick."""

import atexit
import gc
import os
import sys
import zoneinfo

from loop_engine.cli.app import app
from loop_engine.cli.output import complain, say, start_logging
from loop_engine.errors import LoopError

BUG, INTERRUPTED = 3, 130


def main() -> None:
    # Most of a short command is imports, which make many objects and next to no garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    start_logging()
    zoneinfo.reset_tzpath([])  # the pinned tzdata package, so that every machine finds the same slots
    try:
        app(prog_name="loops")
    except LoopError as error:
        _end(str(error), error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except OSError as error:
        _end(type(error).__name__ if _on_actions() else str(error), 2)
    except Exception as error:
        import traceback

        # An Actions log may be public, and the message may quote a private repo.
        print(
            *traceback.format_tb(error.__traceback__) if _on_actions() else traceback.format_exception(error),
            sep="",
            file=sys.stderr,
        )
        _end(
            f"{type(error).__name__}. This is a bug in Loop Engine. The next run finishes whatever this one left.", BUG
        )


def _on_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _end(message: str, exit_code: int) -> None:
    (complain if exit_code else say)(message)
    if _on_actions():
        from loop_engine.actions.runner import summarise

        summarise("### Failed" if exit_code else "", text=message)
    sys.exit(exit_code)
