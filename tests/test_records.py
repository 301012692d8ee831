"""Finding run records."""

from datetime import UTC, datetime, timedelta

import pytest

from loop_engine.git import Git
from loop_engine.model.record import record_path, run_id
from loop_engine.model.times import parse_time
from loop_engine.store.files import CommitFiles, DiskFiles
from loop_engine.store.records import FEW_OLD_RECORDS, find_record, latest_records, records_between
from rig.fleet import Repo, write_files

NOW = datetime(2026, 6, 15, tzinfo=UTC)


def record(job, started):
    return {"loop": job, "started": started, "ended": started, "status": "success"}


def ours(job, started):
    name = run_id(job, parse_time(started))
    return {record_path(name): record(job, started) | {"id": name, "engine": "3"}}


@pytest.fixture(params=["disk", "commit"])
def files(request, tmp_path):
    contents = {
        **ours("polish", "2025-12-31T01:00:00Z"),
        **ours("polish", "2026-06-01T01:00:00Z"),
        **ours("deep-polish", "2026-06-02T01:00:00Z"),
        **ours("polish", "2026-06-20T01:00:00Z"),
        "runs/2026/06/20260603T010000Z-polish.json": "{",
        "runs/misnamed.json": record("polish", "2026-03-01 01:00"),
    }
    repo = Repo.create(tmp_path / "control", contents, bare=False)
    return DiskFiles(repo.path) if request.param == "disk" else CommitFiles(Git(repo.path), repo.head)


def days(records):
    return [f"{each.started:%F}" for each in records]


def test_the_latest_records_come_newest_first_from_both_layouts(files):
    assert days(latest_records(files, NOW, limit=3)) == ["2026-06-02", "2026-06-01", "2026-03-01"]
    assert days(latest_records(files, NOW, limit=9, job="polish")) == ["2026-06-01", "2026-03-01", "2025-12-31"]
    assert latest_records(files, NOW, limit=9, job="other") == []


def test_a_record_is_found_by_its_id_and_by_nothing_else(files):
    assert find_record(files, "20260602T010000Z-deep-polish").loop == "deep-polish"
    assert days([find_record(files, "misnamed")]) == ["2026-03-01"]
    for wrong in "", "20260602T010000Z-polish", "../runs/misnamed", "a\0", "a\nb", "x" * 5000:
        assert find_record(files, wrong) is None


def test_of_many_old_records_only_those_near_the_time_or_oddly_named_are_opened(tmp_path):
    opened = []

    class Watched(DiskFiles):
        def read(self, path):
            opened.append(path)
            return super().read(path)

    times = [NOW - timedelta(days) for days in range(FEW_OLD_RECORDS + 1)]
    write_files(tmp_path, {f"runs/{run_id('polish', time)}.json": record("polish", f"{time}") for time in times})
    odd = {"runs/20260614T230000Z-late.json": "late", "runs/notes.json": "unnamed"}
    write_files(tmp_path, {path: record(job, "2026-06-15T01:00") for path, job in odd.items()})
    found = records_between(Watched(tmp_path), NOW, NOW + timedelta(1))
    assert {each.loop for each in found if each.started >= NOW} == {"polish", "late", "unnamed"}
    assert days(latest_records(Watched(tmp_path), NOW, limit=2, job="polish")) == ["2026-06-15", "2026-06-14"]
    assert len(opened) < 12
