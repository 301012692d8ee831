"""What an agent is told, for any step."""

from collections.abc import Mapping

from loop_engine.attempt.site import Site
from loop_engine.model.markdown import fenced
from loop_engine.model.paths import inside
from loop_engine.model.result import Frame, Step
from loop_engine.model.task import text_lines

MAX_NOTES_CHARACTERS = 12_000
REVISION = "The owner has read your last result, and asks for this"
_GUIDES = ("AGENTS.md", "CLAUDE.md")


def prompt_for(site: Site, step: Step, frame: Frame | None, sections: Mapping[str, str]) -> str:
    task, base = site.task, site.base_files
    # A guide that is a link reads as its target's name, so nothing outside the commit is reached.
    guides = {name: base[name] for name in _GUIDES if name in base and not inside([name], task.repo.hide_paths)}
    everything = {
        f"The task, in {task.repo.full_name}": task.goal,
        "Context": "" if step == "handoff" else task.context,
        "The frozen goal": f"{frame.text}\n\n{numbered(frame)}" if frame else "",
        "The owner's notes on this repo": task.repo.notes[:MAX_NOTES_CHARACTERS],
        **{name: fenced(_start_of(content)) for name, content in guides.items()},
        **sections,
    }
    parts = [
        site.assignment.instructions[step],
        *(f"# {title}\n\n{text}" for title, text in everything.items() if text),
    ]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def numbered(frame: Frame) -> str:
    return "\n".join(
        f"{number}. {check.text}" + (f" Command: `{check.command}`" if check.command else "")
        for number, check in enumerate(frame.checks, 1)
    )


def _start_of(content: bytes) -> str:
    return "".join(text_lines(content[: 4 * MAX_NOTES_CHARACTERS])[0])[:MAX_NOTES_CHARACTERS]
