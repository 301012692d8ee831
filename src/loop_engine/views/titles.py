"""The state and a later run's events know a task only by its id. Its title is in the record of the run that had it."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from loop_engine.model.control import Control
from loop_engine.model.record import TaskRecord
from loop_engine.store.files import Files
from loop_engine.store.records import paths_back_from, read_record


def tasks_before(
    control: Control, files: Files, wanted: Mapping[str, datetime], *, most_reads: int
) -> dict[str, TaskRecord]:
    """Each task as last recorded by its moment. The searches take turns, so one that finds nothing starves none."""
    taskless = tuple(f"-{job.name}.json" for job in control.schedule.loops if not job.needs_agent)
    searches: dict[str, Iterator[str]] = {
        task: (path for path in paths_back_from(files, moment) if not path.endswith(taskless))
        for task, moment in wanted.items()
    }
    read: dict[str, dict[str, TaskRecord]] = {}
    found = {}
    while searches:
        for task, paths in list(searches.items()):
            if (path := next(paths, None)) is None or (path not in read and len(read) >= most_reads):
                del searches[task]
                continue
            if path not in read:
                record = read_record(files, path)
                read[path] = {each.id: each for each in record.tasks} if record else {}
            if task in read[path]:
                found[task] = read[path][task]
                del searches[task]
    return found
