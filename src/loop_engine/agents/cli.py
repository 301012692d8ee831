"""What a module says about its CLI. Keys, the gateway, failure classes and costs are handled once, elsewhere."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from loop_engine.model.reason import Reason
from loop_engine.model.result import Usage
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished

# With these the agent could not work at all, which says nothing about the task.
PASSES_BY_ITSELF = frozenset({"agent-quota", "agent-outage"})
UNAVAILABLE = PASSES_BY_ITSELF | {"agent-missing", "agent-login", "agent-model", "no-sandbox"}


@dataclass(frozen=True)
class Call:
    agent: Agent
    prompt: str
    model: str | None  # the agent's, else the CLI's default_model
    url: str  # the gateway, which stands for the whole base URL: add no /v1
    key: str  # a placeholder
    home: str  # as the CLI sees it
    seconds: float
    read_only: bool = False
    usd_left: float | None = None  # None where the CLI's own count of dollars means nothing
    confined: bool = True  # in our sandbox


@dataclass(frozen=True)
class Launch:
    args: list[str]  # after the program
    env: Mapping[str, str] = field(default_factory=dict)
    home_files: Mapping[str, str] = field(default_factory=dict)
    stdin: str | None = None  # None: the prompt


@dataclass(frozen=True)
class Tokens:
    input: int  # the cached ones included
    output: int
    cached: int = 0


@dataclass(frozen=True)
class Report:
    """What a CLI printed, not yet judged."""

    text: str | None = None  # None: it did not get to the end
    error: str | None = None
    status: int | None = None  # of the provider's reply, where the CLI has a field for it
    code: str | None = None  # a failure class that only the CLI can know
    tokens: Tokens | None = None
    usd: float | None = None
    denied: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage
    failure: Reason | None = None
    seconds: float = 0
    resets_at: datetime | None = None  # of a quota, where the provider says
    denied: tuple[str, ...] = ()  # tools that the CLI would not let the model use
    refused_hosts: tuple[str, ...] = ()


def bearer(agent: Agent, key: str) -> Mapping[str, str]:
    return {"authorization": f"Bearer {key}"}


def anthropic_key(agent: Agent, key: str) -> Mapping[str, str]:
    """Other providers of that protocol differ in which of the two headers they read."""
    return {"x-api-key": key, **(bearer(agent, key) if agent.endpoint else {})}


@dataclass(frozen=True, kw_only=True)
class Cli:
    title: str
    program: str
    package: str | None  # pinned: name@version on npm, name==version on PyPI, or None if it is on neither
    secrets: tuple[str, ...]  # the variables that may hold its key; the first that is set is used
    endpoint: str  # its usual provider's base URL
    paths: tuple[str, ...]  # under the base URL, globs of all that the gateway lets through
    launch: Callable[[Call], Launch]
    read: Callable[[Finished], Report]
    state: tuple[str, ...]  # where in the home it looks for settings; emptied before every call
    headers: Callable[[Agent, str], Mapping[str, str]] = bearer  # how the gateway sends the real key
    subscriptions: tuple[str, ...] = ()  # those of `secrets` that are not billed by the call
    endpoint_variable: str | None = None  # in the engine's environment, replaces `endpoint`
    env_prefixes: tuple[str, ...] = ()  # of variables that steer it, which a repo's "env" may not set
    default_model: str | None = None  # None: it chooses
    other_models: tuple[str, ...] = ()  # of its usual provider, to judge a change that it built; the best first
    set_aside: tuple[str, ...] = ()  # what it would obey or rewrite at the top of the checkout, whatever its flags
    node: int | None = None  # the oldest Node that runs it, if it needs a newer one than 20
    helpers: Mapping[str, str] = field(default_factory=dict)  # programs that its tools use, and their apt packages
    builds: bool = True  # False: it has no tools, and only answers in text
    login_hint: str = ""
    install_hint: str = ""  # where there is no package
    no_gateway: str | None = None  # why it cannot work through the gateway, and so is never started
