"""Errors that no schema can express. They read untyped values, so that one mistake does not hide the next."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from loop_engine.model import secrets
from loop_engine.model.config import RESERVED_NAMES, Calendar, Registry, Repo
from loop_engine.model.cron import Cron
from loop_engine.model.recurrence import require_usable
from loop_engine.store.document import Document
from loop_engine.store.files import KILLSWITCH, REGISTRY, SCHEDULE, SETTINGS, Files
from loop_engine.store.problem import JsonPath, Problem, show
from loop_engine.store.schema import suggestion

_ENGINES_OWN = (*secrets.GITHUB, *secrets.CONFIDENTIAL, secrets.KEYS)
_GITHUBS_OWN = re.compile(r"(GITHUB|ACTIONS)_.*|(.*_)?(GH|GITHUB)_(.*_)?(TOKEN|PAT)")
_PLAIN_PATH = re.compile(r"(?!/|.*\.\./)[\w./-]{1,200}")  # the schema refuses any other
_MISNAMED = {KILLSWITCH: r"kill[-_ ]?switch(\.txt|\.rtf)?", SETTINGS: r"loop[-_ ]?settings\.json(\.txt|\.json)?"}


def misnamed(meant: str, files: Files) -> Iterator[Problem]:
    """These files are optional, so runs would go on without the stop or the limits that the owner meant."""
    for name in files.names(""):
        is_near = re.fullmatch(_MISNAMED[meant], name, re.IGNORECASE) and (name != meant or files.names(name))
        if is_near and files.read(meant) is None:
            yield Problem(name, "$", f"Only a file named exactly {meant} counts.", "Rename or remove it.")


def _items(value: Any, *keys: str, kind: type) -> Iterator[tuple[JsonPath, Any]]:
    """The well-formed items of the list under `keys`; the schema reports the others."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    for index, item in enumerate(value if isinstance(value, list) else ()):
        if isinstance(item, kind):
            yield (*keys, index), item


