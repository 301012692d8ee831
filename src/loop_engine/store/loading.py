"""From the four control files to a typed Control."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from loop_engine.model.config import Registry, Schedule, Settings
from loop_engine.model.control import Control
from loop_engine.model.state import State
from loop_engine.store import rules, schema
from loop_engine.store.document import Document, parse
from loop_engine.store.files import KILLSWITCH, REGISTRY, SCHEDULE, SCHEMA_OF, SETTINGS, STATE, Files
from loop_engine.store.problem import InvalidFilesError, Problem, first_few

T = TypeVar("T")

_WHEN_ABSENT = {SETTINGS: b'{"version": 3}', STATE: b'{"version": 2, "rotation_cursor": 0, "loops": {}}'}


@dataclass(frozen=True)
class Checked:
    document: Document
    value: Any  # in its usual spelling
    problems: tuple[Problem, ...]


@dataclass(frozen=True)
class Inspection:
    control: Control | None  # None when there is an error
    documents: dict[str, Document]
    problems: tuple[Problem, ...]


def errors_in(problems: tuple[Problem, ...]) -> list[Problem]:
    return [problem for problem in problems if problem.level == "error"]


@lru_cache(maxsize=8)  # a run reads the same files again before every effect
def _checked(name: str, content: bytes | None) -> Checked:
    content = _WHEN_ABSENT.get(name) if content is None else content
    try:
        if content is None:
            fix = "Create it, or name the control folder with `loops -C DIR`."
            raise InvalidFilesError([Problem(name, "$", "The file is missing.", fix)])
        document = parse(name, content)
    except InvalidFilesError as error:
        return Checked(Document(name, "", None), None, error.problems)
    value, problems = schema.check(document, SCHEMA_OF[name])
    return Checked(document, value, tuple(problems))


def inspect(files: Files) -> Inspection:
    checked = {name: _checked(name, files.read(name)) for name in SCHEMA_OF}
    documents = {name: each.document for name, each in checked.items()}
    values = {name: each.value for name, each in checked.items()}
    problems = (
        *(problem for each in checked.values() for problem in each.problems),
        *first_few(rules.Rules(documents, values, files).problems()),
    )
    if errors_in(problems):
        return Inspection(None, documents, problems)
    control = Control(
        schedule=_typed({**values[SCHEDULE], "loops": _jobs(values[SCHEDULE])}, Schedule),
        registry=_typed({**values[REGISTRY], "repos": list(map(_repo, values[REGISTRY]["repos"]))}, Registry),
        settings=_typed(values[SETTINGS], Settings),
        state=_typed(values[STATE], State),
        stopped=files.read(KILLSWITCH) is not None,
    )
    return Inspection(control, documents, problems)


def load(files: Files) -> Control:
    inspection = inspect(files)
    if inspection.control is None:
        raise InvalidFilesError(errors_in(inspection.problems))
    return inspection.control


def load_state(files: Files) -> tuple[State, Any]:
    """The state alone, typed and as written. A run can still be recorded when another file has an error."""
    return read_state(files.read(STATE))


def read_state(content: bytes | None) -> tuple[State, Any]:
    checked = _checked(STATE, content)
    if errors := errors_in(checked.problems):
        raise InvalidFilesError(errors)
    return _typed(checked.value, State), checked.document.value


def _typed(value: Any, kind: type[T]) -> T:
    return msgspec.convert(value, kind, strict=False)


def _as_lists(entry: dict[str, Any], *keys: str) -> dict[str, Any]:
    lists = {key: [entry[key]] for key in keys if isinstance(entry.get(key), str)}
    return entry | lists | ({"worked_by": entry["worked_by"].lower()} if "worked_by" in entry else {})


def _jobs(schedule: dict[str, Any]) -> list[dict[str, Any]]:
    zone = schedule.get("timezone_default", "UTC")
    return [
        # Whoever names a judge and no steps means the work to be judged.
        {"timezone": zone, "steps": ["build", *["judge"] * ("judge" in job or "rubric" in job)]}
        | _as_lists(job, "agent", "judge", "verify")
        | {"options": job.get("with", {})}
        for job in schedule["loops"]
    ]


def _repo(repo: dict[str, Any]) -> dict[str, Any]:
    leaves_it_to_ci = str(repo.get("verify")).lower() in ("ci", "['ci']")
    return _as_lists(repo, "setup", "verify") | ({"verify": "ci"} if leaves_it_to_ci else {})
