"""Commands that run jobs."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loop_engine.cli.options import Job, Json, NoSandbox, globals_for_writing, globals_of
from loop_engine.cli.output import say, say_json

if TYPE_CHECKING:
    from loop_engine.model.record import Record
    from loop_engine.run.jobs import DryRun


def run(
    context: typer.Context,
    job: Job,
    repo: Annotated[str | None, typer.Option(metavar="R", help="Work in this repo only.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print effects and tasks; write nothing.")] = False,
    goal: Annotated[str, typer.Option(metavar="TEXT", help="Start a mission with this goal.")] = "",
    prose: Annotated[bool, typer.Option("--prose", help="The mission writes prose, and claims need sources.")] = False,
    plan_only: Annotated[bool, typer.Option("--plan-only", help="Only plan the mission, into reports/.")] = False,
    close: Annotated[bool, typer.Option("--close", help="End the mission now, with its hand-off.")] = False,
    attended: Annotated[bool, typer.Option("--attended", help="Show each step's result, and ask.")] = False,
    once: Annotated[bool, typer.Option("--once", help="One run, even of a job that continues.")] = False,
    no_sandbox: NoSandbox = False,
    as_json: Json = False,
) -> None:
    """Run a job now. It uses up no slot."""
    from loop_engine.cli.attending import ask_the_owner
    from loop_engine.model.wishes import Wishes
    from loop_engine.run.jobs import DryRun, run_job
    from loop_engine.run.session import open_session
    from loop_engine.store.records import record_json

    chosen, report = globals_of(context), partial(tell, aside=as_json)
    with open_session(chosen.folder, chosen.clock, dry=dry_run, confined=not no_sandbox, report=report) as session:
        wishes = Wishes(goal.strip(), prose, plan_only, close, once, attended)
        outcome = run_job(replace(session, attendant=ask_the_owner) if attended else session, job, repo, wishes)
    if isinstance(outcome, DryRun):
        return show_dry_run(outcome, as_json)
    if as_json:
        say_json(record_json(outcome))
    raise typer.Exit(1 if outcome.status == "failed" else 0)


def approve(
    context: typer.Context,
    patch: Annotated[str, typer.Argument(metavar="HASH", help="The patch's SHA-256, or its first 12 characters.")],
    repo: Annotated[str | None, typer.Option(metavar="R", help="Where the same patch waits in several repos.")] = None,
) -> None:
    """Push a patch that edits .github/, exactly as it was shown."""
    from loop_engine.run.controls import approve as approval
    from loop_engine.run.session import open_session

    chosen = globals_of(context)
    with open_session(chosen.folder, chosen.clock, report=tell) as session:
        record = approval.approve(session, patch, repo)
    raise typer.Exit(1 if record.status == "failed" else 0)


def demo(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: a new temporary folder.")] = None,
    agent: Annotated[str | None, typer.Option(help="Such as claude. Default: ruff, which needs no key.")] = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Build three small projects and run a night of real jobs on them."""
    from loop_engine.demo import night

    clock = globals_for_writing(context).clock
    night.run_demo(folder, agent, clock, confined=not no_sandbox, say=say, report=tell)


def tell(record: "Record", aside: bool = False) -> None:
    from loop_engine.views.story import story

    for line in story(record):
        say(line, sys.stderr if aside else sys.stdout)


def show_dry_run(dry: "DryRun", as_json: bool) -> None:
    from loop_engine.model.effects import outline

    if not as_json:
        return say("\n".join(dry_run_lines(dry)))
    tasks = [{"id": t.id, "repo": t.repo.key, "title": t.title, "goal": t.goal, "base": t.base} for t in dry.tasks]
    found = {"effects": list(map(outline, dry.effects)), "tasks": tasks}
    return say_json(
        {"loop": dry.plan.job, "dry_run": True, **found, "remarks": dry.plan.remarks, "errors": dry.plan.errors}
    )


def dry_run_lines(dry: "DryRun") -> Iterator[str]:
    from loop_engine.model.effects import outline

    yield from (f"effect: {' '.join(outline(effect).values())}" for effect in dry.effects)
    yield from (f"task: {task.repo.key}: {task.title} (id {task.id})" for task in dry.tasks)
    yield from dry.plan.remarks
    yield f"{dry.plan.job}: dry run with {len(dry.tasks)} tasks and {len(dry.effects)} effects; nothing was written"
