"""`loops status` and an idle run, with few records and with five years of many."""

import json
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.measuring import ROOT, Table, medians, met, scratch, timed
from loop_engine.git import Git
from loop_engine.model.record import record_path, run_id

SPAN = timedelta(days=5 * 365)
SHIPPED = json.loads((ROOT / "schedule.json").read_text())["loops"]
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


def measure(few: int = 500, many: int = 50_000, rounds: int = 7) -> Table:
    table: Table = [("Command", f"{many:,} records", f"{few} records", "Target", "Met")]
    with scratch() as folder:
        make_control_repo(folder / "few", few)
        make_control_repo(folder / "many", many)
        for command in ("status", "run polish"):
            argvs = ([sys.executable, "-m", "loop_engine", "-C", each, *command.split()] for each in ("few", "many"))
            small, big = medians(rounds, *(partial(timed, argv, cwd=folder) for argv in argvs))
            is_met = big.seconds < 1 and big.seconds <= 2 * small.seconds
            table.append((f"`loops {command}`", str(big), str(small), "under 1 s, and at most double", met(is_met)))
    return table
