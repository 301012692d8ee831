"""Runs the demo's jobs, and says where to look."""

import json
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from loop_engine.agents import BUILT_IN, can_build, resolve
from loop_engine.demo.fleet import JOBS, MARKER, build_fleet, commit_all
from loop_engine.errors import CannotStartError
from loop_engine.model.config import Settings
from loop_engine.model.record import Record, TaskRecord, record_path
from loop_engine.run.clock import Clock
from loop_engine.run.jobs import run_job
from loop_engine.run.session import open_session
from loop_engine.store.document import render
from loop_engine.store.files import SCHEDULE, DiskFiles
from loop_engine.store.loading import load


def run_demo(
    chosen: Path | None,
    agent: str | None,
    clock: Clock,
    *,
    confined: bool,
    say: Callable[[str], None],
    report: Callable[[Record], None],
) -> None:
    if agent and not _builds(agent):
        known = ", ".join(filter(_builds, BUILT_IN))
        raise CannotStartError(f'There is no coding agent called "{agent}". Use one of {known}, or none for ruff.')
    folder = (chosen or Path(tempfile.mkdtemp(prefix="loops-demo-"))).resolve()
    if (folder / MARKER).exists():
        say(f"Another night in {folder}")
        _take_up_edits(folder, agent)
    else:
        build_fleet(folder, agent)
        say(f"Built three small projects in {folder / 'fleet'}. Each has a backlog item, and one is red.")
        say(f"{agent or 'ruff'} is the agent. Code checks its work and decides.")
    places, loops = [], _command()
    with open_session(folder, clock, confined=confined, report=report) as session:
        for job in JOBS:
            say(f"\n== {job} ==")
            record = run_job(session, job)
            assert isinstance(record, Record)
            if record.reason == "deferred":
                raise CannotStartError(
                    f"The agent could not work. Mend that, then run `{loops} demo {_quoted(folder)}`."
                )
            places += [f"{job}, {task.repo} ({task.outcome}): {_where(folder, task)}" for task in record.tasks]
            places.append(f"{job}'s record: {folder / record_path(record.id or '')}")
    say("\n  ".join(["\nWhere to look:", *places]))
    say(f"Change a file under fleet/ or a rule in registry.json, then run `{loops} demo {_quoted(folder)}` again.")
    say(f"\nSee what needs you:    {loops} -C {_quoted(folder)} status")
    say(f"See it all on a page:  {loops} -C {_quoted(folder)} dashboard")


def _command() -> str:
    """Whoever tries the demo has most likely not put `loops` on PATH yet."""
    return "loops" if shutil.which("loops") else _quoted(Path(sys.executable).with_name("loops"))


def _builds(name: str) -> bool:
    return (agent := resolve(name, Settings())) is not None and can_build(agent)


def _take_up_edits(folder: Path, agent: str | None) -> None:
    """Runs see only what is committed, and the demo should not need git to be played with."""
    load(DiskFiles(folder))
    if agent:
        schedule = json.loads((folder / SCHEDULE).read_bytes())
        schedule["loops"] = [job | {"agent": agent} for job in schedule["loops"]]
        (folder / SCHEDULE).write_bytes(render(schedule))
    for git_dir in (folder / ".git", *folder.glob("fleet/*/.git")):
        commit_all(git_dir.parent, "Your edits")


def _where(folder: Path, task: TaskRecord) -> str:
    repo = _quoted(folder / "fleet" / task.repo.partition("/")[2])
    if task.outcome == "merged":
        return f"git -C {repo} log -p"
    if task.url:
        return f"git -C {repo} diff main...{task.url.rpartition('#')[2]}"
    if task.outcome == "blocked":
        return "the failing command's output is in the record"
    return f"each check's output is in the record; reword the item in {repo}/docs/IMPROVEMENTS.md to retry it"


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
