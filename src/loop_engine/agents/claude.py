"""Claude Code."""

from collections.abc import Mapping

from loop_engine.agents.cli import Call, Cli, Launch, Report, Tokens, anthropic_key, bearer
from loop_engine.agents.events import count_at, events, last, list_at, number_at, text_at, tokens_in
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished

_SUBSCRIPTION, _PROXY_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"
_BUILD = ("--permission-mode", "acceptEdits", "--allowedTools", "Bash")
_READ = ("--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob")


def _is_logged_in(agent: Agent) -> bool:
    return agent.secret == _SUBSCRIPTION or (agent.subscription and not agent.endpoint)


def _headers(agent: Agent, key: str) -> Mapping[str, str]:
    if _is_logged_in(agent) or agent.secret == _PROXY_TOKEN:
        return bearer(agent, key)
    return anthropic_key(agent, key)


def _launch(call: Call) -> Launch:
    # Without the last three, the repo's hooks and MCP servers run.
    args = ["-p", "--output-format", "json", "--setting-sources", "user", "--strict-mcp-config"]
    args += _READ if call.read_only else _BUILD
    env = {
        _SUBSCRIPTION if _is_logged_in(call.agent) else "ANTHROPIC_API_KEY": call.key,
        "ANTHROPIC_BASE_URL": call.url,
        "CLAUDE_CODE_MAX_RETRIES": "3",  # by default it retries even a bad key for three minutes
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    if call.model:
        args += ["--model", call.model]
    if call.model and call.agent.endpoint:  # which has none of Anthropic's models for side work
        env |= {f"ANTHROPIC_DEFAULT_{size}_MODEL": call.model for size in ("HAIKU", "SONNET", "OPUS")}
    if call.usd_left is not None:
        args += ["--max-budget-usd", f"{max(call.usd_left, 1e-6):.6f}"]
    return Launch(args, env)


def _read(finished: Finished) -> Report:
    if not (result := last(events(finished.stdout), "result")):
        return Report()
    said = text_at(result, "result") or " ".join(map(str, list_at(result, "errors")))
    return Report(
        text=said,
        error=said if result.get("is_error") else None,
        status=count_at(result, "api_error_status") or None,
        code="over-budget" if result.get("subtype") == "error_max_budget_usd" else None,
        tokens=_tokens(result),
        usd=number_at(result, "total_cost_usd"),
        denied=denials(result),
    )


def _tokens(result: Mapping[str, object]) -> Tokens | None:
    """`usage` leaves out what subagents and side calls used."""
    if not isinstance(models := result.get("modelUsage"), dict):
        return None
    return tokens_in(
        models.values(),
        fresh=["inputTokens", "cacheCreationInputTokens"],
        cached="cacheReadInputTokens",
        output=["outputTokens"],
    )


def denials(result: object) -> tuple[str, ...]:
    return tuple(filter(None, (text_at(each, "tool_name") for each in list_at(result, "permission_denials"))))


CLI = Cli(
    title="Claude Code",
    program="claude",
    package="@anthropic-ai/claude-code@2.1.358",
    secrets=("ANTHROPIC_API_KEY", _SUBSCRIPTION, _PROXY_TOKEN),
    subscriptions=(_SUBSCRIPTION,),
    login_hint=f"`claude setup-token` prints a subscription's {_SUBSCRIPTION}.",
    endpoint="https://api.anthropic.com",
    endpoint_variable="ANTHROPIC_BASE_URL",
    paths=("/v1/messages",),
    headers=_headers,
    launch=_launch,
    read=_read,
    state=(".claude", ".claude.json"),
    env_prefixes=("ANTHROPIC_", "CLAUDE_"),
    other_models=("opus", "sonnet"),
)
