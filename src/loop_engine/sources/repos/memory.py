"""When a job last dealt with each repo. Before its state says, version 2's files do."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from loop_engine.model.config import Registry, Repo
from loop_engine.model.state import Seen
from loop_engine.model.text import lines_of
from loop_engine.sources.retrying import REST
from loop_engine.sources.source import Scene
from loop_engine.store.files import Files
from loop_engine.store.records import latest_records

RECORDS_READ = 30
MOST_OLD_REPORTS = 100
TRIES_AT_A_COMMIT = 2
_OLD_REPORT = re.compile(r"(?i)portfolio-(\d{4})-W(\d\d?)(?:-run(\d{1,3}))?\.md")
_NAME = re.compile(r"[\w.-]+(?:/[\w.-]+)?")


def last_looks(scene: Scene) -> dict[str, Seen]:
    """By repo. The revision is the last commit that it dealt with in full, or the start of its id, or empty."""
    job, registry = scene.job, scene.control.registry
    old = reviewed_in_version_2(scene.files, registry) if job.options.get("pick") == "oldest" else {}
    if not job.options.get("check_docs"):  # those were reviews of docs, and spare no other work
        old = {key: replace(seen, revision="") for key, seen in old.items()}
    return {**old, **scene.marks}


def reviewed_in_version_2(files: Files, registry: Registry) -> dict[str, Seen]:
    reports = []
    for found in filter(None, map(_OLD_REPORT.fullmatch, files.names("reports"))):
        with suppress(ValueError):
            # A date inside may be the commit's, so the name places the report.
            week = datetime.fromisocalendar(int(found[1]), int(found[2]), 1).replace(tzinfo=UTC)
            reports.append((week + timedelta(seconds=int(found[3] or 1)), found[0]))
    seen: dict[str, Seen] = {}
    for time, name in sorted(reports)[-MOST_OLD_REPORTS:]:
        commits: dict[str, str] = {}
        for repo, commit in _reviewed(lines_of(files.read(f"reports/{name}")), registry):
            commits[repo.key] = commits.get(repo.key) or commit
        seen |= {key: Seen(commit, time) for key, commit in commits.items()}
    return seen


def _reviewed(lines: list[str], registry: Registry) -> Iterator[tuple[Repo, str]]:
    """A model wrote them: the repos stand on the Reviewed line, in the list below it, or in headings."""
    in_list = False
    for line in filter(str.strip, lines):
        opens = bool(re.match(r"(?i)[\W_]*(?:repos )?reviewed(?![a-z])", line))
        in_list = opens or (in_list and bool(re.match(r"\s*(?:[-*+]\s|\d+[.)]\s|\|)", line)))
        words = _NAME.findall(line.replace("__", " ")) if in_list or re.match(r"\s*##", line) else []
        named = [(index, repo) for index, word in enumerate(words) if (repo := registry.find(word.rstrip(".")))]
        # A heading is about the repo that it starts with, and a bullet about the first that it names.
        for index, repo in named if opens else named[:1] if in_list else [each for each in named if each[0] == 0]:
            end = next((other for other, each in named if other > index and each != repo), len(words))
            ids = (word.rstrip(".") for word in words[index + 1 : end])
            yield repo, next((word for word in ids if re.fullmatch(r"[0-9a-f]{7,40}", word)), "")


def last_runs_repos(scene: Scene) -> set[str]:
    job, registry = scene.job, scene.control.registry
    if seen := {key: each for key, each in scene.marks.items() if registry.find(key)}:
        newest = max(each.at for each in seen.values())
        return {key for key, each in seen.items() if each.at == newest}
    records = latest_records(scene.files, scene.now, limit=RECORDS_READ, job=job.name)
    runs = [(f"{each.started:%Y-%m-%d}", each.repos_touched) for each in records if each.repos_touched][:1]
    # An experiment's name outlives a change of the job's. Repo and slug both have hyphens, so the longest fit wins.
    for name in scene.files.names("experiments") if job.options.get("report") == "experiments" else ():
        fits = (repo for repo in registry.repos if name[11:].lower().startswith(f"{repo.name.lower()}-"))
        if name[:4].isdigit() and (repo := max(fits, key=lambda each: len(each.name), default=None)):
            runs.append((name[:10], (repo.key,)))
    _, names = max(runs, key=lambda run: run[0], default=("", ()))
    return {repo.key for name in names for repo in registry.named(name)}


def keeps_failing(scene: Scene, repo: Repo, commit: str) -> bool:
    records = latest_records(scene.files, scene.now, limit=RECORDS_READ, job=scene.job.name)
    failures = [
        record.started
        for record in records
        for task in record.tasks
        if (task.repo, task.evidence.base) == (repo.key, commit) and task.outcome in ("failed", "refused")
    ]
    return len(failures) >= TRIES_AT_A_COMMIT and scene.now - max(failures) < REST


def earlier_work(scene: Scene, repo: Repo) -> list[str]:
    """The titles of the job's latest changes and experiments there."""
    records = latest_records(scene.files, scene.now, limit=RECORDS_READ, job=scene.job.name)
    tasks = (task for record in records for task in record.tasks if task.repo == repo.key)
    return [task.title for task in tasks if task.title and (task.url or task.evidence.frame)]
