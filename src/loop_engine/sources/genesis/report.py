"""The report on a new repo."""

from collections.abc import Iterator
from datetime import datetime

from loop_engine.checks.recipe import recipe_for
from loop_engine.model import checklist, effects
from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff
from loop_engine.model.markdown import fenced, inert
from loop_engine.model.result import Result
from loop_engine.sources.genesis import naming
from loop_engine.sources.proposals import BACKLOG

MOST_FILES_LISTED = 40
_ON_GITHUB = """If the engine's token or App is limited to chosen repos, add {name} to them,
or no job can work there. Give access to anyone else who should see it."""
_OPENING = """# Genesis: {name}

## Access that you must give

{access}

## What was created

{name} is private, and is in registry.json and the rotation. Keep it private until you have read it: it was written
from descriptions of your other repos. To keep jobs out of it, set its "role" to "read-only".

"""


def written(repo: Repo, now: datetime, result: Result | None, diff: Diff | None) -> effects.WriteReport:
    access = f"None: it is on disk, at {inert(repo.path)}." if repo.path else _ON_GITHUB.format(name=repo.full_name)
    bare, path = _OPENING.format(name=repo.full_name, access=access), f"reports/genesis-{now:%Y-%m-%d}.md"
    if result is None or diff is None:
        lost = "The run that built and checked it ended before it could report. Its README says what it is.\n"
        return effects.WriteReport(path, bare + lost)
    sections = "\n".join(f"## {heading}\n\n{text}\n" for heading, text in _sections(repo, result, diff))
    return effects.WriteReport(path, (bare + sections).encode(errors="replace").decode(), repo.key, bare)


def _sections(repo: Repo, result: Result, diff: Diff) -> Iterator[tuple[str, str]]:
    yield "Why it fits, in the agent's words", fenced(result.text[-4000:])
    more = len(diff.paths) - MOST_FILES_LISTED
    yield "What was built", fenced("\n".join(diff.paths[:MOST_FILES_LISTED]) + f"\nand {more} more" * (more > 0))
    recipe = recipe_for(repo, diff.after)
    agents = ", ".join(dict.fromkeys(inert(attempt.agent) for attempt in result.attempts))
    passed = ", ".join(map(inert, recipe.verify))
    yield "How it was checked", f"{passed} passed in a fresh copy, and CI runs the same. The agents were {agents}."
    items = checklist.parse(diff.after[BACKLOG])
    yield "What comes next", "\n".join(f"- {inert(item.title[:200])}" for item in items if not item.done)
    if (wanted := naming.name_in(diff.after)) not in (None, repo.name):
        yield "Its name", f"Its README calls it `{wanted}`, which is not the repo's name. You may want to change one."
