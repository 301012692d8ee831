"""Reading run records: the engine's in runs/YYYY/MM, and version 2's flat in runs."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import msgspec

from loop_engine.model.record import Record, record_path, run_id
from loop_engine.model.times import as_utc, parse_time
from loop_engine.store.document import parse
from loop_engine.store.files import Files
from loop_engine.store.problem import InvalidFilesError

# A model named version 2's files, and the time in a name can be off. So all are read, unless there are many.
FEW_OLD_RECORDS = 500
NAME_SLACK = timedelta(days=3)

_DATED = re.compile(r"20\d\d[01]\d[0-3]\dT")
_DECODER = msgspec.json.Decoder(Record)


def month_folders(files: Files) -> list[str]:
    years = (name for name in files.names("runs") if name.isdigit())
    return [f"runs/{year}/{month}" for year in years for month in files.names(f"runs/{year}")]


def record_paths(files: Files, folder: str) -> list[str]:
    return [f"{folder}/{name}" for name in files.names(folder) if name.endswith(".json")]


def read_record(files: Files, path: str) -> Record | None:
    """None for a file that is missing or says too little to be placed. `loops validate` names those."""
    content = files.read(path) or b""
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        record = _DECODER.decode(content)
        times = (record.started, record.slot or record.started)
        if record.engine and all(time.utcoffset() == timedelta() for time in times):
            return record
    old = _read_tolerantly(path, content)
    # A version-2 run has no id, and goes by the name of its file.
    return old and replace(old, id=old.id if old.engine and old.id else path.rpartition("/")[2].removesuffix(".json"))


def _read_tolerantly(path: str, content: bytes) -> Record | None:
    try:
        value = parse(path, content).value
        value |= {key: parse_time(value[key]) for key in ("started", "slot") if value.get(key)}
    except (InvalidFilesError, ValueError, TypeError, AttributeError):
        return None
    # Models wrote the old records. One odd key must not turn a run into a miss.
    value |= {key: value[key].lower().strip(" .") for key in ("loop", "status") if isinstance(value.get(key), str)}
    try:
        value["ended"] = parse_time(value["ended"])
    except (KeyError, ValueError, AttributeError):
        value.pop("ended", None)
    if whole := _converted(value):
        return whole
    kept: dict[str, Any] = {key: value.get(key) for key in ("loop", "started", "slot")}
    kept |= {"ended": kept["started"], "status": "partial"}
    for key in value.keys() & Record.__annotations__:
        if _converted(kept | {key: value[key]}):
            kept[key] = value[key]
    return _converted(kept)


def _converted(value: dict[str, Any]) -> Record | None:
    try:
        return msgspec.convert(value, Record, strict=False)
    except msgspec.ValidationError:
        return None


def record_json(record: Record) -> dict[str, Any]:
    return {key: value for key, value in msgspec.to_builtins(record).items() if value or key != "run_url"}


def records_between(files: Files, start: datetime, end: datetime, job: str = "") -> Iterator[Record]:
    """The records from `start` to `end`, and some from around them."""
    first, last = f"runs/{start:%Y/%m}", f"runs/{end:%Y/%m}"
    months = (folder for folder in month_folders(files) if first <= folder <= last)
    paths = [path for folder in months for path in record_paths(files, folder) if path.endswith(f"{job}.json")]
    doubtful, dated = _old_paths(files)
    low, high = (bisect_left(dated, f"runs/{time:%Y%m%d}") for time in (start - NAME_SLACK, end + NAME_SLACK))
    return _records(files, (*doubtful, *dated[low:high], *paths), job)


def latest_records(files: Files, now: datetime, *, limit: int, job: str = "") -> list[Record]:
    """The last runs that had started by `now`, newest first."""

    def begun(paths: Iterable[str]) -> Iterator[Record]:
        return (record for record in _records(files, paths, job) if record.started <= now)

    def newest(paths: Iterable[str]) -> Iterator[Record]:
        return islice(begun(path for path in paths if path.endswith(f"{job}.json")), limit)

    months = (folder for folder in reversed(month_folders(files)) if folder <= f"runs/{as_utc(now):%Y/%m}")
    ours = newest(path for folder in months for path in reversed(record_paths(files, folder)))
    doubtful, dated = _old_paths(files)
    found = [*ours, *begun(doubtful), *newest(reversed(dated))]
    return sorted(found, key=lambda record: record.started, reverse=True)[:limit]


def last_runs(files: Files, now: datetime, jobs: Collection[str]) -> dict[str, Record]:
    """Each job's last run that had started by `now`. The names are gone through once, however many jobs there are."""
    if not jobs:
        return {}
    doubtful, dated = _old_paths(files)
    found = list(_records(files, doubtful, ""))
    for paths in (paths_back_from(files, now), reversed(dated)):
        endings = tuple(f"-{job}.json" for job in jobs)
        for path in paths:
            if path.endswith(endings) and (record := read_record(files, path)) and record.started <= now:
                found.append(record)
                if not (endings := tuple(each for each in endings if each != f"-{record.loop}.json")):
                    break
    begun = (record for record in found if record.loop in jobs and record.started <= now)
    return {record.loop: record for record in sorted(begun, key=lambda record: record.started)}


def paths_back_from(files: Files, moment: datetime) -> Iterator[str]:
    """The engine's own records, newest first. A run's name can be a few seconds after its start."""
    last = record_path(run_id("~", as_utc(moment) + timedelta(minutes=1)))
    months = (folder for folder in reversed(month_folders(files)) if folder < last)
    return (path for folder in months for path in reversed(record_paths(files, folder)) if path <= last)


def runs_starting_with(files: Files, prefix: str) -> list[str]:
    prefix = prefix.lower()
    months = (each for each in month_folders(files) if each[len("runs/") :].replace("/", "").startswith(prefix[:6]))
    names = (name for folder in ("runs", *months) for name in files.names(folder) if name.endswith(".json"))
    return sorted({name.removesuffix(".json") for name in names if name.lower().startswith(prefix)})


def _old_paths(files: Files) -> tuple[list[str], list[str]]:
    """Version 2's records: those that must be opened to be placed, and those that go by their name, in order."""
    paths = record_paths(files, "runs")
    if len(paths) <= FEW_OLD_RECORDS:
        return paths, []
    doubtful: list[str] = []
    dated: list[str] = []
    for path in paths:
        (dated if _DATED.match(path, len("runs/")) else doubtful).append(path)
    return doubtful, dated


def _records(files: Files, paths: Iterable[str], job: str) -> Iterator[Record]:
    records = filter(None, (read_record(files, path) for path in paths))
    return (record for record in records if job in ("", record.loop))


def find_record(files: Files, run: str) -> Record | None:
    if not re.fullmatch(r"\w[^/\0]{0,240}", run):
        return None
    return read_record(files, record_path(run)) or read_record(files, f"runs/{run}.json")
