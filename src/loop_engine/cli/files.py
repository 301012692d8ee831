"""Commands that read or commit the control files."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Annotated

import typer

from loop_engine.cli.options import Json, globals_for_writing, globals_of, time_option
from loop_engine.cli.output import say, say_json, warn
from loop_engine.errors import CannotStartError, LoopError
from loop_engine.model.times import iso


def validate(context: typer.Context, as_json: Json = False) -> None:
    """Check the control files and the records."""
    from loop_engine.run import validate as validation

    chosen = globals_of(context)
    problems = validation.validate(chosen.folder, chosen.clock.now())
    errors, warnings = ([each for each in problems if each.level == level] for level in ("error", "warning"))
    if as_json:
        say_json({"ok": not errors, "errors": errors, "warnings": warnings})
    else:
        for problem in (*warnings, *errors):
            say(f"{problem.level}: {problem}")
        say(f"{'INVALID' if errors else 'VALID'} (errors: {len(errors)}, warnings: {len(warnings)})")
    raise typer.Exit(1 if errors else 0)


def generate(
    context: typer.Context,
    check: Annotated[bool, typer.Option("--check", help="Show what is stale; write nothing.")] = False,
) -> None:
    """Write the workflows, their actions and the calendar."""
    from loop_engine.generate import outputs
    from loop_engine.store.files import DiskFiles
    from loop_engine.store.loading import load

    folder = globals_of(context).folder
    files = DiskFiles(folder)
    control = load(files)
    changes = outputs.pending(files, control)
    if control.settings.engine is None and files.read("scripts/loops") is None:
        warn('This is no fork, so workflows need "engine" in loop-settings.json. `loops init` adds it.')
    if not changes:
        return say("The generated files are up to date.")
    if check:
        say("\n".join(outputs.differences(files, changes)))
        raise LoopError(f"{len(changes)} generated files are stale. Run `loops generate`.")
    outputs.apply(folder, changes)
    return say("\n".join(f"{'removed' if content is None else 'wrote'} {path}" for path, content in changes.items()))


def slots(
    context: typer.Context,
    start: Annotated[
        datetime | None, typer.Option("--from", parser=time_option, metavar="TIME", help="Default: a week ago.")
    ] = None,
    end: Annotated[
        datetime | None,
        typer.Option("--until", parser=time_option, metavar="TIME", help="Not included. Default: a week from now."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List each scheduled moment as ran, missed, due or upcoming."""
    from loop_engine.store.files import DiskFiles
    from loop_engine.store.loading import load
    from loop_engine.views.slots import slot_table

    chosen, week = globals_of(context), timedelta(days=7)
    now, files = chosen.clock.now(), DiskFiles(chosen.folder)
    start = start or min(now, end or now) - week
    end = end or max(now, start) + week
    if end < start:
        raise CannotStartError("--until is before --from. Swap them.")
    table = slot_table(load(files), files, start, end, now)
    if as_json:
        return say_json(table)
    for slot in table:
        say(f"{iso(slot.at)}  {slot.state:<8}  {slot.job}")
    counts = "".join(f", {count} {state}" for state, count in Counter(slot.state for slot in table).items())
    return say(f"From {iso(start)} until {iso(end)}: {len(table)} slots{counts}")


def commit_state(
    context: typer.Context, message: Annotated[str, typer.Option("-m", "--message", help="The commit message.")]
) -> None:
    """Merge your edits with what runs have written meanwhile, commit and push."""
    from loop_engine.run import validate as validation
    from loop_engine.run.control_repo import open_store
    from loop_engine.store.files import SCHEDULE, STATE
    from loop_engine.store.handedits import commit_hand_edits

    chosen = globals_for_writing(context)
    store = open_store(chosen.folder)
    committed = commit_hand_edits(store, message, chosen.clock.now())
    for problem in validation.validate(chosen.folder, chosen.clock.now()):
        # A job that is renamed in the schedule leaves its pause behind in the state.
        if problem.file in committed.paths or (problem.file == STATE and SCHEDULE in committed.paths):
            warn(str(problem))
    if committed.left_out:
        say(f"Left out until you `git add` them: {', '.join(committed.left_out[:10])}")
    done = f"Pushed to {store.remote}" if store.remote else "Committed (there is no remote)"
    say(f"{done}: {', '.join(committed.paths)}" if committed.paths else "Nothing to commit: all is up to date.")
