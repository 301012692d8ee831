"""GitHub Copilot CLI, with a provider's key. Its GitHub login would put a GitHub token in the sandbox."""

import re

from loop_engine.agents.cli import Call, Cli, Launch, Report, Tokens
from loop_engine.agents.events import at, count_at, events, last, of_type, text_at
from loop_engine.sandbox import Finished

# The repo's hooks, plugins and MCP servers run only with --trust-folder or COPILOT_ALLOW_ALL=true.
_FLAGS = ("--output-format=json", "--allow-all-tools", "--no-ask-user", "--no-custom-instructions", "--no-auto-update")
_BUILD = ("--allow-all-paths", "--allow-all-urls")  # the sandbox decides these
_READ = ("--available-tools=view,grep,rg,glob", "--deny-tool=write", "--deny-tool=shell")
_WITHHELD = re.compile(r"Tool '([\w-]+)' does not exist")


def _launch(call: Call) -> Launch:
    model = call.model or ""
    env = {
        "COPILOT_OFFLINE": "true",
        "COPILOT_MODEL": model,
        "COPILOT_PROVIDER_BASE_URL": call.url,
        "COPILOT_PROVIDER_API_KEY": call.key,
        "COPILOT_PROVIDER_WIRE_API": "responses" if re.match(r"gpt-[5-9]", model) else "completions",
        # Its events count no tokens, but its traces do. --usage-output-file would replace /dev/stderr with a file.
        "COPILOT_OTEL_FILE_EXPORTER_PATH": "/dev/fd/2",
    }
    return Launch([*_FLAGS, *(_READ if call.read_only else _BUILD)], env)


def _read(finished: Finished) -> Report:
    found = events(finished.stdout)
    done = last(found, "result").get("exitCode") == 0
    error = {} if done else last(found, "session.error")
    said = text_at(error, "data.message")
    own = [event for event in found if not event.get("agentId") and not at(event, "data.parentToolCallId")]
    faults = (text_at(each, "data.error.message") or "" for each in of_type(found, "tool.execution_complete"))
    return Report(
        text=text_at(last(own, "assistant.message"), "data.content") if done else None,
        error=said,
        status=count_at(error, "data.statusCode") or None,
        code="agent-outage" if said and said.startswith("Could not connect") else None,
        tokens=_tokens(finished.stderr),
        denied=tuple(match[1] for match in map(_WITHHELD.match, faults) if match),
    )


def _tokens(traces: str) -> Tokens | None:
    spans = (span.get("attributes") for span in of_type(events(traces), "span"))
    requests = [
        {name.removeprefix("gen_ai.usage.").replace(".", "_"): value for name, value in span.items()}
        for span in spans
        if isinstance(span, dict) and span.get("gen_ai.operation.name") == "chat"
    ]
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens")
    return Tokens(*(sum(count_at(each, name) for each in requests) for name in names)) if requests else None


CLI = Cli(
    title="Copilot CLI",
    program="copilot",
    package="@github/copilot@1.0.102",
    secrets=("COPILOT_PROVIDER_API_KEY",),
    login_hint="That is an OpenAI key, unless you name another endpoint. "
    "A Copilot subscription's GitHub login cannot work through the gateway, so no GitHub token is used.",
    endpoint="https://api.openai.com/v1",
    endpoint_variable="COPILOT_PROVIDER_BASE_URL",
    paths=("/chat/completions", "/responses"),
    launch=_launch,
    read=_read,
    state=(".copilot", ".cache/copilot", ".agents"),  # it runs the code that it unpacks in the cache
    env_prefixes=("COPILOT_", "GITHUB_COPILOT_", "OTEL_"),
    default_model="gpt-5.5",
    other_models=("gpt-5.5", "gpt-5.4"),
)
