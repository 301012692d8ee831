"""Which agents a job gets, and which variable holds each one's key."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from loop_engine.agents.table import CLIS
from loop_engine.model import secrets
from loop_engine.model.config import AgentEntry, Job, Settings
from loop_engine.model.task import Agent

BUILT_IN = tuple(CLIS)
ANY_BUILDER, ANY_JUDGE = "a coding agent", "a judge"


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


def why_unknown(name: str, settings: Settings) -> tuple[str, str]:
    """The cause and the fix, for a name that does not resolve."""
    head, clis = name.partition(":")[0].strip(), ", ".join(BUILT_IN)
    if (entry := settings.agents.get(name) or settings.agents.get(head)) is None:
        return (
            f'There is no agent called "{name}".',
            f'Use one of {clis}, or an entry of "agents" in loop-settings.json.',
        )
    if entry.command:
        return f'"{head}" is a command, which takes no model.', f'Write "{head}".'
    return f'The "cli" of the agent "{head}" is "{entry.cli}", and there is no such CLI.', f"Use one of {clis}."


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


def held_keys(env: Mapping[str, str]) -> frozenset[str]:
    return frozenset(name for name, value in env.items() if value.strip())


def keys_present(env: Mapping[str, str]) -> frozenset[str]:
    """The names of the secrets that are set. On Actions plan is told the names, and holds no key."""
    return held_keys(env).union(env.get(secrets.KEYS, "").split())


def secret_names(job: Job, settings: Settings) -> tuple[str, ...]:
    """Every variable that could hold a key for the job's builders and judges."""
    judging = _named(job.judge or BUILT_IN, settings) if "judge" in job.steps else ()
    building = _named(job.agent or BUILT_IN, settings)
    return _keys_of((*building, *judging))


def keys_needed(job: Job, settings: Settings) -> dict[str, tuple[str, ...]]:
    """For each agent that the job depends on, the variables of which one must be set."""
    named = _named((*job.agent, *(job.judge if "judge" in job.steps else ())), settings)
    needed = {agent.name: _keys_of([agent]) for agent in named}
    if not job.agent:
        needed[ANY_BUILDER] = _keys_of(chain_of(job, settings))
    elif "judge" in job.steps and not any(agent.uses_model for agent in named) and not job.judge:
        needed[ANY_JUDGE] = _keys_of(_named(BUILT_IN, settings))
    return {label: names for label, names in needed.items() if names}


def _keys_of(agents: Iterable[Agent]) -> tuple[str, ...]:
    started = (agent for agent in agents if agent.uses_model and not CLIS[agent.cli].no_gateway)
    return tuple(dict.fromkeys(name for agent in started for name in key_names(agent)))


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
    others = list(filter(None, (_unlike(own, agent) for agent in present)))
    # The first builder is the likeliest to have made the change, so its CLI comes last in both groups.
    first = own[0].cli if own else None
    chain = [agent for group in (others, own) for agent in sorted(group, key=lambda each: each.cli == first)]
    distinct: dict[tuple[str | None, ...], Agent] = {}
    for agent in chain:
        distinct.setdefault((agent.cli, agent.endpoint, agent.secret, _model_of(agent)), agent)
    return tuple(distinct.values()) or built_in[:1]


def _unlike(builders: Collection[Agent], agent: Agent) -> Agent | None:
    """The agent, with the best of its models that no builder uses."""
    head, models = agent.name.partition(":")[0], () if agent.endpoint else CLIS[agent.cli].other_models
    variants = (agent, *(replace(agent, name=f"{head}:{model}", model=model, prices=None) for model in models))
    return next((each for each in variants if not any(_may_be_one_model(each, other) for other in builders)), None)


def _may_be_one_model(one: Agent, other: Agent) -> bool:
    """An alias is part of the full name: opus, claude-opus-5."""
    return _model_of(one) in _model_of(other) or _model_of(other) in _model_of(one)


def _model_of(agent: Agent) -> str:
    """A CLI that is left to itself takes its best."""
    cli = CLIS[agent.cli]
    return (agent.model or cli.default_model or next(iter(cli.other_models), agent.cli)).lower()


def _named(names: Iterable[str], settings: Settings) -> tuple[Agent, ...]:
    return tuple(filter(None, (resolve(name, settings) for name in names)))


def _with_keys(agents: Iterable[Agent], keys: Collection[str]) -> tuple[Agent, ...]:
    return tuple(agent for agent in agents if has_key(agent, keys))
