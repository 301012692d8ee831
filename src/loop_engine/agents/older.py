"""The interface from before the gateway, for callers that do not use `calling` yet."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from loop_engine.agents import command, table
from loop_engine.agents.choosing import has_key, keys_present, pinned
from loop_engine.agents.cli import Answer, Call, Cli
from loop_engine.agents.outcome import conclude, how_to_log_in
from loop_engine.agents.programs import locate
from loop_engine.model.reason import Reason
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished


@dataclass
class _Launch:
    argv: list[str]
    env: Mapping[str, str]


class _Older:
    def __init__(self, cli: Cli | None) -> None:
        self.cli, self.USES_MODEL = cli, cli is not None
        self.builds = cli is None or cli.builds
        self.PACKAGE, self.SECRETS = (cli.package, cli.secrets) if cli else (None, ())

    def problem(self, agent: Agent, env: Mapping[str, str]) -> Reason | None:
        if not self.cli:
            return command.problem(agent)
        if isinstance(found := locate(self.cli), Reason):
            return found
        return None if has_key(agent, keys_present(env)) else Reason("agent-login", how_to_log_in(self.cli, agent))

    def launch(self, agent: Agent, env: Mapping[str, str], usd_left: float | None) -> _Launch:
        if not self.cli or isinstance(found := locate(self.cli), Reason):
            return _Launch(list(agent.command), {})
        agent = pinned(agent, keys_present(env))
        url, key = env.get(self.cli.endpoint_variable or "", self.cli.endpoint), env.get(agent.secret or "", "")
        launch = self.cli.launch(Call(agent, "", agent.model, url, key, "", 0, False, usd_left))
        return _Launch([*found, *launch.args], launch.env)

    def read(self, finished: Finished) -> Answer:
        if not self.cli:
            return command.read(finished)
        return conclude(self.cli, Agent("", ""), finished, None, datetime.now(UTC))


CLIS = {"command": _Older(None), **{name: _Older(cli) for name, cli in table.CLIS.items()}}
