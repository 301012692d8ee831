"""Commands that show what the files add up to. They write nothing."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loop_engine.cli.options import Globals, Json, globals_of
from loop_engine.cli.output import complain, say, say_json, warn
from loop_engine.errors import LoopError

if TYPE_CHECKING:
    from loop_engine.store.reading import Reading
    from loop_engine.views.account import Part

_COLOURS = {"good": "32", "warn": "33", "bad": "31", "quiet": "2"}
_BOLD, _CLEAR_SCREEN = "1", "\x1b[H\x1b[2J"


def read_files(chosen: Globals) -> "Reading":
    from loop_engine.run.control_repo import open_store
    from loop_engine.store.reading import freshest

    return freshest(chosen.folder, open_store)


def status(
    context: typer.Context,
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id, its start, or a job's name for its last run.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date, until Ctrl-C.")] = False,
    every: Annotated[float, typer.Option(metavar="SECONDS", min=0.1, max=86_400, help="For --watch.")] = 10,
    as_json: Json = False,
) -> None:
    """Show what needs you and how each job stands, or tell one run's story."""
    chosen = globals_of(context)
    if not watch:
        return _show(*_look(chosen, run), as_json)
    redraws, shown = _is_terminal() and not as_json, None
    with suppress(KeyboardInterrupt):
        while True:
            try:
                data, parts = _look(chosen, run)
                news: object = data | {"now": None}
            except LoopError as error:
                if shown is None and error.exit_code != 1:
                    raise
                data, parts, news = {}, [], str(error)  # a file may be mended, or the run end
            if redraws:
                print(_CLEAR_SCREEN, end="", flush=True)
            if redraws or news != shown:
                _show(data, parts, as_json) if data else complain(str(news))
                sys.stdout.flush()
            shown = news
            time.sleep(every)
    return None


def _look(chosen: Globals, run: str | None) -> tuple[dict[str, Any], list["Part"]]:
    now, reading = chosen.clock.now(), read_files(chosen)

    from loop_engine.store.loading import load
    from loop_engine.store.records import record_json
    from loop_engine.views import status as standing
    from loop_engine.views.account import Part, account
    from loop_engine.views.lookup import run_named
    from loop_engine.views.status_text import sections

    if run is not None:
        warn(*reading.notices)
        record = run_named(reading.files, run, now)
        return record_json(record), [account(record)]
    found = standing.status(load(reading.files), reading.files, now)
    notices = [Part(notice, tone="warn") for notice in reading.notices]
    return {"read_from": reading.origin, "notices": reading.notices, **vars(found)}, [*notices, *sections(found)]


def _show(data: dict[str, Any], parts: Iterable["Part"], as_json: bool) -> None:
    from loop_engine.views.account import lines_of

    if as_json:
        return say_json(data)
    colours = _is_terminal() and not os.environ.get("NO_COLOR")
    for index, part in enumerate(parts):
        if index:
            say()
        for number, (line, tone) in enumerate(lines_of(part)):
            style = ";".join(filter(None, (_BOLD * (number == 0), _COLOURS.get(tone))))
            say(line, style=style if colours else "")
    return None


def _is_terminal() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def digest(
    context: typer.Context,
    week: Annotated[
        str | None,
        typer.Option(metavar="YYYY-Wnn", help="The report due in that week. Default: the 7 days up to now."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Print the weekly report."""
    chosen = globals_of(context)
    now, reading = chosen.clock.now(), read_files(chosen)

    from loop_engine.store.loading import load
    from loop_engine.views.digest import digest as add_up
    from loop_engine.views.digest.report import report
    from loop_engine.views.digest.week import week_named, week_until

    warn(*reading.notices)
    control = load(reading.files)
    found = add_up(
        control, reading.files, week_until(control, now) if week is None else week_named(control, week, now), now
    )
    return say_json(found) if as_json else say(report(found).rstrip())
