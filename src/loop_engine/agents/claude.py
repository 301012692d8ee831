"""Claude Code."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from loop_engine.agents.cli import Answer, Launch
from loop_engine.checks.bench import tail
from loop_engine.model.reason import Reason
from loop_engine.model.result import Amount, Count, Usage
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished

USES_MODEL = True
PACKAGE: str | None = "@anthropic-ai/claude-code@2.1.358"
SECRETS: tuple[str, ...] = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN")

_HOW_TO_LOG_IN = "Set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN to the token that `claude setup-token` prints."
_FLAGS = (
    *("-p", "--output-format", "json", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"),
    # Otherwise the repo's hooks and MCP servers run.
    *("--setting-sources", "user", "--strict-mcp-config"),
)


@dataclass(frozen=True)
class _Tokens:
    input_tokens: Count
    output_tokens: Count
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0


@dataclass(frozen=True)
class _Output:
    is_error: bool
    result: str = ""
    errors: list[str] = field(default_factory=list)
    terminal_reason: str = ""
    api_error: str | None = None
    api_error_status: int | None = None
    total_cost_usd: Amount | None = None
    usage: _Tokens | None = None


def problem(agent: Agent, env: Mapping[str, str]) -> Reason | None:
    if shutil.which("claude") is None:
        return Reason("agent-missing", "`claude` is not on PATH. Run `npm install -g @anthropic-ai/claude-code`.")
    if not any(env.get(name) for name in SECRETS):
        return Reason("agent-login", f"Claude Code has no key, and its own login is out of sight. {_HOW_TO_LOG_IN}")
    return None


def launch(agent: Agent, env: Mapping[str, str], usd_left: float | None) -> Launch:
    argv = [shutil.which("claude") or "claude", *_FLAGS]
    if agent.model:
        argv += ["--model", agent.model]
    if usd_left is not None:
        argv += ["--max-budget-usd", f"{usd_left:.6f}"]
    passed = {name: env[name] for name in (*SECRETS, "ANTHROPIC_BASE_URL") if env.get(name)}
    # By default it retries even a bad key for three minutes.
    return Launch(argv, passed | {"CLAUDE_CODE_MAX_RETRIES": "3", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})


def read(finished: Finished) -> Answer:
    try:
        output = msgspec.json.decode(finished.stdout.strip().rpartition("\n")[2], type=_Output)
    except msgspec.DecodeError:
        said = tail(finished.stderr or finished.stdout, 1000)
        return Answer("", Usage(1, None, None), Reason("agent-failed", f"Claude Code gave no result. {said}".strip()))
    usage = Usage(1, sum(vars(output.usage).values()) if output.usage else None, output.total_cost_usd)
    return Answer("", usage, _failure(output)) if output.is_error else Answer(output.result, usage)


def _failure(output: _Output) -> Reason:
    said, status = output.result or " ".join(output.errors), output.api_error_status
    if output.terminal_reason == "budget_exhausted":
        return Reason("over-budget", said)
    if status in (401, 403) or output.api_error == "no_credential":
        return Reason("agent-login", f"{said}. {_HOW_TO_LOG_IN}")
    if status == 404:
        return Reason("agent-model", f'{said} Correct the job\'s "agent".')
    if status == 429:
        return Reason("agent-quota", said)
    if output.terminal_reason == "api_error" and (status is None or status >= 500):
        return Reason("agent-outage", said)
    return Reason("agent-failed", said)
