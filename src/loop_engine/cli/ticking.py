"""The scheduler for a laptop or a server."""

import logging
import os
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from loop_engine.cli.options import Globals, NoSandbox, globals_for_writing, globals_of
from loop_engine.cli.output import say
from loop_engine.cli.running import show_dry_run, tell
from loop_engine.errors import CannotStartError

if TYPE_CHECKING:
    from loop_engine.model.record import Record

log = logging.getLogger(__name__)


def tick(
    context: typer.Context,
    forever: Annotated[bool, typer.Option("--forever", help="Stay running, until SIGTERM or Ctrl-C.")] = False,
    every: Annotated[
        int | None, typer.Option(min=1, max=3600, metavar="SECONDS", help="How often --forever looks. Default: 60.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Say nothing if --forever is already running.")] = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Run whatever is due: once, or for as long as it is left running."""
    from loop_engine.run import jobs
    from loop_engine.run.session import open_session

    if forever:
        return _stay_running(globals_for_writing(context), every or 60, quiet=quiet, confined=not no_sandbox)
    if every or quiet:
        raise CannotStartError("--every and --quiet go with --forever. Add it, or leave them out.")
    chosen = globals_of(context)
    with open_session(chosen.folder, chosen.clock, confined=not no_sandbox, report=tell) as session:
        outcomes = list(jobs.tick(session))
    if not outcomes:
        say("Nothing was run.")
    failed = False
    for outcome in outcomes:
        if isinstance(outcome, jobs.DryRun):
            show_dry_run(outcome, as_json=False)
        else:
            failed |= outcome.status == "failed"
    raise typer.Exit(1 if failed else 0)


def _stay_running(chosen: Globals, every: int, *, quiet: bool, confined: bool) -> None:
    from loop_engine.run import shutdown
    from loop_engine.run.laptop.daemon import AlreadyRunningError, Daemon, sole_daemon
    from loop_engine.run.session import open_session

    if os.environ.get("GITHUB_ACTIONS") == "true":  # it logs errors in full, and that log may be public
        raise CannotStartError("--forever is for a laptop or a server. On Actions, use the generated workflows.")
    new_session = partial(open_session, chosen.folder.resolve(), chosen.clock, confined=confined, report=_log_story)
    try:
        with shutdown.deferred(), sole_daemon(chosen.folder, chosen.clock):
            Daemon(new_session, chosen.clock).serve(every)
    except KeyboardInterrupt:
        log.info("Ended by a signal.")
    except AlreadyRunningError as error:
        if quiet:
            raise typer.Exit(error.exit_code) from None
        raise


def _log_story(record: "Record") -> None:
    from loop_engine.run import logbook
    from loop_engine.views.story import story

    with logbook.on_run(record.loop, record.id or ""):
        log.info("%s", "\n".join(story(record)))


def service(
    context: typer.Context,
    cron: Annotated[bool, typer.Option("--cron", help="Print crontab lines.")] = False,
    systemd: Annotated[bool, typer.Option("--systemd", help="Print a systemd user unit.")] = False,
    no_sandbox: NoSandbox = False,
) -> None:
    """Print what keeps `tick --forever` up across reboots and crashes. It installs nothing."""
    from loop_engine.run.laptop.autostart import Autostart

    if cron == systemd:
        raise CannotStartError("Choose one of --cron and --systemd.")
    autostart = Autostart.of(globals_of(context).folder, confined=not no_sandbox)
    # Not through `say`, which would alter a path such as "##[x]". Autostart refuses what could steer a terminal.
    print(autostart.crontab() if cron else autostart.unit(), end="")
