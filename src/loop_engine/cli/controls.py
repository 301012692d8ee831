"""The owner's controls. Each is one commit in the control repo."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from loop_engine.cli.options import Job, globals_for_writing
from loop_engine.cli.output import say
from loop_engine.errors import CannotStartError

if TYPE_CHECKING:
    from loop_engine.run.session import Session

AnyJob = Annotated[str | None, typer.Argument(metavar="[JOB]", help="Default: the whole fleet.")]
Task = Annotated[
    str | None, typer.Argument(metavar="TASK", help="Its id, the start of that, or a backlog label such as A2.")
]
OneRepo = Annotated[str | None, typer.Option("--repo", metavar="R", help="In this repo only.")]
Repos = Annotated[list[str] | None, typer.Option("--repo", metavar="R", help="Give it once for each repo.")]


def _control(context: typer.Context, act: "Callable[[Session], Iterable[str]]") -> None:
    from loop_engine.run.session import open_session

    chosen = globals_for_writing(context)
    # Dry, so that looking for a task runs no repo's checks.
    with open_session(chosen.folder, chosen.clock, dry=True) as session:
        for line in act(session):
            say(line)


def stop(
    context: typer.Context,
    job: AnyJob = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="It is kept in the control repo.")] = "",
) -> None:
    """Stop everything, or pause one job, and cancel running work."""
    from loop_engine.run.controls import stopping

    _control(context, lambda session: stopping.stop(session, job, reason))


def resume(context: typer.Context, job: AnyJob = None) -> None:
    """Lift a stop, or a job's pause. A run that was halted stays so."""
    from loop_engine.run.controls import stopping

    _control(context, lambda session: stopping.resume(session, job))


def skip(context: typer.Context, task: Task = None, repo: OneRepo = None) -> None:
    """Put a task on the skip list, until it is edited."""
    from loop_engine.run.controls import skipping

    _control(context, lambda session: skipping.skip(session, task, repo))


def unskip(
    context: typer.Context,
    task: Task = None,
    repo: OneRepo = None,
    everything: Annotated[bool, typer.Option("--all", help="Every skipped task.")] = False,
) -> None:
    """Offer a skipped task again, or all of a repo's."""
    from loop_engine.run.controls import skipping

    _control(context, lambda session: skipping.unskip(session, task, repo, everything))


def grant(
    context: typer.Context,
    job: Job,
    right: Annotated[str, typer.Argument(metavar="RIGHT", help="write, or merge, which includes it.")],
    repos: Repos = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="When it lapses.")] = None,
    span: Annotated[str | None, typer.Option("--for", metavar="SPAN", help="Such as 8h or 3d.")] = None,
) -> None:
    """Give a job a right in named repos, for a while."""
    from loop_engine.run.controls import grants

    if bool(until) == bool(span):
        raise CannotStartError("A grant lapses. Say when with one of --until TIME and --for SPAN, such as --for 8h.")
    _control(context, lambda session: grants.grant(session, job, right, repos or [], until or span or ""))


def revoke(
    context: typer.Context,
    job: Job,
    right: Annotated[str | None, typer.Argument(metavar="[RIGHT]", help="merge or write. Default: both.")] = None,
    repos: Repos = None,
) -> None:
    """Take a job's grants back, in every repo or in those named."""
    from loop_engine.run.controls import grants

    _control(context, lambda session: grants.revoke(session, job, right, repos or []))
