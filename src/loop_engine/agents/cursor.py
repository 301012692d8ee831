"""Cursor's CLI, written from its docs. It has never been run."""

from loop_engine.agents.cli import Call, Cli, Launch, Report
from loop_engine.agents.events import events, last, text_at
from loop_engine.sandbox import Finished


def _launch(call: Call) -> Launch:
    args = ["-p", "--output-format", "json", "--mode=ask" if call.read_only else "--force"]
    return Launch([*args, *(["--model", call.model] if call.model else [])], {"CURSOR_API_KEY": call.key})


def _read(finished: Finished) -> Report:
    """It prints a result only on success."""
    return Report(text=text_at(last(events(finished.stdout), "result"), "result"))


CLI = Cli(
    title="Cursor",
    program="agent",
    package=None,
    install_hint="https://cursor.com/docs/cli says how to install it.",
    secrets=("CURSOR_API_KEY",),
    endpoint="https://cursor.com",
    paths=(),
    launch=_launch,
    read=_read,
    state=(".cursor", ".config/cursor"),
    env_prefixes=("CURSOR_",),
    no_gateway="it logs in to Cursor's own service, so the real key would have to be in the sandbox",
)
