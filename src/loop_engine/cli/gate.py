"""`loops gate`: judge a diff in any git repo."""

import os
from typing import Annotated

import typer

from loop_engine.cli.options import Json, globals_of
from loop_engine.cli.output import say, say_json


def gate(
    context: typer.Context,
    base: Annotated[str, typer.Argument(metavar="BASE", help="The branch or commit that the change is for.")],
    head: Annotated[str, typer.Argument(metavar="HEAD", help="The change.")],
    as_json: Json = False,
) -> None:
    """Say whether a change weakens the checks. It needs no control folder."""
    from loop_engine.checks.diff import diff_of_branch
    from loop_engine.gate.weakening import weakenings

    reasons = weakenings(diff_of_branch(globals_of(context).folder, base, head))
    if as_json:
        say_json({"verdict": "hold" if reasons else "pass", "reasons": reasons})
    else:
        for reason in reasons:
            say(f"{reason.file}:{reason.line}: {reason.code}: {reason.text}")
        say("hold: this change weakens the checks" if reasons else "pass: the checks are as strong as before")
    if os.environ.get("LOOPS_ANNOTATE") and not as_json:
        from loop_engine.actions.runner import annotate

        for reason in reasons:
            annotate("error", reason.text, reason.file, reason.line)
    raise typer.Exit(1 if reasons else 0)
