"""`python -m MODULE ARGS` without its half second of imports: a server that has done them forks for each command.

The command is still a process of its own, with the given arguments, folder and environment. Only /proc shows the
server's, so a test that looks there must start Python afresh.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

IMPORT_PATH = {"PYTHONPATH": str(Path(__file__).parents[1])}
# Python, the C library or the loader reads these as a process starts.
READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_", "COVERAGE_", "OPENSSL_")

_idle = []


def run(argv, env, cwd, *, afresh=False, started=lambda pid: None):
    """`started` is told the process's id, where it is forked."""
    if afresh or any(name.startswith(READ_AT_START) for name in env):
        return subprocess.run(argv, env=env | IMPORT_PATH, capture_output=True, text=True, cwd=cwd)
    try:
        server = _idle.pop()
    except IndexError:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        server = subprocess.Popen([sys.executable, "-m", __name__], env=IMPORT_PATH, start_new_session=True, **pipes)
    with tempfile.TemporaryDirectory() as folder:
        order = {"argv": argv, "env": env, "cwd": cwd, "output": folder}
        try:
            print(json.dumps(order, default=os.fspath), file=server.stdin, flush=True)
            started(int(server.stdout.readline()))
            exit_code = int(server.stdout.readline())
        except BaseException:
            with server:
                os.killpg(server.pid, signal.SIGKILL)
            raise
        _idle.append(server)
        return subprocess.CompletedProcess(argv, exit_code, *(Path(folder, name).read_text() for name in "12"))


@atexit.register
def _end_servers():
    while _idle:
        _idle.pop().communicate()


def import_the_engine():
    for module in pkgutil.walk_packages(importlib.import_module("loop_engine").__path__, "loop_engine."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    with suppress(ImportError):
        importlib.import_module("typer._adapters")  # typer loads it only as it reads the arguments


def _next_order():
    """Returns only in a fork."""
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            return json.loads(line)
        print(child, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def _become(argv, env, cwd, output):
    for number, path in enumerate((os.devnull, f"{output}/1", f"{output}/2")):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT)
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(own_environment | env)
    os.chdir(cwd)
    tempfile.tempdir = None
    sys.path[0], sys.argv = cwd, argv[2:]
    runpy.run_module(argv[2], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    own_environment = dict(os.environ)
    import_the_engine()
    gc.freeze()  # or each fork would copy all that memory just to look for garbage
    _become(**_next_order())