@dataclass(frozen=True)
class Rules:
    documents: dict[str, Document]
    values: dict[str, Any]
    files: Files

    def problems(self) -> Iterator[Problem]:
        yield from self._repeats(SCHEDULE, "job", [(path, job.get("name")) for path, job in self._jobs])
        yield from self._repeats(REGISTRY, "repo", [(path, repo.full_name) for path, repo in self._repos])
        for path, job in self._jobs:
            if job.get("name") in RESERVED_NAMES:
                message = f"The engine uses actions/{job['name']} itself."
                yield self.documents[SCHEDULE].problem((*path, "name"), message, "Choose another name.")
            yield from self._cron(path, job)
            yield from self._calendar(path, job)
            yield from self._prompt(path, job)
            for place, name in _items(job, "repos", kind=str):
                yield from self._reference(SCHEDULE, (*path, *place), name)
        yield from self._rotation()
        yield from self._agents()
        for meant in _MISNAMED:
            yield from misnamed(meant, self.files)

    @cached_property
    def _jobs(self) -> list[tuple[JsonPath, dict[str, Any]]]:
        return list(_items(self.values[SCHEDULE], "loops", kind=dict))

    @cached_property
    def _repos(self) -> list[tuple[JsonPath, Repo]]:
        return [
            (path, Repo(str(repo.get("owner", "")), str(repo["name"]), in_rotation=repo.get("in_rotation")))
            for path, repo in _items(self.values[REGISTRY], "repos", kind=dict)
            if "name" in repo
        ]

    @cached_property
    def _registry(self) -> Registry:
        return Registry(tuple({repo.key: repo for _, repo in self._repos}.values()))

    def _repeats(self, file: str, noun: str, names: list[tuple[JsonPath, Any]]) -> Iterator[Problem]:
        first: dict[str, JsonPath] = {}
        for path, name in names:
            if isinstance(name, str) and (earlier := first.setdefault(name.lower(), path)) != path:
                message = f"Duplicate {noun}: {show(name)} is also item {earlier[-1]} of this list."
                yield self.documents[file].problem(path, message, "Remove or rename one of the two.")

    def _agents(self) -> Iterator[Problem]:
        settings, problem = self.values[SETTINGS], self.documents[SETTINGS].problem
        entries = settings.get("agents") if isinstance(settings, dict) else None
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            if not isinstance(entry, dict):
                continue
            path, secret = ("agents", name), entry.get("secret")
            if ("command" in entry) == ("cli" in entry):
                fix = 'Write {"command": ["ruff", "check", "--fix"]} or {"cli": "claude", "model": "sonnet"}.'
                yield problem(path, 'An agent has either a "command" or a "cli".', fix)
            elif "command" in entry:
                for key in (key for key in ("model", "endpoint", "secret") if key in entry):
                    yield problem((*path, key), f'A "command" agent is given no {key}.', 'Remove it, or use a "cli".')
            elif isinstance(secret, str) and (secret in _ENGINES_OWN or _GITHUBS_OWN.fullmatch(secret)):
                message = f"{secret} is the engine's or GitHub's, and is never sent to a model's provider."
                yield problem((*path, "secret"), message, "Name a variable that holds only the model's key.")

    def _cron(self, path: JsonPath, job: dict[str, Any]) -> Iterator[Problem]:
        text = job.get("schedule")
        if not isinstance(text, str) or text.lower() in ("", "manual") or job.get("schedule_kind") == "natural":
            return
        try:
            Cron.parse(text)
        except ValueError as error:
            fix = 'Write "minute hour day month weekday", such as "45 1 * * MON,FRI", or "manual".'
            yield self.documents[SCHEDULE].problem((*path, "schedule"), f"{show(text)} is no cron line: {error}.", fix)

    def _calendar(self, path: JsonPath, job: dict[str, Any]) -> Iterator[Problem]:
        calendar = job.get("calendar")
        if not isinstance(calendar, dict) or not all(isinstance(calendar.get(k), str) for k in ("dtstart", "rrule")):
            return
        try:
            require_usable(Calendar(calendar["dtstart"], calendar["rrule"]))
        except (ValueError, TypeError) as error:  # the second for a dtstart with an offset
            fix = 'Write, for example, {"dtstart": "2026-10-14T07:45", "rrule": "FREQ=DAILY;INTERVAL=28"}.'
            yield self.documents[SCHEDULE].problem((*path, "calendar"), f"The rule cannot be used: {error}.", fix)

    def _prompt(self, path: JsonPath, job: dict[str, Any]) -> Iterator[Problem]:
        prompt = job.get("prompt")
        if isinstance(prompt, str) and _PLAIN_PATH.fullmatch(prompt) and self.files.read(prompt) is None:
            fix = "Create and commit it, or remove the key."
            yield self.documents[SCHEDULE].problem((*path, "prompt"), f"The file {prompt} does not exist.", fix)

    def _reference(self, file: str, path: JsonPath, name: str) -> Iterator[Problem]:
        matches = self._registry.named(name)
        if len(matches) > 1:
            choices = " or ".join(show(repo.full_name) for repo in matches)
            yield self.documents[file].problem(path, f"Several repos are called {show(name)}.", f"Write {choices}.")
        elif not matches and self.values[REGISTRY] is not None:
            meant = suggestion(name, (repo.full_name if "/" in name else repo.name for _, repo in self._repos))
            fix = f"Did you mean {show(meant)}?" if meant else 'Add it to "repos" there, or remove it here.'
            yield self.documents[file].problem(path, f"{show(name)} is not a repo in {REGISTRY}.", fix)

    def _rotation(self) -> Iterator[Problem]:
        found: list[tuple[JsonPath, Any]] = []
        for path, name in _items(self.values[REGISTRY], "rotation", "order", kind=str):
            yield from self._reference(REGISTRY, path, name)
            if repo := self._registry.find(name):
                found.append((path, repo.full_name))
                if repo.in_rotation is False:
                    message = f'{show(name)} is in the rotation but has "in_rotation": false.'
                    yield self.documents[REGISTRY].problem(path, message, "Remove it here, or set that key to true.")
        yield from self._repeats(REGISTRY, "repo", found)
