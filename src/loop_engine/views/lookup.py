"""Which run the owner means."""

from datetime import datetime

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.model.record import Record
from loop_engine.model.times import iso
from loop_engine.store.files import Files
from loop_engine.store.loading import inspect
from loop_engine.store.records import find_record, last_runs, runs_starting_with
from loop_engine.store.schema import suggestion

MOST_CANDIDATES = 10


class NotEndedError(LoopError):
    pass


def run_named(files: Files, word: str, now: datetime) -> Record:
    """By its id or its file, else a job's last, else by the start of an id."""
    word = word.strip().rpartition("/")[2].removesuffix(".json")
    if record := find_record(files, word) or last_runs(files, now, [word.lower()]).get(word.lower()):
        return record
    control = inspect(files).control
    claims, jobs = (control.state.claims, [job.name for job in control.schedule.loops]) if control else ({}, [])
    is_job = word.lower() in jobs
    recorded = runs_starting_with(files, word) if word and not is_job else []
    running = [
        claim
        for job, claim in claims.items()
        if word and (job == word.lower() or claim.run.lower().startswith(word.lower()))
    ]
    if len(names := sorted({*recorded, *(claim.run for claim in running)})) > 1:
        listed = "".join(f"\n  {name}" for name in names[-MOST_CANDIDATES:])
        raise CannotStartError(f'{len(names)} runs start with "{word}". Give more of the id. The latest:{listed}')
    if recorded and (record := find_record(files, recorded[0])):
        return record
    if recorded:
        raise LoopError(f"The record of {recorded[0]} cannot be read. `loops validate` says why.")
    if running:
        where = f" See {running[0].run_url}" if running[0].run_url else ""
        raise NotEndedError(f"{running[0].run} started at {iso(running[0].started)}, and has no record yet.{where}")
    if is_job:
        raise LoopError(f"{word.lower()} has no run on record. Start one with `loops run {word.lower()}`.")
    fix = (
        f"Did you mean {meant}?"
        if (meant := suggestion(word, jobs))
        else "Give a run's id, its start, or a job's name."
    )
    raise CannotStartError(f'No run or job is called "{word}". {fix}')
