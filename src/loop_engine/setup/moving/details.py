"""The owner's details that a job needs. They are taken from its old prompt and the notes only where those are clear."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from loop_engine.model.config import Repo
from loop_engine.setup.moving.notes import split
from loop_engine.setup.moving.old import Json, Old

T = TypeVar("T")

_REPO = 'its one repo, as `"repos": ["OWNER/NAME"]`'
_LOGIN = r"([A-Za-z0-9][\w-]*(?:\[bot\])?)"
_NAMES_THE_ACCOUNT = (
    rf"`@?{_LOGIN}` (?:already )?has (?:a |any |no )?commit",
    rf"\b(?:commits?|authored|committed) by `@?{_LOGIN}`",
    rf"\b(?:account|login) (?:is )?`@?{_LOGIN}`",
    rf"\bauthor[=:]{_LOGIN}",
)


@dataclass(frozen=True)
class Details:
    keys: Json = field(default_factory=dict)
    missing: tuple[str, ...] = ()  # it cannot run without these
    advice: str | None = None


def _only(found: Iterable[T]) -> T | None:
    distinct = set(found)
    return distinct.pop() if len(distinct) == 1 else None


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text, re.IGNORECASE) is not None


def _repo_of(job: Json, old: Old, *, dedicated: bool) -> Repo | None:
    """The one that its prompt names, or whose note names the job. Where they disagree there is none."""
    prompt = old.text(job.get("prompt"))
    repos = [repo for repo in old.registry.repos if repo.role != "read-only"]
    named = {repo.full_name for repo in repos if _mentions(prompt, repo.full_name) or f"`{repo.name}`" in prompt}
    claimed = {
        repo.full_name
        for repo in repos
        if dedicated and repo.role == "cloud-owned"
        if any(
            _mentions(rule, name)
            for rule in split(repo.notes).rules
            for name in (job["name"], job.get("prompt"))
            if name
        )
    }
    return old.registry.find(_only(named & claimed if named and claimed else named or claimed) or "")


def _vault(job: Json, old: Old) -> Details:
    repo = _repo_of(job, old, dedicated=True)
    return Details({"repos": [repo.full_name]}) if repo else Details(missing=(_REPO,))


def _ledger(job: Json, old: Old) -> Details:
    found = _vault(job, old)
    advice = (
        "Set `with.figures` to a command that prints the reported figures, and `allow_paths` to what its old prompt let "
        'it edit. Until then `"hold_paths": ["**"]` holds each of its PRs; narrow that afterwards.'
    )
    return Details(found.keys | {"hold_paths": ["**"]}, found.missing, advice)


def _market_watch(job: Json, old: Old) -> Details:
    return Details(missing=(_REPO,))


def _genesis(job: Json, old: Old) -> Details:
    return Details(missing=(_REPO,))


def _second_agent(job: Json, old: Old) -> Details:
    return Details({"worked_by": "zai"}, advice='Set `agent` to the provider that should work the lane "zai".')


_FINDERS: dict[str, Callable[[Json, Old], Details]] = {
    "ledger": _ledger,
    "vault": _vault,
    "market-watch": _market_watch,
    "genesis": _genesis,
    "second-agent": _second_agent,
}


def details_of(kind: str, job: Json, old: Old) -> Details:
    return _FINDERS[kind](job, old) if kind in _FINDERS else Details()


def agents_login(heartbeat_prompts: str) -> str | None:
    """Version 2 names its account nowhere else."""
    return _only(name.lower() for pattern in _NAMES_THE_ACCOUNT for name in re.findall(pattern, heartbeat_prompts))
