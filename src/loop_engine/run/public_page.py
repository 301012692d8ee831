"""The dashboard as anyone may read it. A private control repo's records hold what a public one's never would."""

import logging
import os
import re
from collections.abc import Callable, Set
from dataclasses import replace
from typing import TypeVar

from loop_engine.errors import LoopError
from loop_engine.forge.github.host import Host
from loop_engine.model.config import Registry, Repo
from loop_engine.model.record import Record, TaskRecord
from loop_engine.model.state import Event, Need
from loop_engine.run.control_repo import control_api
from loop_engine.run.privacy import without_free_text
from loop_engine.views.dashboard import Dashboard
from loop_engine.views.status import NeedsYou

log = logging.getLogger(__name__)
About = TypeVar("About", TaskRecord, Event, Need)
Item = TypeVar("Item", Need, NeedsYou)

# Any other address may name a file, or a branch that is called after its title.
_NUMBERED = re.compile(r"https?://[^/\s]+/[\w.-]+/[\w.-]+/(pull|issues|actions/runs)/\d+")


def open_repos(registry: Registry) -> set[str]:
    """Those whose words may be shown. GitHub is asked, since a repo can turn private behind the registry's back."""
    found = {repo.key for repo in registry.repos if repo.public_records or (repo.path and repo.visibility == "public")}
    hosted = [repo for repo in registry.repos if not repo.path and repo.visibility != "private"]
    return found | _public_on_github([repo for repo in hosted if repo.key not in found])


def _public_on_github(repos: list[Repo]) -> set[str]:
    found: set[str] = set()
    try:
        api = control_api(Host.of(os.environ))
        for repo in repos:
            if (api.find(f"/repos/{repo.full_name}") or {}).get("private") is False:
                found.add(repo.key)
    except LoopError as error:
        log.warning("GitHub did not say of every repo whether it is public, so the rest count as private. %s", error)
    return found


def for_anyone(board: Dashboard, shown: Set[str]) -> Dashboard:
    """Text about a whole run or the whole fleet may quote any repo, so it always goes."""
    needs = [need if need.repo in shown else _need(need) for need in board.needs]
    records = [_record(record, shown) for record in board.records]
    return replace(board, needs=needs, records=records, killswitch=board.killswitch and "", is_public=True)


def _record(record: Record, shown: Set[str]) -> Record:
    def screened(items: tuple[About, ...], bare: Callable[[About], About]) -> tuple[About, ...]:
        return tuple(item if item.repo in shown else bare(item) for item in items)

    return replace(
        without_free_text(record),
        errors=("withheld",) * bool(record.errors),
        run_url=_numbered(record.run_url),
        repos_touched=tuple(name for name in record.repos_touched if re.fullmatch(r"[\w.-]+(/[\w.-]+)?", name)),
        pr_urls=tuple(filter(_numbered, record.pr_urls)),
        tasks=screened(record.tasks, _task),
        events=screened(record.events, _event),
        needs_you=screened(record.needs_you, _need),
    )


def _task(task: TaskRecord) -> TaskRecord:
    return replace(without_free_text(task), url=_numbered(task.url))


def _event(event: Event) -> Event:
    return replace(event, url=_numbered(event.url), key=None)  # a report is called after what it is about


def _need(need: Item) -> Item:
    """Even the codes whose text a public control repo keeps: in a private one, that text may quote the target."""
    return replace(need, text="", url=_numbered(need.url))


def _numbered(url: str | None) -> str | None:
    return url if url and _NUMBERED.fullmatch(url) else None
