"""An open change that the gate would merge, for tests to spoil."""

from dataclasses import replace

from loop_engine.gate.facts import Facts
from loop_engine.gate.policy import Policy
from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff, FileChange
from loop_engine.model.hosting import Check, Checks, Pull, RepoFacts
from loop_engine.model.state import Change, Evidence
from loop_engine.model.times import parse_time

NOW = parse_time("2026-06-01")
CHANGE = Change("t", "s", "r", "acme/shop", "polish", "run", "loop/a", "head", Evidence("p", True), NOW, url="u")
PULL = Pull("open", "head", "u", "Title")
GREEN = Check("tests", "head", "passed")


def touching(*paths):
    return Diff(tuple(FileChange(path, "100644", "100644") for path in paths), *[dict.fromkeys(paths, b"")] * 2)


def green_change(**changes):
    repo, target = Repo("acme", "shop"), RepoFacts("main", "base")
    facts = Facts(repo, CHANGE, PULL, target, touching("src/a.py"), Policy(), NOW, Checks((GREEN,)))
    if isinstance(changes.get("checks"), tuple):
        changes["checks"] = Checks(changes["checks"])
    return replace(facts, **changes)
