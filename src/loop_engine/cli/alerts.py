"""`loops test-alert`."""

import typer

from loop_engine.cli.options import globals_of
from loop_engine.cli.output import say


def test_alert(context: typer.Context) -> None:
    """Send a test message to wherever alerts go."""
    from loop_engine.run.alerts.courier import send_test
    from loop_engine.run.session import open_session

    chosen = globals_of(context)
    with open_session(chosen.folder, chosen.clock, dry=True) as session:
        deliveries = send_test(session)
    for each in deliveries:
        say(f"{each.channel}: {each.error or 'sent'}")
    raise typer.Exit(1 if any(each.error for each in deliveries) else 0)
