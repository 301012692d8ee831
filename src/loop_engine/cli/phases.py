"""`loops phase ...`: what generated workflows call. Their options come from the environment."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loop_engine.cli.options import globals_of
from loop_engine.cli.output import say
from loop_engine.cli.running import dry_run_lines

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from loop_engine.model.record import Record
    from loop_engine.run.handoff import Handoff
    from loop_engine.run.session import Session

phase = typer.Typer(help="One step of a generated workflow.", rich_markup_mode=None)

MOST_SUMMARY_BYTES = 2**20  # GitHub drops a step's summary that is larger
MOST_STORY_BYTES = 99_000  # `summarise` cuts what is longer

JobName = Annotated[str, typer.Option(envvar="LOOPS_JOB")]
HandoffFolder = Annotated[Path, typer.Option(envvar="LOOPS_HANDOFF")]


def _show(lines: Iterable[str]) -> None:
    from loop_engine.actions.runner import summarise

    say(text := "\n".join(lines))
    summarise(text=text)


def _tell(record: "Record") -> None:
    from loop_engine.actions.runner import summarise
    from loop_engine.views.account import account, text_within
    from loop_engine.views.story import closing_line, story

    say("\n".join(story(record)))
    # One step can also finish runs that died. Each story takes a part of the room that is left.
    summary = Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))
    room = MOST_SUMMARY_BYTES - (summary.stat().st_size if summary.is_file() else 0)
    summarise(text=f"{text_within(account(record), min(room // 4, MOST_STORY_BYTES))}\n{closing_line(record)}")
    summarise("\n".join(f"- {url}" for url in record.pr_urls))


def _session(context: typer.Context, dry: bool = False) -> "AbstractContextManager[Session]":
    from loop_engine.actions.runner import ActionsRun
    from loop_engine.run.session import open_session

    chosen, this = globals_of(context), ActionsRun.this()
    return open_session(chosen.folder, chosen.clock, dry=dry, report=_tell, holder=this.holder, run_url=this.url)


def _handoff(folder: Path) -> "Handoff":
    from loop_engine.model.secrets import HANDOFF_KEY
    from loop_engine.run.handoff import Handoff

    return Handoff(folder, os.environ.get(HANDOFF_KEY, "").strip() or None)


@phase.command()
def plan(
    context: typer.Context,
    job: JobName,
    handoff: HandoffFolder,
    repo: Annotated[str | None, typer.Option(envvar="LOOPS_REPO")] = None,
    dry_run: Annotated[bool, typer.Option(envvar="LOOPS_DRY_RUN")] = False,
    goal: Annotated[str, typer.Option(envvar="LOOPS_GOAL")] = "",
    way: Annotated[str, typer.Option(envvar="LOOPS_WAY")] = "",
) -> None:
    from loop_engine.actions.phases import plan_phase
    from loop_engine.model.wishes import Wishes
    from loop_engine.run.handoff import Plan
    from loop_engine.run.jobs import DryRun

    with _session(context, dry_run) as session:
        wishes = Wishes(goal.strip(), prose=way == "prose", plan_only=way == "plan-only", close=way == "close")
        outcome = plan_phase(session, job, repo, _handoff(handoff), wishes)
    if isinstance(outcome, DryRun):
        _show(dry_run_lines(outcome))
    elif isinstance(outcome, Plan):
        tasks = (f"task {number}: {each.task.repo.full_name}" for number, each in enumerate(outcome.assignments, 1))
        _show([*tasks, *outcome.remarks, *(f"error: {error}" for error in outcome.errors)])
        if outcome.errors and not outcome.assignments:
            raise typer.Exit(1)
    elif outcome.status == "failed":
        raise typer.Exit(1)


@phase.command()
def work(
    context: typer.Context,
    handoff: HandoffFolder,
    task: Annotated[int, typer.Option(envvar="LOOPS_TASK", min=1)],
) -> None:
    from loop_engine.actions.work import work_phase
    from loop_engine.run.rehearsal import findings

    files = _handoff(handoff)
    result = work_phase(globals_of(context).folder, files, task, globals_of(context).clock)
    assignment = files.read_plan().assignments[task - 1]
    if assignment.agents:
        return _show(
            [f"{assignment.task.repo.full_name}: {result.outcome} {result.reason.code if result.reason else ''}"]
        )
    _show(findings(assignment, result))
    raise typer.Exit(0 if result.outcome == "done" else 1)


@phase.command()
def publish(
    context: typer.Context, job: JobName, handoff: HandoffFolder, run: Annotated[str, typer.Option(envvar="LOOPS_RUN")]
) -> None:
    from loop_engine.actions.phases import publish_phase

    with _session(context) as session:
        record = publish_phase(session, job, run, _handoff(handoff))
    raise typer.Exit(1 if record.status == "failed" else 0)


@phase.command()
def control(context: typer.Context) -> None:
    from loop_engine.actions.control import act_on
    from loop_engine.actions.runner import ActionsRun
    from loop_engine.run.session import open_session

    chosen, this = globals_of(context), ActionsRun.this()
    # A job's plan takes an "actions-" holder for dead, since they share a concurrency group. This run is in none.
    with open_session(chosen.folder, chosen.clock, holder=f"control-{this.holder}", run_url=this.url) as session:
        _show(act_on(session, os.environ))


@phase.command()
def validate(context: typer.Context) -> None:
    from loop_engine.actions.runner import annotate, summarise
    from loop_engine.run import validate as validation
    from loop_engine.store.files import DiskFiles
    from loop_engine.store.loading import load
    from loop_engine.views.forecast import forecast

    chosen = globals_of(context)
    problems = validation.validate(chosen.folder, chosen.clock.now())
    for problem in (problem for problem in problems if not problem.file.startswith("runs/")):
        annotate(problem.level, f"{problem.path}: {problem.message} {problem.fix}", problem.file, problem.line)
    if errors := [str(problem) for problem in problems if problem.level == "error"]:
        summarise("### The control files have errors", text="\n".join(errors))
        raise typer.Exit(1)
    summarise(
        "\n".join(["### The control files are valid\n", *forecast(load(DiskFiles(chosen.folder)), chosen.clock.now())])
    )


@phase.command()
def configure(context: typer.Context) -> None:
    from loop_engine.actions import configure as configuration

    validate(context)
    changed = configuration.configure(globals_of(context).folder)
    _show(["Regenerated and committed:", *changed] if changed else ["The generated files are up to date."])
