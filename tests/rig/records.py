"""Control folders with records made to order, for the views."""

import json
from dataclasses import replace
from datetime import timedelta

import msgspec

from loop_engine.model.record import Record, record_path, run_id
from loop_engine.model.result import Usage
from loop_engine.model.times import parse_time
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import load
from rig.fleet import write_files

POLISH = {"name": "polish", "schedule": "0 1 * * *", "source": "backlog"}
NASTY = "<script>@everyone | `rm` \x1b[2J\n::error::x [a](b)"


def ran(job, at, status="success", **fields):
    """A run of five minutes, for the slot at its start."""
    started = parse_time(at)
    record = Record(job, started, started + timedelta(minutes=5), status, id=run_id(job, started), slot=started)
    return replace(record, **{"usage": Usage(), "engine": "3"} | fields)


def control_files(records=(), jobs=(POLISH,), state=None):
    def without_nulls(keys):
        return {key: value for key, value in keys.items() if value is not None}

    state = json.loads(msgspec.json.encode(state or {}), object_hook=without_nulls)
    return {
        "schedule.json": {"version": 2, "loops": list(jobs)},
        "registry.json": {"version": 2, "repos": [{"owner": "acme", "name": "shop"}]},
        "state.json": {"version": 2, "rotation_cursor": 0, "loops": {}} | state,
        **{record_path(record.id): msgspec.to_builtins(record) for record in records},
    }


def folder_with(folder, *args, also=None, **keys):
    """Its Control and its Files."""
    write_files(folder, control_files(*args, **keys) | (also or {}))
    return load(DiskFiles(folder)), DiskFiles(folder)
