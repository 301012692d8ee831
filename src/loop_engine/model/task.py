"""One bounded piece of work, and what plan adds so that it can be done far from the control repo."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from loop_engine.model.budget import Budget
from loop_engine.model.config import Globs, Prices, Repo, Rubric
from loop_engine.model.result import Criterion

OWN_COMMIT = "Loop-Run: "  # a trailer on each commit that we put on a branch

Landing = Literal["new-change", "existing-change", "new-repo", "report"]


def fingerprint(*parts: str) -> str:
    """A short stable id that gives none of its parts away."""
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:16]


@dataclass(frozen=True)
class Edit:
    """The engine's own change to one line. It quotes nothing from the target, since the state may be public."""

    path: str
    line: str  # fingerprint of the line, without its ending
    occurrence: int  # among equal lines
    old: str
    new: str
    suffix: str = ""

    def apply(self, content: bytes) -> bytes | None:
        """None when the line is no longer there."""
        lines, encoding = text_lines(content)
        found = [index for index, line in enumerate(lines) if line_fingerprint(line) == self.line]
        if self.occurrence >= len(found):
            return None
        index = found[self.occurrence]
        text = lines[index].rstrip()
        old = self.old if self.old in text else self.old.encode("cp1252", "replace").decode(errors="surrogateescape")
        lines[index] = text.replace(old, self.new, 1) + self.suffix + lines[index][len(text) :]
        return "".join(lines).encode(encoding, "surrogateescape")


def text_lines(content: bytes) -> tuple[list[str], str]:
    """A file's lines and its encoding. Joined and encoded again they give the same bytes."""
    encoding = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}.get(content[:2], "utf-8")
    try:
        utf8 = content if encoding == "utf-8" else content.decode(encoding).encode()
    except UnicodeDecodeError:
        utf8, encoding = content, "utf-8"
    return [line.decode("utf-8", "surrogateescape") for line in utf8.splitlines(keepends=True)], encoding


def line_fingerprint(line: str) -> str:
    return fingerprint(line.lstrip("\ufeff").strip())


@dataclass(frozen=True)
class Task:
    id: str
    source: str  # the list that it came from, whose owner prunes the skip list
    repo: Repo
    title: str
    goal: str
    base: str | None  # None for a new repo
    revision: str = ""  # changes when the owner rewords the task
    lands: Landing = "new-change"
    change: str | None = None  # the task whose open change this one adds to, or replaces
    merge_in: str | None = None
    repairs: bool = False  # may start from a red baseline
    rules_from: str | None = None  # the commit whose manifests say how to check it, if not the base
    checks: tuple[str, ...] = ()  # commands that must pass besides the repo's own
    allow_paths: Globs | None = None
    edits: tuple[Edit, ...] = ()
    why: str = ""  # for the PR, in the engine's words
    context: str = ""  # for the agent
    memo: Mapping[str, Any] = field(default_factory=dict)  # from the source's plan to its hooks
    steps: tuple[str, ...] | None = None  # in place of the job's
    agent: tuple[str, ...] = ()  # in place of the job's
    rubric: Rubric | None = None  # in place of the job's
    papers: str = ""  # the folder of a mission's papers
    done_when: tuple[Criterion, ...] = ()  # a mission's checks, for its hand-off
    env: Mapping[str, str] = field(default_factory=dict)  # for its agents and commands
    may_change_nothing: bool = False  # finding nothing to do is a success
    most_findings: int = 10
    figures: str | None = None  # a command whose output must stay the same
    command: str | None = None  # a shell command that builds, in place of the job's agents
    then: str | None = None  # one that runs after the builder, and whose edits are part of the patch
    checked_by_source: bool = False  # its `check` is a way to check the change
    owners_to_merge: bool = False  # no job merges or labels it, whatever rights it has
    # The engine makes these changes itself. Without `steps` no agent is called; with them it works on top of `writes`.
    reverts: str | None = None
    writes: Mapping[str, bytes] = field(default_factory=dict)
    is_template: bool = False  # `writes` holds no text but the engine's own, so it may lie under .github/

    @property
    def change_id(self) -> str:
        """The key of the change that it ends up in."""
        return self.change or self.id if self.lands == "existing-change" else self.id

    @property
    def needs_agent(self) -> bool:
        return not (self.reverts or self.writes) if self.steps is None else bool(self.steps)


@dataclass(frozen=True)
class Agent:
    name: str  # as the job spells it
    cli: str
    model: str | None = None
    command: tuple[str, ...] = ()
    endpoint: str | None = None  # None: the CLI's usual one
    secret: str | None = None  # the variable that holds its key
    subscription: bool = False
    prices: Prices | None = None

    @property
    def uses_model(self) -> bool:
        return not self.command

    @property
    def is_billed(self) -> bool:
        """In dollars, as it goes."""
        return self.uses_model and not self.subscription

    @property
    def account(self) -> str | None:
        """What a provider's quota belongs to."""
        return self.secret or self.name if self.uses_model else None


@dataclass(frozen=True)
class Assignment:
    task: Task
    agents: tuple[Agent, ...]  # none for a rehearsal, which ends after the baseline
    budget: Budget  # this task's share
    judges: tuple[Agent, ...] = ()
    instructions: Mapping[str, str] = field(default_factory=dict)  # for each step that it takes
    attempts: int = 1
    allow_paths: tuple[Globs, ...] = ()  # an edit must be inside every one
    allow_hosts: tuple[str, ...] = ()
    proofs: tuple[str, ...] = ()  # those that the job requires
    rubric: Rubric | None = None
    lessons: str = ""
    rejected: Mapping[str, str] = field(default_factory=dict)  # why a judge refused each patch, before a deferral
    cut_short: bool = False  # the fleet had less left than the task's full share
    calls_until: datetime | None = None  # when the window closes
    secret: bool = False  # nothing from the target may reach a public log
    origin: str | None = None  # what work clones; None for a bundle in the hand-off
    tools: Mapping[str, str] = field(default_factory=dict)

    @property
    def crew(self) -> tuple[Agent, ...]:
        return (*self.agents, *self.judges)
