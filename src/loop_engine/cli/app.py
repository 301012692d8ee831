"""The `loops` command and its table of subcommands."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from loop_engine import __version__
from loop_engine.cli import alerts, controls, dashboard, files, gate, phases, running, setup, skills, ticking, views
from loop_engine.cli.options import Globals, time_option
from loop_engine.errors import CannotStartError
from loop_engine.run.clock import Clock

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (
    running.demo,
    setup.init,
    setup.doctor,
    setup.upgrade,
    files.validate,
    files.generate,
    files.slots,
    views.status,
    views.digest,
    dashboard.dashboard,
    alerts.test_alert,
    running.run,
    ticking.tick,
    ticking.service,
    gate.gate,
    controls.stop,
    controls.resume,
    controls.skip,
    controls.unskip,
    running.approve,
    controls.grant,
    controls.revoke,
    files.commit_state,
):
    app.command()(command)
app.add_typer(skills.skills, name="skills")
app.add_typer(phases.phase, name="phase", hidden=True)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"loops {__version__}")
        raise typer.Exit


@app.callback()
def loops(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("-C", metavar="DIR", help="The control folder.")] = Path(),
    now: Annotated[
        datetime | None,
        typer.Option(parser=time_option, metavar="TIME", help="Set the clock. A future time writes nothing."),
    ] = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Coding agents look after your repos on a schedule. The model proposes, code decides."""
    if not folder.is_dir():
        raise CannotStartError(f"{folder} is not a folder. Give -C the control folder.")
    context.obj = Globals(folder, Clock.starting_at(now))
