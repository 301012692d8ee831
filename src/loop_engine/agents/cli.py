"""What every agent CLI provides."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from loop_engine.model.reason import Reason
from loop_engine.model.result import Usage
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished

# With these the agent could not work at all, which says nothing about the task.
PASSES_BY_ITSELF = frozenset({"agent-quota", "agent-outage"})
UNAVAILABLE = PASSES_BY_ITSELF | {"agent-missing", "agent-login", "agent-model", "no-sandbox"}


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage
    failure: Reason | None = None
    seconds: float = 0
    resets_at: datetime | None = None  # of a quota, where the provider says
    denied: tuple[str, ...] = ()  # tools that the CLI would not let the model use
    refused_hosts: tuple[str, ...] = ()


class Cli(Protocol):
    USES_MODEL: bool
    PACKAGE: str | None  # on npm, pinned
    SECRETS: tuple[str, ...]  # names of variables

    def problem(self, agent: Agent, env: Mapping[str, str]) -> Reason | None:
        """Why it cannot start here."""

    def launch(self, agent: Agent, env: Mapping[str, str], usd_left: float | None) -> Launch: ...

    def read(self, finished: Finished) -> Answer: ...
