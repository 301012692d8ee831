"""OpenCode, speaking OpenAI's Chat protocol."""

import json

from loop_engine.agents.cli import Call, Cli, Launch, Report
from loop_engine.agents.events import Event, count_at, events, last, number_at, of_type, text_at, tokens_in
from loop_engine.sandbox import Finished

_DISABLED = ("PROJECT_CONFIG", "MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "EXTERNAL_SKILLS", "CLAUDE_CODE")
# Without these it fetches its plugin library at every start.
_NOTHING_TO_INSTALL = {
    ".config/opencode/node_modules/.keep": "",
    ".config/opencode/package-lock.json": json.dumps(
        {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    ),
}


def _launch(call: Call) -> Launch:
    # Under its own provider's name it knows each model's prices and limits.
    name = "gateway" if call.agent.endpoint else "opencode"
    model = (call.model or "").removeprefix(f"{name}/")
    options = {"baseURL": call.url, "apiKey": call.key}
    config = {
        "provider": {name: {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {model: {}}}},
        # The plan agent is not read-only: its shell can write.
        "permission": dict.fromkeys(("edit", "bash", "task") if call.read_only else (), "deny"),
        "snapshot": False,
        "formatter": False,
        "lsp": False,
    }
    env = {f"OPENCODE_DISABLE_{what}": "1" for what in _DISABLED} | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    # With no title it pays the model for one.
    args = ["run", "--format", "json", "-m", f"{name}/{model}", "--title", "task", "--auto", "--pure"]
    return Launch(args, env, _NOTHING_TO_INSTALL)


def _read(finished: Finished) -> Report:
    found = events(finished.stdout)
    steps, error = [step.get("part") for step in of_type(found, "step_finish")], last(found, "error")
    tokens = tokens_in(
        steps,
        fresh=["tokens.input", "tokens.cache.write"],
        cached="tokens.cache.read",
        output=["tokens.output", "tokens.reasoning"],
    )
    stand_ins = (use for use in of_type(found, "tool_use") if text_at(use, "part.tool") == "invalid")
    return Report(
        text=_last_words(found) if steps else None,
        error=text_at(error, "error.data.message") or text_at(error, "error.name"),
        status=count_at(error, "error.data.statusCode") or None,
        tokens=tokens if steps else None,
        usd=round(sum(number_at(step, "cost") or 0 for step in steps), 6) or None,  # 0 where it knows no price
        denied=tuple(text_at(use, "part.state.input.tool") or "" for use in stand_ins if _is_withheld(use)),
    )


def _is_withheld(use: Event) -> bool:
    return "unavailable tool" in (text_at(use, "part.state.input.error") or "")


def _last_words(found: list[Event]) -> str:
    message = text_at(last(found, "step_finish"), "part.messageID")
    texts = (each for each in of_type(found, "text") if text_at(each, "part.messageID") == message)
    return "\n".join(text_at(each, "part.text") or "" for each in texts)


CLI = Cli(
    title="OpenCode",
    program="opencode",
    package="opencode-ai@1.19.5",
    secrets=("OPENCODE_API_KEY",),
    endpoint="https://opencode.ai/inference/openai/v1",
    paths=("/chat/completions",),
    launch=_launch,
    read=_read,
    state=(".opencode", *(f"{base}/opencode" for base in (".config", ".cache", ".local/share", ".local/state"))),
    set_aside=(".opencode", "opencode.json", "opencode.jsonc"),  # it runs plugins from these in spite of every flag
    helpers={"rg": "ripgrep"},  # or it fetches one from GitHub to search with
    env_prefixes=("OPENCODE_", "XDG_"),
    default_model="kimi-k2.7-code",
    other_models=("kimi-k2.7-code", "glm-5.3"),
)
