"""The new repo's name, which the agent gives as its README's title."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from loop_engine.model.config import Job, Repo
from loop_engine.model.diff import Diff
from loop_engine.model.task import Task

UNNAMED = "(new)"  # no real repo can be called so
MOST_SPELLINGS = 20
# These two are for Python and for `sed -E` alike.
NAME = "[a-z][a-z0-9-]{1,48}[a-z0-9]"
NOT_OF_THE_STEM = "s?([^a-z]+|$)"


def unnamed(job: Job) -> Repo:
    folder = job.options.get("folder")
    return Repo(job.options["owner"], UNNAMED, folder and str(PurePosixPath(folder, f"{UNNAMED}.git")))


def rule(repo: Repo) -> str:
    if repo.name != UNNAMED:
        return f"The repo is named already: NAME is `{repo.name}`, so build what that name suggests."
    return "NAME becomes the repo's: 3 to 50 small letters, digits and hyphens, and unlike that of any repo below."


def stem(name: str) -> str:
    """Names are near if they differ only in case, punctuation, digits and plurals."""
    return re.sub(NOT_OF_THE_STEM, "", name.lower())


def name_in(files: Mapping[str, bytes]) -> str | None:
    title = re.match(rf"# ({NAME})[ \t\r]*(\n|\Z)".encode(), files.get("README.md", b""))
    return title[1].decode() if title else None


def homes(task: Task, diff: Diff) -> Iterator[Repo]:
    repo = task.repo
    name = name_in(diff.after) if repo.name == UNNAMED else repo.name
    for spelling in (name, *(f"{name}-{number}" for number in range(2, MOST_SPELLINGS + 1))) if name else ():
        yield replace(
            repo, name=spelling, path=repo.path and str(PurePosixPath(repo.path).with_name(f"{spelling}.git"))
        )
