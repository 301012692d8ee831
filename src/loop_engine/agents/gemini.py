"""Google's Gemini CLI."""

import json

from loop_engine.agents.cli import Call, Cli, Launch, Report, Tokens
from loop_engine.agents.events import Event, count_at, events, last, of_type, text_at
from loop_engine.sandbox import Finished

_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"maxAttempts": 3, "enableAutoUpdate": False},
    "advanced": {"ignoreLocalEnv": True},  # a repo's .env could replace the system prompt
}
# Plan mode is not read-only: the model may leave it, and nobody is asked.
_READ_ONLY = """\
[[rule]]
toolName = ["write_file", "replace", "run_shell_command", "enter_plan_mode", "exit_plan_mode", "invoke_agent"]
decision = "deny"
priority = 999
"""
_DENIED = ("tool_not_registered", "policy_violation")
_STATUS_BY_EXIT_CODE: dict[int | None, int] = {status % 256: status for status in (400, 401, 403, 429, 500, 503, 529)}


def _launch(call: Call) -> Launch:
    # --skip-trust starts it in a folder whose hooks and servers it still does not trust.
    args = ["-o", "stream-json", "--skip-trust", "-m", call.model or ""]
    files = {".gemini/settings.json": json.dumps(_SETTINGS)}
    if call.read_only:
        files[".gemini/read-only.toml"] = _READ_ONLY
    args += ["--policy", f"{call.home}/.gemini/read-only.toml"] if call.read_only else ["--approval-mode", "yolo"]
    env = {"GEMINI_API_KEY": call.key, "GOOGLE_GEMINI_BASE_URL": call.url, "GEMINI_CLI_NO_RELAUNCH": "true"}
    return Launch(args, env, files)


def _read(finished: Finished) -> Report:
    found = events(finished.stdout)
    if not (result := last(found, "result")):
        return Report()
    given, total = count_at(result, "stats.input_tokens"), count_at(result, "stats.total_tokens")
    names = {text_at(use, "tool_id"): text_at(use, "tool_name") for use in of_type(found, "tool_use")}
    refused = (each for each in of_type(found, "tool_result") if text_at(each, "error.type") in _DENIED)
    return Report(
        text=_last_words(found),
        error=None if result.get("status") == "success" else text_at(result, "error.message") or "It failed.",
        status=_STATUS_BY_EXIT_CODE.get(finished.exit_code),
        # Only the total has the thoughts, which are billed as output.
        tokens=Tokens(
            given, max(total - given, count_at(result, "stats.output_tokens")), count_at(result, "stats.cached")
        ),
        denied=tuple(filter(None, (names.get(text_at(each, "tool_id")) for each in refused))),
    )


def _last_words(found: list[Event]) -> str:
    pieces: list[str] = []
    for event in found:
        if event.get("type") == "tool_result":
            pieces.clear()
        elif event.get("type") == "message" and event.get("role") == "assistant":
            pieces.append(text_at(event, "content") or "")
    return "".join(pieces)


CLI = Cli(
    title="Gemini CLI",
    program="gemini",
    package="@google/gemini-cli@0.72.0",
    secrets=("GEMINI_API_KEY",),
    endpoint="https://generativelanguage.googleapis.com",
    endpoint_variable="GOOGLE_GEMINI_BASE_URL",
    paths=tuple(f"/v1beta/models/*:{verb}" for verb in ("streamGenerateContent", "generateContent")),
    headers=lambda agent, key: {"x-goog-api-key": key},
    launch=_launch,
    read=_read,
    state=(".gemini",),
    set_aside=(".gemini",),  # no setting stops it from loading a .env there
    env_prefixes=("GEMINI_", "GOOGLE_GENAI_", "GOOGLE_API_KEY"),
    default_model="gemini-3.1-pro-preview",  # with none, it first pays another model to choose
    other_models=("gemini-3.1-pro-preview", "gemini-2.5-pro"),
)
