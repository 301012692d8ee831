"""What `loops validate` says about run records."""

from collections.abc import Iterator
from dataclasses import replace

from loop_engine.model.times import parse_time
from loop_engine.store import schema
from loop_engine.store.document import parse
from loop_engine.store.files import Files
from loop_engine.store.problem import InvalidFilesError, Problem
from loop_engine.store.records import month_folders, record_paths


def record_problems(files: Files, known_jobs: set[str] | None) -> Iterator[Problem]:
    """A record is history and is never edited, so whatever is odd about one is only a warning."""
    for folder in ("runs", *month_folders(files)):
        for path in record_paths(files, folder):
            yield from (replace(problem, level="warning") for problem in _problems(files, path, known_jobs))


def _problems(files: Files, path: str, known_jobs: set[str] | None) -> Iterator[Problem]:
    try:
        document = parse(path, files.read(path) or b"")
    except InvalidFilesError as error:
        yield from error.problems
        return
    value, problems = schema.check(document, "record")
    yield from problems
    if any(problem.level == "error" for problem in problems) or "engine" in value:
        return
    started = parse_time(value["started"])
    if parse_time(value["ended"]) < started:
        yield document.problem(("ended",), "The run ends before it starts.", 'Leave it: only "started" is used.')
    if not path.rpartition("/")[2].startswith(f"{started:%Y%m%dT%H%M%SZ}"):
        yield document.problem(("started",), "The file name gives another time.", 'Leave it: "started" is used.')
    if known_jobs is not None and value["loop"].lower().strip(".") not in known_jobs:
        yield document.problem(("loop",), f'No job is called "{value["loop"]}".', "Leave it: it counts for no slot.")
