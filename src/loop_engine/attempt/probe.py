"""Finds out whether a `command` judge could start, before a build is paid for."""

import re
from pathlib import PurePosixPath

from loop_engine.agents.command import missing
from loop_engine.attempt.site import Site
from loop_engine.model.reason import Reason
from loop_engine.model.task import Agent
from loop_engine.sandbox.toolchains import INTERPRETER

_SHELL = re.compile(r"(ba|da|z)?sh")
_PLAIN_START = re.compile(r"\s*([\w./+-]+(?: +[\w./+-]+)?)(?=\s*$|\s+[^\s(])")


def why_it_cannot_start(site: Site, judge: Agent) -> Reason | None:
    """It looks for the program and its script from where the judge will stand, and runs neither."""
    shell, words = _shell_and_words(judge.command)
    if not words:
        return None
    looks = {words[0]: 'command -v "$0"' if "/" not in words[0] else 'test -f "$0" -a -x "$0"'}
    if INTERPRETER.fullmatch(PurePosixPath(words[0]).name) and words[1:] and re.match(r"[^-].*\.\w+$", words[1]):
        looks[words[1]] = 'test -e "$0"'
    room = site.copy().room
    for name, look in looks.items():
        argv = [shell, "-c", look, name]
        done = site.bench.sandbox.run(
            argv, room, timeout=site.bench.seconds_left, env=site.recipe.env, read_only=True, as_for=judge.command
        )
        if done.exit_code:
            return missing(f"{judge.name} needs {name}, which a fresh copy with no set-up cannot run")
    return None


def _shell_and_words(command: tuple[str, ...]) -> tuple[str, list[str]]:
    """Of a shell's command line, only a plain start with no fallback says what must be there."""
    if _SHELL.fullmatch(PurePosixPath(command[0]).name) and command[1:2] == ("-c",):
        found = _PLAIN_START.match(" ".join(command[2:3]))
        return command[0], found[1].split() if found and "||" not in found.string else []
    return "/bin/sh", list(command)
