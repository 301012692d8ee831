"""Which agents a job gets, and which variable holds each one's key."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from loop_engine.agents.table import CLIS
from loop_engine.model import secrets
from loop_engine.model.config import AgentEntry, Job, Settings
from loop_engine.model.task import Agent

BUILT_IN = tuple(CLIS)


def resolve(name: str, settings: Settings) -> Agent | None:
    """An entry or a CLI, either perhaps followed by a colon and a model."""
    head, _, model = (name, "", "") if name in settings.agents else (part.strip() for part in name.partition(":"))
    entry = settings.agents.get(head) or AgentEntry(cli=head)
    if entry.command:
        return None if model else Agent(name, "command", command=entry.command)
    if (cli := (entry.cli or "").lower()) not in CLIS:
        return None
    subscription = bool(entry.subscription) or entry.secret in CLIS[cli].subscriptions
    return Agent(name, cli, model or entry.model, (), entry.endpoint, entry.secret, subscription, entry.prices)


def can_build(agent: Agent) -> bool:
    return not agent.uses_model or CLIS[agent.cli].builds


def chain_of(job: Job, settings: Settings) -> tuple[Agent, ...]:
    """Every agent that could build for the job, whatever keys there are."""
    return _named(job.agent, settings) if job.agent else tuple(filter(can_build, _named(BUILT_IN, settings)))


def key_names(agent: Agent) -> tuple[str, ...]:
    """The variables of which it needs one. A CLI's own key never goes to another endpoint unasked."""
    if agent.secret:
        return (agent.secret,)
    if agent.endpoint or not agent.uses_model:
        return ()
    cli = CLIS[agent.cli]
    return cli.subscriptions if agent.subscription and cli.subscriptions else cli.secrets


def has_key(agent: Agent, keys: Collection[str]) -> bool:
    """Or needs none."""
    return not (names := key_names(agent)) or any(name in keys for name in names)


def pinned(agent: Agent, keys: Collection[str]) -> Agent:
    if (secret := next((name for name in key_names(agent) if name in keys), None)) is None:
        return agent
    return replace(agent, secret=secret, subscription=agent.subscription or secret in CLIS[agent.cli].subscriptions)


def keys_present(env: Mapping[str, str]) -> frozenset[str]:
    """The names of the secrets that are set. On Actions plan is told the names, and holds no key."""
    return frozenset({name for name, value in env.items() if value.strip()} | set(env.get(secrets.KEYS, "").split()))


def secret_names(job: Job, settings: Settings) -> tuple[str, ...]:
    """Every variable that could hold a key for the job's builders and judges."""
    judging = _named(job.judge or BUILT_IN, settings) if "judge" in job.steps else ()
    building = _named(job.agent or BUILT_IN, settings)
    return tuple(dict.fromkeys(name for agent in (*building, *judging) for name in key_names(agent)))


def secrets_in(
    env: Mapping[str, str], settings: Settings | None = None, agents: Iterable[Agent] = ()
) -> tuple[str, ...]:
    """The values of every secret that this process holds."""
    own = [entry.secret for entry in settings.agents.values()] if settings else []
    names = (*(name for cli in CLIS.values() for name in cli.secrets), *own, *(agent.secret for agent in agents))
    values = (env.get(name, "").strip() for name in (*names, *secrets.CONFIDENTIAL) if name)
    return tuple(dict.fromkeys(filter(None, values)))


def builders(job: Job, settings: Settings, keys: frozenset[str]) -> tuple[Agent, ...]:
    chain = chain_of(job, settings)
    if not job.agent:
        # With no key at all the first stays, to say what to set.
        chain = _with_keys(chain, keys) or chain[:1]
    return tuple(pinned(agent, keys) for agent in chain)


def judges(job: Job, settings: Settings, keys: frozenset[str]) -> tuple[Agent, ...]:
    if "judge" not in job.steps:
        return ()
    if job.judge:
        return tuple(pinned(agent, keys) for agent in _named(job.judge, settings))
    own = [agent for agent in builders(job, settings, keys) if agent.uses_model]
    built_in = _named(BUILT_IN, settings)
    present = [pinned(agent, keys) for agent in _with_keys((*built_in, *own), keys)]
    others = [agent for agent in _each_model(present) if not any(_may_be_one_model(agent, each) for each in own)]
    # The first builder is the likeliest to have made the change, so its CLI comes last in both groups.
    first = own[0].cli if own else None
    chain = [agent for group in (others, own) for agent in sorted(group, key=lambda each: each.cli == first)]
    distinct: dict[Agent, Agent] = {}
    for agent in chain:
        distinct.setdefault(replace(agent, name=""), agent)
    return tuple(distinct.values()) or built_in[:1]


def _each_model(agents: Iterable[Agent]) -> Iterator[Agent]:
    for agent in agents:
        yield agent
        for model in () if agent.endpoint else CLIS[agent.cli].other_models:
            if not _may_be_one_model(agent, other := replace(agent, model=model)) or agent.model:
                yield replace(other, name=f"{agent.name.partition(':')[0]}:{model}", prices=None)


def _may_be_one_model(one: Agent, other: Agent) -> bool:
    """An alias is part of the full name: opus, claude-opus-5. A CLI left to itself takes its best."""
    first, second = (
        (agent.model or cli.default_model or next(iter(cli.other_models), agent.cli)).lower()
        for agent in (one, other)
        for cli in [CLIS[agent.cli]]
    )
    return first in second or second in first


def _named(names: Iterable[str], settings: Settings) -> tuple[Agent, ...]:
    return tuple(filter(None, (resolve(name, settings) for name in names)))


def _with_keys(agents: Iterable[Agent], keys: Collection[str]) -> tuple[Agent, ...]:
    return tuple(agent for agent in agents if has_key(agent, keys))
