"""The build step's prompt."""

from collections.abc import Iterator, Mapping

from loop_engine.checks.recipe import Recipe
from loop_engine.model.markdown import fenced
from loop_engine.model.paths import inside
from loop_engine.model.task import Assignment

MAX_NOTES_CHARACTERS = 12_000
_GUIDES = ("AGENTS.md", "CLAUDE.md")


def build_prompt(assignment: Assignment, recipe: Recipe, base: Mapping[str, bytes], feedback: str) -> str:
    task = assignment.task
    # A guide that is a link reads as its target's name, so nothing outside the commit is reached.
    guides = {name: base[name] for name in _GUIDES if name in base and not inside([name], task.repo.hide_paths)}
    sections = {
        f"Your task in {task.repo.full_name}": task.goal,
        "Context": task.context,
        "How your change is checked": "\n".join(_rules(assignment, recipe)),
        "The owner's notes on this repo": task.repo.notes[:MAX_NOTES_CHARACTERS],
        **{name: fenced(text.decode(errors="replace")[:MAX_NOTES_CHARACTERS]) for name, text in guides.items()},
        "Your last attempt failed": feedback,
    }
    parts = [assignment.instructions, *(f"# {title}\n\n{text}" for title, text in sections.items() if text)]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def _rules(assignment: Assignment, recipe: Recipe) -> Iterator[str]:
    for command in recipe.verify:
        yield f"- `{command}` must pass in a fresh copy" + ("." if recipe.folder == "." else f", in {recipe.folder}.")
    if "new-tests-fail" in assignment.proofs:
        yield "- Add a test, in a test file, that fails without the rest of your change."
    if "old-tests-pass" in assignment.proofs:
        yield "- The tests as they are now must still pass."
    for globs in assignment.allow_paths:
        yield f"- Every file that you change must match one of: {', '.join(globs) or '(nothing)'}"
    for path in dict.fromkeys(edit.path for edit in assignment.task.edits):
        yield f"- Leave {path} alone. The engine updates it, and discards your edits to it."
