"""Commands that make, check and upgrade a control repo."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TextIO

import typer

from loop_engine.cli.options import Globals, Json, globals_for_writing, globals_of
from loop_engine.cli.output import say, say_json


@dataclass(frozen=True)
class _Terminal:
    interactive: bool

    def say(self, text: str) -> None:
        say(text)

    def ask(self, question: str, default: str = "") -> str:
        return str(typer.prompt(question, default, show_default=bool(default))).strip() if self.interactive else default

    def confirm(self, question: str) -> bool:
        return not self.interactive or typer.confirm(question, default=True)

    def secret(self, question: str) -> str:
        return str(typer.prompt(question, "", hide_input=True, show_default=False)).strip() if self.interactive else ""

    def visit(self, purpose: str, url: str) -> None:
        import webbrowser

        say(f"{purpose}: {url}")
        if self.interactive:
            webbrowser.open(url)


def init(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A fork's clone, or a new folder.")] = Path(),
    old: Annotated[Path | None, typer.Option("--from", metavar="OLD", help="A version-2 repo to convert.")] = None,
    control_repo: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="Created if need be.")] = None,
    private: Annotated[bool | None, typer.Option("--private/--public", help="Default: private.")] = None,
    repo: Annotated[
        list[str] | None,
        typer.Option(metavar="R", help="A target: owner/name, or a git repo's folder. Repeat it for more."),
    ] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="The schedule's time zone.")] = None,
    auth: Annotated[Literal["app", "token"] | None, typer.Option(help="How the engine signs in to GitHub.")] = None,
    engine_url: Annotated[str | None, typer.Option(metavar="URL", help="Default: this engine's origin.")] = None,
    engine_commit: Annotated[str | None, typer.Option(metavar="SHA", help="Default: this engine's.")] = None,
    replace_secrets: Annotated[bool, typer.Option("--replace-secrets", help="Set those that exist anew.")] = False,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for the browser.")] = 600,
    no_input: Annotated[bool, typer.Option("--no-input", help="Ask nothing, even in a terminal.")] = False,
) -> None:
    """Make a control repo, or finish setting one up. Secrets come from the environment or a prompt."""
    from loop_engine.setup import init as setup
    from loop_engine.setup.moving.convert import CHECKLIST
    from loop_engine.setup.moving.move import move_in

    here, checklist = globals_for_writing(context).folder, None
    if old:
        private = private is not False  # its records quote the targets, so it is public only on request
        checklist = move_in(here / folder, here / old, globals_of(context).clock.now(), public=not private)
    flags = setup.Flags(
        control_repo, private, tuple(repo or ()), timezone, auth, engine_url, engine_commit, replace_secrets, wait
    )
    terminal = _Terminal(sys.stdin.isatty() and sys.stdout.isatty() and not no_input)
    left = setup.init(here / folder, flags, terminal, os.environ)
    say("\n  - ".join(["Left to do:", *left]) if left else "All is set. `loops doctor` checks it.")
    if checklist:
        say(f"\n{checklist}\nThis list is saved as {here / folder / CHECKLIST}.")


def doctor(
    context: typer.Context,
    repos: Annotated[bool, typer.Option("--repos", help="Also run each repo's set-up and verify.")] = False,
    as_json: Json = False,
) -> None:
    """Check the set-up, and give the fix for whatever is wrong."""
    from loop_engine.actions.runner import summarise
    from loop_engine.setup.doctor import examine
    from loop_engine.setup.finding import Finding, as_markdown

    chosen = globals_of(context)
    findings = examine(chosen.folder, chosen.clock.now(), os.environ)
    for each in () if as_json else findings:
        say(f"{each.level:<8} {each.check:<12} {f'{each.repo}: ' if each.repo else ''}{each.text}")
        if each.fix:
            say(f"{'':<22}Fix: {each.fix}")
    valid = not any(each.check == "files" and each.level == "problem" for each in findings)
    if repos and valid and not _rehearse(chosen, sys.stderr if as_json else sys.stdout):
        findings.append(Finding("rehearsal", "problem", "A repo is not ready.", "See the rehearsal's output."))
    summarise(as_markdown(findings))
    problems, warnings = (sum(each.level == level for each in findings) for level in ("problem", "warning"))
    if as_json:
        say_json({"ok": not problems, "findings": findings})
    else:
        say(f"{'NOT READY' if problems else 'READY'} (problems: {problems}, warnings: {warnings})")
    raise typer.Exit(1 if problems else 0)


def _rehearse(chosen: Globals, stream: TextIO) -> bool:
    """True if every repo is ready."""
    from loop_engine.run.handoff import Handoff
    from loop_engine.run.jobs import read_control
    from loop_engine.run.rehearsal import findings, plan_rehearsal
    from loop_engine.run.session import open_session
    from loop_engine.run.work import work

    with open_session(chosen.folder, chosen.clock, dry=True) as session:
        handoff = Handoff(session.scratch / "handoff")
        planned = plan_rehearsal(session, read_control(session), handoff)
        ready = not planned.errors
        for index, assignment in enumerate(planned.assignments):
            result = work(handoff, index, session.sandbox, session.scratch)
            say("\n".join(findings(assignment, result)), stream)
            ready &= result.outcome == "done"
    for line in (*planned.errors, *planned.remarks):
        say(line, stream)
    return ready


def upgrade(
    context: typer.Context,
    to: Annotated[str | None, typer.Option(metavar="REF", help="Default: the engine's default branch.")] = None,
    url: Annotated[str | None, typer.Option("--url", metavar="URL", help="Default: where it came from.")] = None,
    as_json: Json = False,
) -> None:
    """Open one PR that brings in a newer engine and keeps your files."""
    from loop_engine.setup import upgrade as setup

    done = setup.upgrade(globals_for_writing(context).folder, to, url, os.environ)
    if as_json:
        return say_json(done)
    for path in done.kept:
        say(f"Both you and the engine changed {path}. Your version stays.")
    sentences = {
        "current": "The engine is up to date.",
        "waiting": f"An upgrade is already open. Merge or close it first: {done.url}",
        "opened": f"Opened {done.url}",
        "branch": f"The upgrade is on the branch {done.branch}. Merge it when you are ready.",
    }
    return say(sentences[done.status])
