"""Coding CLIs behind one interface. Adding one takes a module and a line in CLIS."""

from collections.abc import Mapping

from loop_engine.agents import claude, command
from loop_engine.agents.cli import Cli
from loop_engine.model import secrets
from loop_engine.model.config import Job, Settings
from loop_engine.model.task import Agent

CLIS: dict[str, Cli] = {"claude": claude, "command": command}
BUILT_IN = tuple(name for name in CLIS if name != "command")


def resolve(name: str, settings: Settings) -> Agent | None:
    if entry := settings.agents.get(name):
        return Agent(name, "command", command=entry.command)
    cli, _, model = (part.strip() for part in name.partition(":"))
    return Agent(name, cli.lower(), model or None) if cli.lower() in BUILT_IN else None


def chain_of(job: Job, settings: Settings) -> tuple[Agent, ...]:
    return tuple(filter(None, (resolve(name, settings) for name in job.agent or BUILT_IN)))


def secrets_in(env: Mapping[str, str]) -> tuple[str, ...]:
    """The values of every secret that this process holds."""
    names = (*(name for cli in CLIS.values() for name in cli.SECRETS), *secrets.CONFIDENTIAL)
    return tuple(filter(None, map(env.get, names)))


def secret_names(job: Job, settings: Settings) -> tuple[str, ...]:
    """Every variable that could hold a key for the job's builders and judges."""
    return tuple(dict.fromkeys(name for agent in chain_of(job, settings) for name in CLIS[agent.cli].SECRETS))


def keys_present(env: Mapping[str, str]) -> frozenset[str]:
    """The names of the secrets that are set. On Actions plan is told the names, and holds no key."""
    return frozenset({name for name, value in env.items() if value.strip()} | set(env.get(secrets.KEYS, "").split()))


def builders(job: Job, settings: Settings, keys: frozenset[str]) -> tuple[Agent, ...]:
    return chain_of(job, settings)


def judges(job: Job, settings: Settings, keys: frozenset[str]) -> tuple[Agent, ...]:
    names = (job.judge or BUILT_IN) if "judge" in job.steps else ()
    return tuple(filter(None, (resolve(name, settings) for name in names)))
