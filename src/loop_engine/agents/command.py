"""Any program as an agent: the prompt is its stdin and the answer its stdout."""

import shutil
from collections.abc import Mapping

from loop_engine.agents.cli import Answer, Launch
from loop_engine.checks.bench import tail
from loop_engine.model.reason import Reason
from loop_engine.model.result import Usage
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished

USES_MODEL = False
PACKAGE: str | None = None
SECRETS: tuple[str, ...] = ()


def problem(agent: Agent, env: Mapping[str, str]) -> Reason | None:
    # Any other name may be one that the repo holds or its set-up installs.
    if agent.command[0].startswith("/") and shutil.which(agent.command[0]) is None:
        return _missing(f"{agent.command[0]} is not an executable file")
    return None


def launch(agent: Agent, env: Mapping[str, str], usd_left: float | None) -> Launch:
    return Launch(list(agent.command))


def read(finished: Finished) -> Answer:
    said = tail(finished.stderr or finished.stdout, 1000)
    # 126 and 127 are a shell's way to say that it could not run a program.
    if said.startswith("bwrap: execvp") or finished.exit_code in (126, 127):
        return Answer("", Usage(), _missing(said.removeprefix("bwrap: execvp").strip() or "A program was not found"))
    failure = Reason("agent-failed", f"The agent exited with {finished.exit_code}. {said}".strip())
    return Answer(finished.stdout, Usage(agent_calls=1), failure if finished.exit_code else None)


def _missing(detail: str) -> Reason:
    return Reason("agent-missing", f'{detail}. Install it, or correct "agents" in loop-settings.json.')
