"""One call of one agent, in the sandbox."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from loop_engine.agents import CLIS
from loop_engine.agents.cli import Answer
from loop_engine.model.reason import Reason
from loop_engine.model.task import Agent
from loop_engine.sandbox import Room, Sandbox


@dataclass(frozen=True)
class Request:
    prompt: str
    room: Room
    seconds: float
    read_only: bool = False
    usd_left: float | None = None
    hosts: Sequence[str] = ()  # that a model agent may reach
    env: Mapping[str, str] = field(default_factory=dict)
    bins: Sequence[str] = ()


def problem(agent: Agent, sandbox: Sandbox) -> Reason | None:
    """Why it cannot start here."""
    if agent.uses_model and sandbox.wanted and sandbox.problem:
        fix = "To run it unconfined all the same, pass --no-sandbox."
        return Reason("no-sandbox", f"{agent.name} needs the sandbox, but {sandbox.problem}. {fix}")
    return CLIS[agent.cli].problem(agent, os.environ)


def call(agent: Agent, request: Request, sandbox: Sandbox) -> Answer:
    cli = CLIS[agent.cli]
    launch = cli.launch(agent, os.environ, request.usd_left)
    env = {**request.env, **launch.env}
    finished = sandbox.run(
        launch.argv, request.room, timeout=request.seconds, env=env, bins=request.bins, stdin=request.prompt
    )
    answer = replace(cli.read(finished), seconds=finished.seconds)
    if finished.exit_code is None:
        return replace(answer, failure=Reason("timeout", "The agent was ended when its time was up."))
    return answer
