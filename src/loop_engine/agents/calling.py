"""One call of one agent, in the sandbox."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from loop_engine.agents import command
from loop_engine.agents.choosing import can_build, has_key, held_keys, pinned
from loop_engine.agents.cli import Answer, Call, Cli
from loop_engine.agents.outcome import Refusal, conclude, how_to_log_in
from loop_engine.agents.patience import Patience, refusal_at
from loop_engine.agents.programs import locate
from loop_engine.agents.table import CLIS
from loop_engine.agents.traces import clear_settings, set_aside
from loop_engine.model.reason import Reason
from loop_engine.model.result import Usage
from loop_engine.model.task import Agent
from loop_engine.sandbox import Room, Sandbox, Upstream
from loop_engine.sandbox.box import HOME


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
    return lack(agent, os.environ)


def lack(agent: Agent, env: Mapping[str, str]) -> Reason | None:
    """The program or the key that it does not have."""
    if not agent.uses_model:
        return command.problem(agent)
    cli = CLIS[agent.cli]
    if cli.no_gateway:
        return Reason("agent-missing", f"{cli.title} cannot work through the gateway: {cli.no_gateway}.")
    # The key comes first, since a runner installs no CLI that has none.
    if not has_key(agent, held_keys(env)):
        text = f"{agent.name} has no key, and a CLI's own login is out of its sight. {how_to_log_in(cli, agent)}"
        return Reason("agent-login", text)
    return found if isinstance(found := locate(cli), Reason) else None


def call(agent: Agent, request: Request, sandbox: Sandbox) -> Answer:
    if reason := problem(agent, sandbox):
        return Answer("", Usage(), reason)
    if not (request.read_only or can_build(agent)):
        return Answer("", Usage(), Reason("agent-model", f"{agent.name} only answers in text, so it cannot build."))
    if agent.uses_model:
        return _call_model(CLIS[agent.cli], pinned(agent, held_keys(os.environ)), request, sandbox)
    finished = sandbox.run(
        agent.command,
        request.room,
        timeout=request.seconds,
        env=request.env,
        bins=request.bins,
        stdin=request.prompt,
        read_only=request.read_only,
    )
    return command.read(finished)


def upstream_of(cli: Cli, agent: Agent, env: Mapping[str, str]) -> Upstream:
    url = agent.endpoint or env.get(cli.endpoint_variable or "", "").strip() or cli.endpoint
    return Upstream(url, cli.headers(agent, env[agent.secret].strip()) if agent.secret else {}, cli.paths)


def _call_model(cli: Cli, agent: Agent, request: Request, sandbox: Sandbox) -> Answer:
    program, room = locate(cli), request.room
    assert not isinstance(program, Reason)
    clear_settings(room.home)
    counts_true_dollars = agent.is_billed and not (agent.endpoint or agent.prices)
    with (
        sandbox.fence(upstream_of(cli, agent, os.environ), request.hosts) as fence,
        set_aside(room, cli.set_aside),
    ):
        launch = cli.launch(
            Call(
                agent,
                request.prompt,
                agent.model or cli.default_model,
                fence.url,
                fence.placeholder,
                str(room.home if sandbox.problem else HOME),
                request.seconds,
                request.read_only,
                request.usd_left if counts_true_dollars else None,
                confined=not sandbox.problem,
            )
        )
        finished = sandbox.run(
            [*program, *launch.args],
            room,
            timeout=request.seconds,
            env={**_harmless(request.env, cli), **launch.env},
            bins=request.bins,
            stdin=request.prompt if launch.stdin is None else launch.stdin,
            fence=fence,
            read_only=request.read_only,
            home_files=launch.home_files,
            until=Patience(fence).has_run_out,
        )
        refusal, served = refusal_at(fence), fence.successes > 0
        if finished.exit_code is None and fence.awaits_reply and not (served or refusal or sandbox.cancelled):
            refusal = Refusal(504, body="It never replied.")
        answer = conclude(cli, agent, finished, refusal, datetime.now(UTC), served)
        return replace(answer, refused_hosts=fence.refused)


def _harmless(env: Mapping[str, str], cli: Cli) -> dict[str, str]:
    """The repo's variables, less those that would steer the CLI."""
    own = ("HOME", cli.endpoint_variable, *cli.secrets)
    return {name: value for name, value in env.items() if name not in own and not name.startswith(cli.env_prefixes)}
