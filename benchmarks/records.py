"""Times a command against 500 and 50,000 records: python benchmarks/records.py [ARGS], by default an idle run."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from loop_engine.git import Git
from loop_engine.model.record import record_path, run_id

SPAN = timedelta(days=5 * 365)
JOB = {"name": "polish", "schedule": "45 1 * * *", "source": "backlog", "agent": "none"}
CONTROL = {
    "schedule.json": {"version": 2, "loops": [JOB]},
    "registry.json": {"version": 2, "repos": []},
    "loop-settings.json": {"version": 3, "agents": {"none": {"command": ["true"]}}},
}


def make_control_repo(folder: Path, count: int, sparse: bool) -> None:
    files: dict[str, object] = dict(CONTROL)
    for number in range(1, count + 1):
        started = datetime.now(UTC) - SPAN * number / count
        name, when = run_id("polish", started), f"{started:%FT%TZ}"
        record = {"loop": "polish", "id": name, "started": when, "ended": when, "status": "success", "engine": "3"}
        files[record_path(name)] = record
    stream = "commit refs/heads/main\ncommitter A <a@localhost> 0 +0000\ndata 0\n" + "".join(
        f"M 100644 inline {path}\ndata <<END\n{json.dumps(value)}\nEND\n" for path, value in files.items()
    )
    git = Git(folder)
    git.run("init", "--quiet", "--initial-branch=main")
    git.run("fast-import", "--quiet", stdin=stream.encode())
    if sparse:
        git.run("sparse-checkout", "set", "--cone", "--sparse-index", "prompts")
    git.run("checkout", "--quiet", "main")


def seconds(folder: Path, arguments: list[str]) -> tuple[float, float]:
    """On the clock, and of CPU."""
    started, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "loop_engine", "-C", folder, *arguments], check=True, capture_output=True)
    return time.monotonic() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


if __name__ == "__main__":
    for count, sparse in ((500, False), (50_000, False), (50_000, True)):
        with tempfile.TemporaryDirectory() as name:
            make_control_repo(Path(name), count, sparse)
            wall, cpu = min(seconds(Path(name), sys.argv[1:] or ["run", "polish"]) for _ in range(3))
            print(f"{count} records, {'sparse' if sparse else 'full'} checkout: {wall:.2f} s, {cpu:.2f} s of CPU")
