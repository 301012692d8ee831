"""Bring `.venv` in line with a pin file, then run a command from it: bootstrap.py PINS PROGRAM [ARG...]

Every `scripts/loops` starts here, so what only an install needs is imported there.
"""

import fcntl
import hashlib
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
OLDEST_PYTHON = (3, 11)
PYTHON = VENV / "bin" / "python"


def succeeds(*argv: object, quietly: bool = False) -> bool:
    import subprocess

    # stdout belongs to the command that follows, which may print JSON.
    output = subprocess.DEVNULL if quietly else sys.stderr
    return subprocess.call(list(map(str, argv)), stdin=subprocess.DEVNULL, stdout=output, stderr=output) == 0


def which(program: str) -> "str | None":
    import shutil

    return shutil.which(program)


def installer() -> "list[object]":
    if which("uv"):
        # Python compiles what it uses, unless it has been told not to.
        return ["uv", "pip", "install", "--python", PYTHON, *["--compile-bytecode"] * sys.dont_write_bytecode]
    if succeeds(PYTHON, "-m", "ensurepip", quietly=True):
        return [PYTHON, "-m", "pip", "install"]
    # Debian ships Python without ensurepip.
    return [sys.executable, "-m", "pip", "--python", PYTHON, "install"]


def install(pins: Path) -> None:
    import venv

    print("Setting up .venv (first use only)...", file=sys.stderr)
    if not PYTHON.exists():
        venv.create(VENV, symlinks=True, clear=True)
    if not succeeds(*installer(), "--quiet", "--require-hashes", "-r", pins):
        raise OSError(f"the packages in {pins.name} could not be installed")
    for packages in VENV.glob("lib/*/site-packages"):
        (packages / "loop_engine.pth").write_text(f"{ROOT / 'src'}\n")
    # -P keeps the caller's folder, which may be anyone's repo, off the import path.
    (VENV / "bin/loops").write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -P -m loop_engine "$@"\n')
    (VENV / "bin/loops").chmod(0o755)


def main(pin_file: str, program: str, *arguments: str) -> None:
    if sys.version_info < OLDEST_PYTHON:
        newer = next(filter(None, (which(f"python3.{minor}") for minor in range(20, 10, -1))), None)
        if newer is None:
            raise OSError("Python 3.11 or later is needed")
        os.execv(newer, [newer, *sys.argv])
    pins = ROOT / pin_file
    stamp = VENV / f"{pin_file}.installed"
    wanted = hashlib.sha256(pins.read_bytes() + Path(__file__).read_bytes() + bytes(ROOT)).hexdigest()
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted):
            install(pins)
            stamp.write_text(wanted)
    os.execv(VENV / "bin" / program, [str(VENV / "bin" / program), *arguments])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        print(f"Set-up failed: {error}\nIt needs pip, uv or python3-venv, and a package index.", file=sys.stderr)
        sys.exit(2)
