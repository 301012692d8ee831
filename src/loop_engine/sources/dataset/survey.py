"""Fetches the data and makes every check. The download does not outlive it."""

import hashlib
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from loop_engine.forge.protocol import ForgeError
from loop_engine.model.hosting import WorkflowRun
from loop_engine.sources.dataset.checks import Given, Reading, Values, run_check, unmade
from loop_engine.sources.dataset.database import opened
from loop_engine.sources.dataset.options import DataError, Options, shown
from loop_engine.sources.dataset.sheet import MOST_BYTES
from loop_engine.sources.source import Target

RUNS_SHOWN = 5
FILE, WORKFLOW = "The file", "The workflow"  # the checks that need no declaring

Baseline = Callable[[Mapping[str, Any], str], Values | None]  # of a check, given the file's digest


@dataclass
class Survey:
    data: str = ""  # the file's digest
    readings: list[tuple[Mapping[str, Any], Reading]] = field(default_factory=list)
    failed_run: WorkflowRun | None = None  # which may be why the data is stale or missing


def survey(target: Target, options: Options, now: datetime, baseline: Baseline) -> Survey:
    done, file_check = Survey(), {"name": FILE, "kind": "file"}
    with tempfile.TemporaryDirectory(prefix="loops-dataset-") as folder:
        file = Path(folder, "data")
        try:
            published = _fetch(target, options, file)
            with file.open("rb") as content:
                done.data = hashlib.file_digest(content, "sha256").hexdigest()
            with opened(file, options, now) as db:
                done.readings.append((file_check, _file_reading(file, published, db.ragged)))
                for entry in options.checks:
                    done.readings.append(
                        (entry, run_check(entry, Given(db, now, published, baseline(entry, done.data))))
                    )
        except DataError as error:
            done.readings = [(file_check, unmade(error))]
    if options.workflow:
        _add_workflow(done, target, options.workflow)
    return done


def _fetch(target: Target, options: Options, into: Path) -> datetime:
    if options.path:
        files = target.files()
        if options.path in files and files.size(options.path) > MOST_BYTES:
            raise DataError(
                "too-large", f"A file in a repo may have {MOST_BYTES:,} bytes. Publish it as a release asset."
            )
        if (content := target.read(options.path)) is None:
            raise DataError("missing", f"No check ran: the default branch has no {shown(options.path)}.")
        into.write_bytes(content)
        log = ("log", "-1", "--format=%cI", target.facts.head, "--", options.path)
        return datetime.fromisoformat(target.forge.mirror(target.repo).text(*log))
    try:
        published = target.forge.download_asset(target.repo, options.release or "", options.asset or "", into)
    except ForgeError as error:
        if error.passes:
            raise
        raise DataError("unreadable", f"No check ran. {error.own_words}") from None
    if published is None:
        raise DataError("missing", f"No check ran: no release {shown(options.release)} has {shown(options.asset)}.")
    return published


def _file_reading(file: Path, published: datetime, ragged: list[int]) -> Reading:
    reading = Reading(f"{file.stat().st_size:,} bytes, published {published:%Y-%m-%d}")
    if ragged:
        lines = f"{len(ragged):,} lines ({', '.join(map(str, ragged[:10]))})"
        reading.add("ragged", f"{lines} have more or fewer cells than the header, and were left out.")
    return reading


def _add_workflow(done: Survey, target: Target, workflow: str) -> None:
    reading = Reading()
    try:
        runs = target.forge.workflow_runs(target.repo, workflow, RUNS_SHOWN)
    except ForgeError as error:
        runs, reading = [], unmade(DataError("unreadable", error.own_words))
    ended = [run for run in runs if run.conclusion not in (None, "skipped")]
    failed = [run for run in ended if run.conclusion != "success"]
    if any(each.fails and entry["kind"] in ("file", "fresh") for entry, each in done.readings):
        done.failed_run = next(iter(failed), None)
    reading.figures = " · ".join(f"[{run.started:%Y-%m-%d}]({run.url}) {run.conclusion or 'running'}" for run in runs)
    if failed and failed[0] is ended[0]:
        reading.add("failed", f"The last run of {shown(workflow)} did not succeed.")
    elif not runs and not reading.code:
        reading = unmade(DataError("no-runs", f"{shown(workflow)} has no runs. Name its file, such as `crawl.yml`."))
    done.readings.append(({"name": WORKFLOW, "kind": "workflow"}, reading))
