"""The owner's details that a job needs. They are taken from its old prompt and the notes only where those are clear."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from loop_engine.model.config import Repo
from loop_engine.setup.moving.notes import split
from loop_engine.setup.moving.old import Json, Old
from loop_engine.store.files import SETTINGS

T = TypeVar("T")

_REPO = 'its one repo, as `"repos": ["OWNER/NAME"]`'
_LOGIN = r"([A-Za-z0-9][\w-]*(?:\[bot\])?)"
_NAMES_THE_ACCOUNT = (
    rf"`@?{_LOGIN}` (?:already )?has (?:a |any |no )?commit",
    rf"\b(?:commits?|authored|committed) by `@?{_LOGIN}`",
    rf"\b(?:account|login) (?:is )?`@?{_LOGIN}`",
    rf"\bauthor[=:]{_LOGIN}",
)
_NOT_THE_AGENT = ("dependabot", "renovate", "github-actions")  # named as those whose commits do not count
_NAMES_THE_DATA = {
    "release": (r"`([\w.-]+)` release\b", r"\b(?:release|tag|tagged) `([\w.-]+)`", r"releases/tags/([\w.-]*\w)"),
    "asset": (r"([\w.-]+\.(?:db|sqlite3?))\b",),
    "findings": (r"\b(findings/[\w.-]+\.md)\b",),
}


@dataclass(frozen=True)
class Details:
    keys: Json = field(default_factory=dict)
    missing: tuple[str, ...] = ()  # it cannot run without these
    advice: str | None = None


def _only(found: Iterable[T]) -> T | None:
    distinct = set(found)
    return distinct.pop() if len(distinct) == 1 else None


def _all(patterns: Iterable[str], text: str) -> list[str]:
    return [found for pattern in patterns for found in re.findall(pattern, text)]


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text, re.IGNORECASE) is not None


def _repo_of(job: Json, old: Old, dedicated: bool) -> Repo | None:
    """The one that its prompt names, or whose note names the job. Where they disagree there is none."""
    prompt, labels = old.prompt_of(job), list(filter(None, (job["name"], job.get("prompt"))))
    repos = [repo for repo in old.registry.repos if repo.role != "read-only"]
    named = {repo.full_name for repo in repos if _mentions(prompt, repo.full_name) or f"`{repo.name}`" in prompt}
    rules = {repo.full_name: " ".join(split(repo.notes).rules) for repo in repos if repo.role == "cloud-owned"}
    claimed = {name for name, text in rules.items() if any(_mentions(text, label) for label in labels)}
    found = named & claimed if named and claimed else named or claimed
    # A prompt also names repos to keep out of. One that a job is to write in must be set apart for such a job.
    return old.registry.find(_only(found & rules.keys() if dedicated else found) or "")


def _in_one_repo(job: Json, old: Old, *, dedicated: bool = True) -> Details:
    repo = _repo_of(job, old, dedicated)
    return Details({"repos": [repo.full_name]}) if repo else Details(missing=(_REPO,))


def _vault(job: Json, old: Old) -> Details:
    advice = "If the vault has an index of another name, another language or a map script, say so in `with`."
    return replace(_in_one_repo(job, old), advice=advice)


def _ledger(job: Json, old: Old) -> Details:
    found = _in_one_repo(job, old)
    advice = (
        "Set `with.figures` to a command that prints the reported figures, and `allow_paths` to what its old prompt "
        'let it edit. Until then `"hold_paths": ["**"]` holds each of its PRs; narrow that afterwards.'
    )
    return Details(found.keys | {"hold_paths": ["**"]}, found.missing, advice)


def _market_watch(job: Json, old: Old) -> Details:
    found, prompt = _in_one_repo(job, old, dedicated=False), old.prompt_of(job)
    named = {key: _only(_all(patterns, prompt)) for key, patterns in _NAMES_THE_DATA.items()}
    # Version 2's one check that needs no column. Which columns are private only the owner knows.
    checks = [{"name": "Published this week", "kind": "fresh", "days": 8}]
    advice = (
        "It checks only that the data is fresh. Name the contact columns in `with.private`, then declare your other "
        "`with.checks`."
    )
    return Details(
        found.keys | {"with": {key: value for key, value in named.items() if value} | {"checks": checks}},
        (*found.missing, *(f"the data's {key}, as `with.{key}`" for key in ("release", "asset") if not named[key])),
        advice,
    )


def _genesis(job: Json, old: Old) -> Details:
    owners = {repo.owner.lower(): repo.owner for repo in old.registry.repos}
    prompt, rules = old.prompt_of(job).lower(), old.tidied(SETTINGS).get("genesis", {})
    owner = _only(owners.values()) or _only(name for lower, name in owners.items() if f"`{lower}`" in prompt)
    # With no calendar rule, only the guard keeps a weekly cron to its cycle.
    days = max(rules.get("duplicate_guard_days", 0), 0 if "calendar" in job else rules.get("min_days_between_runs", 27))
    advice = (
        'It now runs on Actions, with a credential that can create repos. It creates none until it has `"writes_prs": '
        "true`, which here is the right to push anything at all."
    )
    return Details(
        {"with": {key: value for key, value in (("owner", owner), ("guard_days", days)) if value}},
        () if owner else ("the user or organisation to make repos under, as `with.owner`",),
        None if job.get("writes_prs", True) else advice,
    )


def _second_agent(job: Json, old: Old) -> Details:
    """The shipped entry's provider is one that the owner never chose to show their code to."""
    return Details({"worked_by": "zai"}, ('the provider that should work the lane "zai", as `agent`',))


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
    found = map(str.lower, _all(_NAMES_THE_ACCOUNT, heartbeat_prompts))
    return _only(login for login in found if login.removesuffix("[bot]") not in _NOT_THE_AGENT)
