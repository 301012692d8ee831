"""`loops --help` and `loops validate` on the shipped control files, against an empty Python program."""

import os
import sys
from functools import partial
from pathlib import Path

from benchmarks.measuring import ROOT, Table, medians, met, timed

TARGETS = {"--help": 0.2, "validate": 0.5}
LAUNCHERS = {"loops": Path(sys.executable).with_name("loops"), "scripts/loops": ROOT / "scripts/loops"}


def measure(rounds: int = 21) -> Table:
    # `python3` is to be Python itself, not a version manager's shim.
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    commands = [(name, argument) for argument in TARGETS for name in LAUNCHERS]
    argvs: list[list[object]] = [
        [sys.executable, "-c", "pass"],
        *([LAUNCHERS[name], argument] for name, argument in commands),
    ]
    runs = [partial(timed, argv, env, ROOT) for argv in argvs]
    runs[-1]()  # sets up and compiles whatever is new
    empty, *times = medians(rounds, *runs)
    table: Table = [("Command", "Time", "`python -c pass`", "Target", "Met")]
    for (name, argument), took in zip(commands, times, strict=True):
        most = TARGETS[argument]
        figures = f"{took.seconds:.3f} s", f"{empty.seconds:.3f} s", f"{most} s"
        table.append((f"`{name} {argument}`", *figures, met(took.seconds <= most)))
    return table
