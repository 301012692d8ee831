"""Runs a recipe in the sandbox."""

import itertools
import json
import logging
import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from loop_engine.checks.checkout import Checkout
from loop_engine.checks.recipe import Recipe, package_json, scripts_of
from loop_engine.git import Entry, Git
from loop_engine.model.config import Globs
from loop_engine.model.result import CommandRun, first_failure
from loop_engine.sandbox import Finished, Sandbox

log = logging.getLogger(__name__)

KEPT_OUTPUT_CHARACTERS = 6000
_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


def tail(output: str, size: int = KEPT_OUTPUT_CHARACTERS) -> str:
    text = _TERMINAL_CODES.sub("", output[-2 * size :]).strip()
    return text if len(text) <= size else f"[...]{text[-size:]}"


@dataclass
class Bench:
    git: Git
    sandbox: Sandbox
    folder: Path
    deadline: float  # on the monotonic clock
    label: str
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def checkout(self, commit: str, hide: Globs = ()) -> Checkout:
        return Checkout(self.git, commit, self.folder / f"room-{next(self._numbers)}", hide)

    def run(
        self, recipe: Recipe, checkout: Checkout, *, verify: bool = True, hosts: set[str] | None = None
    ) -> tuple[CommandRun, ...]:
        """Set-up, then verify, up to the first failure. Given `hosts`, it adds those that set-up reaches."""
        steps: list[tuple[Literal["setup", "verify"], str]] = [("setup", command) for command in recipe.setup]
        steps += [("verify", command) for command in recipe.verify if verify]
        runs = []
        for phase, command in steps:
            done = self.shell(phase, command, recipe, checkout, watch=phase == "setup" and hosts is not None)
            if hosts is not None:
                hosts.update(done.hosts)
            output = "" if done.exit_code == 0 else "\n".join(filter(None, map(tail, (done.stdout, done.stderr))))
            runs.append(CommandRun(phase, command, done.exit_code, done.seconds, output, done.flooded))
            if done.exit_code != 0:
                break
        return tuple(runs)

    def shell(self, phase: str, command: str, recipe: Recipe, checkout: Checkout, *, watch: bool = False) -> Finished:
        log.info("%s: %s: %s", self.label, phase, command)
        return self.sandbox.run(
            [shutil.which("bash") or "/bin/sh", "-c", command],
            checkout.room,
            timeout=self.seconds_left,
            env=recipe.env,
            folder=recipe.folder,
            bins=recipe.bins,
            watch_hosts=watch,
        )

    def check(self, recipe: Recipe, base: str, commit: str, hide: Globs = ()) -> tuple[CommandRun, ...]:
        """Check `commit` in a fresh copy. `npm test` is whatever package.json says, so the base's say counts too."""
        runs: tuple[CommandRun, ...] = ()
        for each in dict.fromkeys((self._with_scripts_of(base, commit), commit)):
            if not first_failure(runs):
                runs += self.run(recipe, self.checkout(each, hide))
        return runs

    def _with_scripts_of(self, base: str, commit: str) -> str:
        restored: dict[str, Entry | None] = {}
        for path in (path for path in self.git.changed(base, commit) if PurePosixPath(path).name == "package.json"):
            old, new = (package_json(self.git.read(side, path) or b"") for side in (base, commit))
            if new and (scripts := scripts_of(new) | scripts_of(old)) != scripts_of(new):
                restored[path] = self.git.blob(json.dumps(new | {"scripts": scripts}, indent=2).encode() + b"\n")
        if not restored:
            return commit
        return self.git.commit(self.git.tree_with(commit, restored), [commit], "With the base's scripts")
