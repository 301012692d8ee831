"""`loops skills`: the pack in a person's own coding agent. It needs no control folder."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from loop_engine.cli.options import Json, globals_of
from loop_engine.cli.output import complain, say, say_json
from loop_engine.errors import CannotStartError
from loop_engine.setup.skills.harnesses import HARNESSES

if TYPE_CHECKING:
    from loop_engine.setup.skills.plan import Plan

skills = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Put the skills into your own coding agent.")

Project = Annotated[Path | None, typer.Option("--target", metavar="DIR", help="The project. Default: this folder.")]
User = Annotated[bool, typer.Option("--user", help="Your home, and so every project.")]


def _folder(context: typer.Context, project: Path | None, user: bool) -> Path:
    if user and project:
        raise CannotStartError("--user and --target name two places. Give one of them.")
    return Path.home() if user else globals_of(context).folder / (project or Path()).expanduser()


@skills.command()
def install(
    context: typer.Context,
    harness: Annotated[str, typer.Option(metavar="NAME", help=f"One of {', '.join(HARNESSES)}.")],
    project: Project = None,
    user: User = False,
    writes: Annotated[bool, typer.Option("--apply", help="Carry out the plan.")] = False,
    approve: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Replace this file. Repeatable.")] = None,
    as_json: Json = False,
) -> None:
    """Show a plan, and with --apply carry it out."""
    from loop_engine.setup.skills.install import apply
    from loop_engine.setup.skills.pack import read_pack
    from loop_engine.setup.skills.plan import plan_install
    from loop_engine.setup.skills.receipt import RECEIPT, skill_of
    from loop_engine.setup.skills.target import Target

    if harness not in HARNESSES:
        raise CannotStartError(f'"{harness}" is not a harness. Give --harness one of {", ".join(HARNESSES)}.')
    target = Target.at(_folder(context, project, user))
    with target.locked():
        plan = plan_install(target, harness, read_pack(), approve or ())
        if not as_json:
            say(f"Skills for {HARNESSES[harness].title} in {target.root}:")
            for step in plan.steps:
                say(f"  {step.action:<8} {step.path}{f' ({step.note})' if step.note else ''}")
        if applied := writes and plan.can_apply:
            apply(target, plan)
    names = sorted(set(map(skill_of, plan.files)))
    usage, receipt = HARNESSES[harness].usage(names), str(target.root / RECEIPT) if applied else None
    backups = {change.path: change.backup for change in plan.changes if applied and change.backup}
    if as_json:
        outcome = {"ok": plan.can_apply, "applied": applied, "harness": harness, "target": str(target.root)}
        say_json(
            outcome | {"skills": names, "plan": plan.steps, "backups": backups, "receipt": receipt, "usage": usage}
        )
    elif applied:
        for path, backup in backups.items():
            say(f"The earlier {path} is saved as {backup}")
        say(f"{'Installed' if plan.changes else 'Already installed'}. The receipt is {receipt}")
        say(f"To undo it: loops skills rollback --target {shlex.quote(str(target.root))}\n\n{usage}")
    elif plan.can_apply:
        say("Nothing was written. Add --apply to carry out this plan.")
    if not plan.can_apply:
        complain(_refusal(plan))
        raise typer.Exit(1)


def _refusal(plan: "Plan") -> str:
    lines = ["Nothing was written."]
    if obstacles := dict.fromkeys(step.note for step in plan.steps if step.action == "blocked"):
        lines.append(f"Move these out of the way, or choose another --target: {'; '.join(obstacles)}.")
    if flags := [shlex.join(["--approve", step.path]) for step in plan.steps if step.action == "differs"]:
        lines.append(f"To replace the files that differ, with a backup of each, add:\n  {' '.join(flags)}")
    return "\n".join(lines)


@skills.command()
def rollback(context: typer.Context, project: Project = None, user: User = False, as_json: Json = False) -> None:
    """Undo every install there. Files that you have edited stay."""
    from loop_engine.setup.skills.rollback import EDITED, roll_back
    from loop_engine.setup.skills.target import STORE, Target

    target = Target.at(_folder(context, project, user))
    with target.locked():
        undone = roll_back(target)
    ok = all(each.reason == EDITED for each in undone.kept)
    if as_json:
        say_json({"ok": ok, "target": str(target.root), **vars(undone)})
    elif not undone.installs:
        say(f"Nothing to undo: {target.root} has no receipt.")
    else:
        lines = [f"removed  {path}" for path in undone.removed] + [f"restored {path}" for path in undone.restored]
        for each in undone.kept:
            lines.append(f"kept     {each.path} ({each.reason}{f'; backup: {each.backup}' if each.backup else ''})")
        lines += [f"kept     {folder}/ (it holds other files)" for folder in undone.kept_folders]
        say("\n  ".join([f"Installs undone in {target.root}: {undone.installs}", *lines]))
        if undone.kept:
            say(f"To finish, move the kept files away and run this again. To keep them for good, delete {STORE}.")
    raise typer.Exit(0 if ok else 1)
