"""What the agent is told of the owner's repos."""

from dataclasses import dataclass

from loop_engine.model.markdown import fenced
from loop_engine.model.paths import inside
from loop_engine.model.scope import why_closed_to
from loop_engine.model.text import decoded
from loop_engine.sources.source import Scene, Target

MOST_DESCRIBED = 40
MOST_NAMED = 1000
NOTES_CHARACTERS = 400
README_CHARACTERS = 1200
_READMES = ("README.md", "README.rst", "README.txt", "README", "readme.md", "Readme.md")


@dataclass(frozen=True)
class Described:
    text: str
    none_could_be_read: bool


def describe(scene: Scene) -> Described:
    """A repo that is closed to the job is not read, but the registry's words about it are shown."""
    registry = scene.control.registry
    repos = sorted(registry.repos, key=lambda repo: bool(why_closed_to(scene.job, repo, registry)))
    parts, tried, read = [], 0, 0
    for repo in repos[:MOST_DESCRIBED]:
        told = {"The owner's notes": repo.notes[:NOTES_CHARACTERS]}
        if not why_closed_to(scene.job, repo, registry):
            tried += 1
            with scene.visit(repo) as target:
                told["Its README begins"] = _readme(target) if target else ""
                read += bool(target)
        parts += [f"## {repo.full_name}", *(f"{what}:\n\n{fenced(text)}" for what, text in told.items() if text)]
    if rest := repos[MOST_DESCRIBED:MOST_NAMED]:
        parts.append(f"## The rest\n\n{', '.join(repo.full_name for repo in rest)}")
    return Described("\n\n".join(parts) or "The owner has no repos yet.", bool(tried and not read))


def _readme(target: Target) -> str:
    shown = (path for path in _READMES if not inside([path], target.repo.hide_paths))
    # GitHub answers a read of a link with the file that it leads to, which may be a hidden one.
    read = target.files().get if target.repo.hide_paths else target.read
    return decoded(next(filter(None, map(read, shown)), None))[:README_CHARACTERS].replace("\0", "")
