"""Times `status` and an idle run with 500 and 50,000 records. Arguments name another command to time."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from loop_engine.git import Git
from loop_engine.model.record import record_path, run_id

SPAN = timedelta(days=5 * 365)
FEW, MANY, ROUNDS = 500, 50_000, 7
SHIPPED = json.loads((Path(__file__).parents[1] / "schedule.json").read_text())["loops"]
# Some of these never ran, which is the worst case for finding each job's last run.
JOBS = [{key: job[key] for key in job if key != "prompt"} | {"agent": "none"} for job in SHIPPED]
CONTROL = {
    "schedule.json": {"version": 2, "loops": JOBS},
    "registry.json": {"version": 2, "repos": []},
    "loop-settings.json": {"version": 3, "agents": {"none": {"command": ["true"]}}},
}


def make_control_repo(folder: Path, count: int) -> None:
    files: dict[str, object] = dict(CONTROL)
    jobs = [job["name"] for job in JOBS if job.get("enabled", True)]
    for number in range(1, count + 1):
        job, started = jobs[number % len(jobs)], datetime.now(UTC) - SPAN * (number - 1) / count
        name, when = run_id(job, started), f"{started:%FT%TZ}"
        record = {"loop": job, "id": name, "started": when, "ended": when, "status": "success", "engine": "3"}
        files[record_path(name)] = record
    stream = "commit refs/heads/main\ncommitter A <a@localhost> 0 +0000\ndata 0\n" + "".join(
        f"M 100644 inline {path}\ndata <<END\n{json.dumps(value)}\nEND\n" for path, value in files.items()
    )
    folder.mkdir()
    git = Git(folder)
    git.run("init", "--quiet", "--initial-branch=main")
    git.run("fast-import", "--quiet", stdin=stream.encode())
    git.run("checkout", "--quiet", "main")


def seconds(folder: Path, arguments: list[str]) -> tuple[float, float]:
    """On the clock, and of CPU."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-m", "loop_engine", "-C", str(folder), *arguments]
    started, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True, env=env)
    return time.monotonic() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def compare(few: Path, many: Path, arguments: list[str]) -> str:
    """The two take turns, so that they meet the same load."""
    rounds = [(*seconds(few, arguments), *seconds(many, arguments)) for _ in range(ROUNDS)]
    wall, cpu, big_wall, big_cpu = map(median, zip(*rounds, strict=True))
    times = f"{wall:.2f} s ({cpu:.2f}) | {big_wall:.2f} s ({big_cpu:.2f}) | {big_wall / wall:.2f}"
    return f"| `loops {' '.join(arguments)}` | {times} |"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folders = Path(name, "few"), Path(name, "many")
        for folder, count in zip(folders, (FEW, MANY), strict=True):
            make_control_repo(folder, count)
        print(f"| Median of {ROUNDS} (CPU) | {FEW} records | {MANY:,} records | Ratio |\n|---|--:|--:|--:|")
        for arguments in [sys.argv[1:]] if sys.argv[1:] else [["status"], ["run", "polish"]]:
            print(compare(*folders, arguments), flush=True)
        print(f"\nFull checkouts, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}.")
