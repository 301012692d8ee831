"""Arguments and terminal output. Each command imports what it needs, so that `--help` stays quick."""

import sys
import zoneinfo

from loop_engine.cli.app import app
from loop_engine.cli.output import complain, start_logging
from loop_engine.errors import LoopError

BUG, INTERRUPTED = 3, 130


def main() -> None:
    start_logging()
    zoneinfo.reset_tzpath([])  # the pinned tzdata package, so that every machine finds the same slots
    try:
        app(prog_name="loops")
    except LoopError as error:
        complain(str(error))
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except OSError as error:
        complain(str(error))
        sys.exit(2)
    except Exception:
        import traceback

        traceback.print_exc()
        complain("This is a bug in Loop Engine. The next run finishes whatever this one left.")
        sys.exit(BUG)
