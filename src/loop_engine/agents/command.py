"""Any program as an agent: the prompt is its stdin and the answer its stdout."""

import shutil

from loop_engine.agents.cli import Answer
from loop_engine.agents.outcome import TIMEOUT, TOO_MUCH_OUTPUT, could_not_start
from loop_engine.checks.bench import tail
from loop_engine.model.reason import Reason
from loop_engine.model.result import Usage
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished


def problem(agent: Agent) -> Reason | None:
    # Any other name may be one that the repo holds or its set-up installs.
    if agent.command[0].startswith("/") and shutil.which(agent.command[0]) is None:
        return missing(f"{agent.command[0]} is not an executable file")
    return None


def read(finished: Finished) -> Answer:
    said = tail(finished.stderr or finished.stdout, 1000)
    if finished.flooded:
        return Answer("", Usage(agent_calls=1), TOO_MUCH_OUTPUT, finished.seconds)
    if finished.exit_code is None:
        return Answer(finished.stdout, Usage(agent_calls=1), TIMEOUT, finished.seconds)
    if could_not_start(finished):
        return Answer("", Usage(), missing(said.removeprefix("bwrap: execvp").strip() or "A program was not found"))
    failure = Reason("agent-failed", f"The agent exited with {finished.exit_code}. {said}".strip())
    return Answer(finished.stdout, Usage(agent_calls=1), failure if finished.exit_code else None, finished.seconds)


def missing(detail: str) -> Reason:
    fix = (
        'Install it, or correct "agents" in loop-settings.json, where a relative path starts in the target\'s checkout.'
    )
    return Reason("agent-missing", f"{detail}. {fix}")
