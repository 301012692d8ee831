"""The files of a new repo that come from our templates."""

from collections.abc import Mapping
from importlib.resources import files as package_files

from loop_engine.checks.recipe import recipe_for
from loop_engine.checks.tools import tools_for
from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff
from loop_engine.model.markdown import fenced
from loop_engine.model.task import Task
from loop_engine.sources import ci_workflow
from loop_engine.sources.source import NEW_REPO_BRANCH

_TEMPLATES = package_files(__package__) / "templates"


def to_start_with(holder: str, year: int) -> dict[str, bytes]:
    licence = (_TEMPLATES / "licence.txt").read_text().format(year=year, holder=holder)
    return {"LICENSE": licence.encode(), ".gitignore": (_TEMPLATES / "ignore.txt").read_bytes()}


def workflow(repo: Repo, files: Mapping[str, bytes]) -> str:
    return ci_workflow.render(recipe_for(repo, files), tools_for(repo, files), NEW_REPO_BRANCH)


def on_top(task: Task, diff: Diff) -> dict[str, bytes]:
    """The agent may have its own ignore file and notes, but not its own licence."""
    recipe = recipe_for(task.repo, diff.after)
    commands = fenced("\n".join((*recipe.setup, *recipe.verify)))
    notes = f"# Notes for agents\n\nCheck every change as CI does:\n\n{commands}\n"
    defaults = {".gitignore": task.writes[".gitignore"], "AGENTS.md": notes.encode(errors="replace")}
    return {
        **{path: content for path, content in defaults.items() if path not in diff.after},
        "LICENSE": task.writes["LICENSE"],
        ci_workflow.USUAL_PATH: workflow(task.repo, diff.after).encode(),
    }
