"""Work: one task, from the hand-off to the hand-off. It has no credential for any repo."""

import json
import logging
import os
import tempfile
import time
from pathlib import Path

import msgspec

from loop_engine.agents import CLIS
from loop_engine.attempt.build import Builder, Worked
from loop_engine.checks.bench import Bench
from loop_engine.git import Git, GitError
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.model.task import Assignment
from loop_engine.run.handoff import Handoff
from loop_engine.sandbox import Sandbox

log = logging.getLogger(__name__)

_SHORTEST_SECRET = 8  # anything shorter would be found by chance


def work(handoff: Handoff, index: int, sandbox: Sandbox, scratch: Path | None = None) -> Result:
    assignments = handoff.read_plan().assignments
    assignment = assignments[index]
    label = f"[{index + 1}/{len(assignments)}] {assignment.task.repo.full_name}"
    log.info("%s: %s", label, assignment.task.title)
    values = (os.environ.get(name, "") for cli in CLIS.values() for name in cli.SECRETS)
    secrets = tuple(value for value in values if len(value) >= _SHORTEST_SECRET)
    with tempfile.TemporaryDirectory(prefix="loops-work-", dir=scratch, ignore_cleanup_errors=True) as folder:
        try:
            git = _clone(handoff, assignment, Path(folder))
            bench = Bench(git, sandbox, Path(folder), time.monotonic() + 60 * assignment.limits.minutes, label)
            worked = Builder(assignment, bench, tuple(map(str.encode, secrets))).run()
        except GitError as error:
            worked = Worked(Result(assignment.task.id, "blocked", Reason("checkout-failed", str(error))))
    result = _without(secrets, worked.result)
    handoff.write_result(result, worked.patch)
    return result


def _clone(handoff: Handoff, assignment: Assignment, folder: Path) -> Git:
    git, task = Git.scratch(folder / "target.git"), assignment.task
    if task.base and assignment.origin:
        git.fetch(assignment.origin, task.base, *filter(None, [task.merge_in]), "+refs/tags/*:refs/tags/*")
    elif task.base:
        (folder / "target.bundle").write_bytes(handoff.read_bundle(task.id))
        git.fetch(str(folder / "target.bundle"), "+refs/*:refs/*")
    return git


def _without(secrets: tuple[str, ...], result: Result) -> Result:
    """The result goes into a record. An odd file name in it must not make it unwritable either."""
    text = json.dumps(msgspec.to_builtins(result), ensure_ascii=False)
    for secret in secrets:
        text = text.replace(json.dumps(secret)[1:-1], "***")
    return msgspec.json.decode(text.encode(errors="replace"), type=Result)
