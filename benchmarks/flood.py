"""The engine's peak memory while an agent, a judge or a check prints 2 GB, beside that of a quiet run."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SIZE = 2 * 10**9
EDIT, VERDICT = "echo new > value.txt", """echo '{"verdict": "pass", "reasons": []}'"""
LINES = f"yes 'a line of output' | head -c {SIZE}"
FLOODS = {
    "an agent's stdout": {"agent": f"{LINES}; {EDIT}"},
    "an agent's stderr": {"agent": f"{LINES} >&2; {EDIT}"},
    "one line that is not UTF-8": {"agent": f"head -c {SIZE} /dev/zero | tr '\\0' '\\377'; {EDIT}"},
    "a judge": {"judge": f"{LINES}; {VERDICT}"},
    "set-up": {"setup": LINES},
    "verify": {"verify": f"grep -q old value.txt || {LINES}"},
    "a file in the checkout": {"agent": f"head -c {SIZE} /dev/zero > value.txt"},
}
# getrusage would count the memory of the process that started it.
_ENGINE = """
import atexit, pathlib, runpy, sys
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text(), file=sys.stderr))
runpy.run_module("loop_engine", run_name="__main__")
"""


@dataclass(frozen=True)
class Measured:
    megabytes: float  # the engine's peak resident memory
    seconds: float
    ending: str  # the task's outcome, and its reasons' codes


def measure(agent: str = EDIT, judge: str = VERDICT, setup: str = "true", verify: str = "true") -> Measured:
    """One `loops run` of one task. Each argument is a shell command."""
    repo = {"owner": "acme", "name": "shop", "path": "../shop", "setup": [setup], "verify": [verify]}
    job = {"name": "polish", "schedule": "manual", "source": "backlog", "agent": "agent", "judge": "judge"}
    agents = {"agent": {"command": ["sh", "-c", agent]}, "judge": {"command": ["sh", "-c", judge]}}
    control = {
        "schedule.json": {"version": 2, "loops": [job | {"merges": True, "limits": {"attempts": 1}}]},
        "registry.json": {"version": 2, "repos": [repo]},
        "loop-settings.json": {"version": 3, "agents": agents},
    }
    with tempfile.TemporaryDirectory(prefix="loops-flood-") as folder:
        _make_repo(Path(folder, "shop"), {"value.txt": "old\n", "docs/IMPROVEMENTS.md": "- [ ] Renew the value\n"})
        _make_repo(Path(folder, "control"), {name: json.dumps(value) for name, value in control.items()})
        argv = [sys.executable, "-c", _ENGINE, "-C", f"{folder}/control", "run", "polish", "--json"]
        started = time.monotonic()
        done = subprocess.run(argv, env={"PATH": os.defpath, "HOME": folder}, capture_output=True, text=True)
        seconds = time.monotonic() - started
    [task] = json.loads(done.stdout)["tasks"]
    kibibytes = int(done.stderr.rpartition("VmHWM:")[2].split()[0])
    return Measured(kibibytes * 1024 / 1e6, seconds, " ".join([task["outcome"], *(r["code"] for r in task["reasons"])]))


def flood_and_quiet() -> tuple[Measured, Measured]:
    return measure(**FLOODS["an agent's stdout"]), measure()


def _make_repo(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git = ["git", "-C", str(folder), "-c", "user.name=Owner", "-c", "user.email=owner@localhost"]
    for args in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *args], env={"PATH": os.environ["PATH"]}, check=True)


def main() -> None:
    print("| 2 GB from | Peak memory | Time | The task |\n|---|--:|--:|---|")
    for name, commands in {"nothing: a quiet run": {}, **FLOODS}.items():
        found = measure(**commands)
        print(f"| {name} | {found.megabytes:.0f} MB | {found.seconds:.1f} s | {found.ending} |", flush=True)


if __name__ == "__main__":
    main()
