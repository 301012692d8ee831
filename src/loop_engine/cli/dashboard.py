"""The command that writes the dashboard."""

from pathlib import Path
from typing import Annotated

import typer

from loop_engine.cli.options import globals_of
from loop_engine.cli.output import say, warn
from loop_engine.cli.views import read_files
from loop_engine.errors import CannotStartError


def dashboard(
    context: typer.Context,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: dashboard.html in the control folder.")
    ] = None,
    days: Annotated[int, typer.Option(metavar="N", min=1, max=92, help="How many days to show.")] = 28,
    public: Annotated[bool, typer.Option("--public", help="Leave out free text about private repos.")] = False,
) -> None:
    """Write the dashboard: one static page."""
    chosen = globals_of(context)
    now, reading, path = chosen.clock.now(), read_files(chosen), out or chosen.folder / "dashboard.html"

    from loop_engine.store.loading import load
    from loop_engine.views.dashboard import dashboard as add_up
    from loop_engine.views.dashboard.page import render

    warn(*reading.notices)
    control = load(reading.files)
    board = add_up(control, reading.files, now, days)
    if public:
        from loop_engine.run.public_page import for_anyone, open_repos

        board = for_anyone(board, open_repos(control.registry))
    page = render(board)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(page.encode())
    except OSError as error:
        raise CannotStartError(f"{path} cannot be written: {error.strerror}. Give --out another file.") from None
    say(f"Wrote {path.resolve().as_uri()}")
