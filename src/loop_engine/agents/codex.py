"""OpenAI's Codex CLI."""

from loop_engine.agents.cli import Call, Cli, Launch, Report, Tokens
from loop_engine.agents.events import count_at, events, last, of_type, text_at
from loop_engine.sandbox import Finished

# It ignores OPENAI_BASE_URL. A repo's own .codex is ignored too, until someone trusts it.
# The prompt has the base's AGENTS.md. That in the checkout may be a builder's word to its judge.
_CONFIG = """\
model_provider = "gateway"
approval_policy = "never"
project_doc_max_bytes = 0
analytics.enabled = false
features.plugins = false

[model_providers.gateway]
name = "gateway"
base_url = "{url}"
env_key = "CODEX_API_KEY"
wire_api = "responses"
request_max_retries = 1
stream_max_retries = 2
"""


def _launch(call: Call) -> Launch:
    # Its own sandbox does not start inside ours, and it reads files only through its shell.
    mode = "read-only" if call.read_only and not call.confined else "danger-full-access"
    args = ["exec", "--json", "--skip-git-repo-check", "-s", mode, *(["-m", call.model] if call.model else [])]
    return Launch(args, {"CODEX_API_KEY": call.key}, {".codex/config.toml": _CONFIG.format(url=call.url)})


def _read(finished: Finished) -> Report:
    found = events(finished.stdout)
    # Events of the type "error" may be mere retries.
    if failed := last(found, "turn.failed"):
        return Report(error=text_at(failed, "error.message") or "The turn failed.")
    if not (usage := last(found, "turn.completed").get("usage")):
        return Report()
    items = (event["item"] for event in of_type(found, "item.completed") if isinstance(event.get("item"), dict))
    tokens = Tokens(*(count_at(usage, f"{kind}_tokens") for kind in ("input", "output", "cached_input")))
    return Report(text_at(last(items, "agent_message"), "text") or "", tokens=tokens)


CLI = Cli(
    title="Codex",
    program="codex",
    package="@openai/codex@0.177.3",
    secrets=("CODEX_API_KEY", "OPENAI_API_KEY"),
    endpoint="https://api.openai.com/v1",
    endpoint_variable="OPENAI_BASE_URL",
    paths=("/responses", "/responses/compact"),
    launch=_launch,
    read=_read,
    state=(".codex",),
    env_prefixes=("CODEX_",),
    other_models=("gpt-6.3-astra", "gpt-5.5"),
)
