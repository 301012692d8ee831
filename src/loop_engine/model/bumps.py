"""Dependency PRs: whose they really are, and how big a step they take."""

import re
from collections.abc import Sequence

from loop_engine.model.hosting import Pull, PullCommit
from loop_engine.model.task import fingerprint

DEPENDABOT, RENOVATE = "dependabot[bot]", "renovate[bot]"

_VERSION = r"`?[\^~>=< ]*v?(\d[\w.+-]*?)"
_FROM_TO = re.compile(rf"\bfrom {_VERSION}`? to {_VERSION}[`.]?(?:\s|$)", re.IGNORECASE)
_ARROW = re.compile(rf"{_VERSION}` (?:->|\u2192) {_VERSION}`")
_DECLARED = re.compile(r"update-type: version-update:semver-(\w+)")


def is_by_a_bot(pull: Pull) -> bool:
    return pull.author in (DEPENDABOT, RENOVATE) and not pull.from_fork


def is_all_the_bots(pull: Pull, commits: Sequence[PullCommit]) -> bool:
    """Anyone can write a bot's name in a commit. Only GitHub's signature shows who made it."""
    whole = bool(commits) and commits[-1].sha == pull.head
    return whole and all(commit.author == pull.author and commit.verified for commit in commits)


def is_major(pull: Pull, commits: Sequence[PullCommit]) -> bool:
    """A group is as big as its biggest step, and a step that cannot be read is a major one."""
    messages = "\n".join(commit.message for commit in commits)
    declared, named = _DECLARED.findall(messages), messages.count("dependency-name:")
    if "major" in declared or re.search(r"\(major\)", pull.title):
        return True
    if declared and len(declared) >= named:
        return False
    # Renovate gives the old version only in its table, before the release notes.
    steps = (
        _FROM_TO.findall(messages) or _FROM_TO.findall(pull.title) or _ARROW.findall(pull.body.partition("\n---")[0])
    )
    listed = max(named, len(re.findall(r"(?m)^Updates `", messages)), 1)
    return len(steps) < listed or any(old.split(".")[0] != new.split(".")[0] for old, new in steps)


def release_of(pull: Pull, commits: Sequence[PullCommit]) -> str:
    """The same after a rebase, and another for other versions. A group's title names none."""
    table = _ARROW.findall(pull.body.partition("\n---")[0])
    return fingerprint(pull.title, *(commit.message for commit in commits), repr(table))
