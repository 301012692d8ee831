"""Which kind of job a version-2 entry is. It is no field there: only the prompt's path and the name tell."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from loop_engine.setup.moving.old import Json

DISPATCHER, SECOND_AGENT = "dispatcher", "second-agent"

# A kind is the name of a shipped job. Each has its prompt's stem, its name after "<org>-", and its other names.
_KINDS = {
    DISPATCHER: ("dispatch", "dispatch(-.+)?", "cloud-dispatch(-.+)?"),
    "upkeep": ("maintenance", "upkeep", "cloud-maintenance|repo-review-loop"),
    "market-watch": (".+-analyst", "market-watch", "cloud-.+-analyst|.+-competitor-analyst"),
    "polish": ("improvements", "polish", "cloud-improvements|repo-closed-loop|repo-backlog-refresh"),
    "ledger": (".+-accounting", "ledger", "cloud-.+-improvement"),
    "lab": ("creative", "lab", "cloud-creative|repo-open-loop"),
    "portfolio": ("portfolio", "portfolio", ""),
    "vault": ("vault-gardener", "vault", ""),
    "heartbeat": ("daily-commit", "heartbeat", "cloud-daily-commit"),
    "digest": ("weekly-summary", "digest", "cloud-weekly-(summary|status)|loop-engine-digest"),
    "genesis": ("genesis", "genesis", "repo-genesis-loop"),
    SECOND_AGENT: ("", "zai", "zai-keep-going"),
}


def organisations(jobs: Sequence[Json], owners: Collection[str]) -> set[str]:
    """What "<org>" may be: an owner, or a prefix that jobs of two kinds share. A lone "design-lab" is no lab."""
    found = [
        match["org"]
        for _, suffix, _ in _KINDS.values()
        for match in filter(None, (re.fullmatch(f"(?P<org>.+)-{suffix}", job["name"]) for job in jobs))
    ]
    return {owner.lower() for owner in owners} | {org for org in found if found.count(org) > 1}


def kind_of(job: Json, orgs: Collection[str]) -> str | None:
    """The prompt is what the job did, so it decides. One of the owner's own makes it their job, whatever its name."""
    stem, named = PurePosixPath(job.get("prompt", "")).stem, _by_name(job["name"], orgs)
    if named == DISPATCHER and (job.get("dispatched") or job.get("writes_prs")):
        named = None  # it does work of its own, and must not be dropped for its name
    if not stem:
        return named
    kind = next((kind for kind, (prompt, _, _) in _KINDS.items() if re.fullmatch(prompt, stem)), None)
    if kind == "polish" and (named == SECOND_AGENT or job.get("agent") in ("zai", "zai-sandbox")):
        return SECOND_AGENT
    return kind or (named if stem in (named, job["name"]) else None)


def _by_name(name: str, orgs: Collection[str]) -> str | None:
    for kind, (_, suffix, others) in _KINDS.items():
        if re.fullmatch("|".join([others, *(f"{re.escape(org)}-{suffix}" for org in orgs)]), name):
            return kind
    return None
