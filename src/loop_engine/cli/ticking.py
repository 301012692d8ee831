"""The scheduler for a laptop or a server."""

import typer

from loop_engine.cli.options import NoSandbox, globals_of
from loop_engine.cli.output import say
from loop_engine.cli.running import show_dry_run, tell


def tick(context: typer.Context, no_sandbox: NoSandbox = False) -> None:
    """Run whatever is due, once. Call it from cron."""
    from loop_engine.run import jobs
    from loop_engine.run.session import open_session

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
