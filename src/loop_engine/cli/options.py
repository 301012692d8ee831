"""Options that several commands share."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from loop_engine.errors import CannotStartError
from loop_engine.model.times import parse_time
from loop_engine.run.clock import Clock

Job = Annotated[str, typer.Argument(metavar="JOB", help="A job's name in schedule.json.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run agents and repo code unconfined, with your rights.")]


@dataclass(frozen=True)
class Globals:
    folder: Path
    clock: Clock


def globals_of(context: typer.Context) -> Globals:
    chosen: Globals = context.obj
    return chosen


def globals_for_writing(context: typer.Context) -> Globals:
    """For a command that has no dry run to fall back on."""
    if (chosen := globals_of(context)).clock.is_ahead:
        raise CannotStartError(f"A future --now writes nothing. Leave it out to run `{context.command_path}`.")
    return chosen


def time_option(text: str) -> datetime:
    try:
        moment = parse_time(text)
    except ValueError:
        moment = None
    if moment is None or not 1970 <= moment.year < 9000:
        raise typer.BadParameter(f'"{text}" is not a time. Write it like 2026-10-20 or 2026-10-20T01:45:00Z.')
    return moment
