"""What an install would do. Nothing here writes."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from loop_engine.errors import CannotStartError
from loop_engine.setup.skills.harnesses import HARNESSES
from loop_engine.setup.skills.pack import Pack
from loop_engine.setup.skills.receipt import BACKUPS, Change, Install, read_receipt, standing
from loop_engine.setup.skills.target import BlockedError, Target

Action = Literal["create", "same", "replace", "remove", "differs", "blocked"]


@dataclass(frozen=True)
class Step:
    path: str
    action: Action
    note: str = ""


@dataclass(frozen=True)
class Plan:
    harness: str
    files: Pack  # by their paths in the target
    steps: list[Step]
    changes: list[Change]
    earlier: list[Install]

    @property
    def can_apply(self) -> bool:
        return not any(step.action in ("differs", "blocked") for step in self.steps)


def plan_install(target: Target, harness: str, pack: Pack, approvals: Iterable[str] = ()) -> Plan:
    folder, earlier = HARNESSES[harness].folder, read_receipt(target)
    files = {f"{folder}/{path}": content for path, content in pack.items()}
    approved = {_approved(target, each, files) for each in approvals}
    last_left = {change.path: change.after for each in standing(earlier, folder) for change in each.changes}
    steps, changes = [], []
    for path in sorted({*files, *last_left}):
        try:
            found = target.read(path)
        except BlockedError as error:
            steps += [Step(path, "blocked", str(error))] if path in files else []
            continue
        before, after = found.digest if found else None, files[path].digest if path in files else None
        if step := _step(path, before, after, last_left.get(path), path in approved):
            steps.append(step)
            if step.action in ("create", "replace", "remove"):
                changes.append(Change(path, before, after, found.mode if found else 0o644))
    for backup in filter(None, (change.backup for change in changes)):
        try:
            target.read(backup)
        except BlockedError as error:
            steps.append(Step(BACKUPS, "blocked", str(error)))
            break
    return Plan(harness, files, steps, changes, earlier)


def _step(path: str, found: str | None, wanted: str | None, last_left: str | None, approved: bool) -> Step | None:
    if wanted is None:
        return Step(path, "remove", "no longer in the pack") if found and found == last_left else None
    if found in (None, wanted):
        return Step(path, "same" if found else "create")
    if found == last_left:
        note = "from another version of the pack, unedited"
    else:
        note = "edited since it was installed" if last_left else "not installed by loops"
    return Step(path, "replace" if approved else "differs", note)


def _approved(target: Target, given: str, files: Pack) -> str:
    path = os.path.normpath(given)
    if path in files:
        return path
    # Written in full, perhaps through a link to the target.
    for root in Path(os.path.abspath(given)).parents:  # noqa: PTH100 (links below the target must stay as written)
        if os.path.realpath(root) == str(target.root) and (inner := os.path.relpath(given, root)) in files:
            return inner
    raise CannotStartError(
        f'--approve "{given}" is no file of this install. Give one path as the plan prints it, such as '
        f"{next(iter(files))}. Globs and folders are not accepted."
    )
