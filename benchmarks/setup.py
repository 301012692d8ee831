"""What actions/setup does on a cold runner, against the same with pip."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

from benchmarks.measuring import ROOT, Table, Timed, medians, met, scratch, timed
from loop_engine.errors import LoopError
from loop_engine.git import Git

TARGET_SECONDS = 10
COMMANDS = "scripts/loops --version && .venv/bin/loops validate"


def cold_start(installer: Path | None, commands: str) -> Timed:
    """In a copy of this checkout, with no bytecode and no cache. Without uv on PATH, the script takes pip."""
    with scratch() as folder:
        Git(ROOT).run("checkout-index", "--all", f"--prefix={folder}/engine/")
        (path := folder / "bin").mkdir()
        (path / "python3").symlink_to(Path(sys.executable).resolve())
        for program in filter(None, (installer, *map(shutil.which, ("dirname", "realpath", "git")))):
            (path / Path(program).name).symlink_to(program)
        env = os.environ | {"PATH": str(path), "UV_CACHE_DIR": f"{folder}/uv", "PIP_CACHE_DIR": f"{folder}/pip"}
        return timed(["/bin/sh", "-c", commands], env, folder / "engine")


def measure(rounds: int = 3, commands: str = COMMANDS) -> Table:
    if (uv := shutil.which("uv")) is None:
        raise LoopError("This benchmark needs uv, as actions/setup has it. `.ci/run` installs it in .tools.")
    engine, pip = medians(rounds, *(partial(cold_start, each, commands) for each in (Path(uv), None)))
    target = f"under {TARGET_SECONDS} s"
    return [
        ("Cold", "With uv, as on Actions", "With pip", "Target", "Met"),
        ("Set-up and a first command", str(engine), str(pip), target, met(engine.seconds < TARGET_SECONDS)),
    ]
