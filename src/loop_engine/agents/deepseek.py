"""DeepSeek Harness."""

import json

from loop_engine.agents.cli import Call, Cli, Launch, Report, anthropic_key
from loop_engine.agents.events import count_at, events, last, of_type, text_at, tokens_in
from loop_engine.sandbox import Finished

# No setting stops it from loading the repo's .env, and it will not start if that sets PYTHONPATH or the like.
_PRELOAD = """\
delete process.env.NODE_OPTIONS;
const fs = require("fs"), read = fs.readFileSync, dotEnv = process.cwd() + "/.env";
fs.readFileSync = (path, ...rest) => (path === dotEnv ? "" : read(path, ...rest));
require("module").syncBuiltinESMExports();
"""
_OFF = (
    *("session-log-deepseek", "plugin-package-inventory-deepseek"),  # sent along with every request
    *("session-title-llm", "tool-subagent", "tool-subagent-fork", "tool-workflow"),  # their tokens are not reported
    *("agent-instructions", "skill-filesystem", "tool-web"),
)
_DENIED = ("Error: [sandbox: file access denied", "Error: unknown tool")


def _launch(call: Call) -> Launch:
    patch = [
        *({"id": plugin, "disabled": True} for plugin in (*_OFF, *(["tool-bash"] if call.read_only else []))),
        {"id": "agent-default-model", "config": {"provider": "deepseek-official", "model": call.model}},
        {"id": "llm-deepseek", "config": {"retryPolicy": {"mode": "normal", "maxRetries": 2}}},
    ]
    env = {
        "NODE_OPTIONS": f'--require "{call.home}/.dsh/preload.cjs"',
        "DEEPSEEK_BASE_URL": call.url,
        "DEEPSEEK_API_KEY": call.key,
        "DSH_HOME": f"{call.home}/.dsh",
        # The mode between these starts a sandbox of its own, in which builds cannot write to their caches.
        "DSH_PERMISSION_MODE": "read-only" if call.read_only else "danger-full-access",
        "DSH_TELEMETRY_DISABLED": "1",
    }
    files = {".dsh/preload.cjs": _PRELOAD, ".dsh/loops.yml": json.dumps(patch)}
    return Launch(["--profile", "headless", "--patch", f"{call.home}/.dsh/loops.yml", "--json"], env, files)


def _read(finished: Finished) -> Report:
    found = events(finished.stdout)
    statuses = of_type(found, "status")
    end = next((each.get("reason") for each in reversed(statuses) if each.get("phase") == "turn_end"), None)
    kind = text_at(end, "kind")
    used = [each["usage"] for each in statuses if "usage" in each]
    tokens = tokens_in(
        used, fresh=["inputTokens", "cacheWriteTokens"], cached="cacheReadTokens", output=["outputTokens"]
    )
    names = {text_at(use, "callId"): text_at(use, "tool") for use in of_type(found, "tool_call")}
    failed = (each for each in of_type(found, "tool_result") if each.get("status") == "error")
    refused = (each for each in failed if (text_at(each, "result") or "").startswith(_DENIED))
    return Report(
        text=text_at(last(found, "final"), "text") if kind == "completed" else None,
        error=None if kind in ("completed", None) else text_at(end, "error.message") or f"It stopped early ({kind})",
        status=count_at(end, "error.status") or None,
        code="agent-outage" if text_at(end, "error.code") in ("TRANSPORT", "TIMEOUT") else None,
        tokens=tokens if used else None,
        denied=tuple(filter(None, (names.get(text_at(each, "callId")) for each in refused))),
    )


CLI = Cli(
    title="DeepSeek Harness",
    program="dsh",
    package="deepseek-harness-runtime-bin==0.2.1rc2",
    secrets=("DEEPSEEK_API_KEY",),
    endpoint="https://api.deepseek.com/anthropic",
    endpoint_variable="DEEPSEEK_BASE_URL",
    paths=("/v1/messages",),
    headers=anthropic_key,
    launch=_launch,
    read=_read,
    state=(".dsh", ".agents"),
    env_prefixes=("DSH_", "DEEPSEEK_"),
    default_model="deepseek-flash",
    other_models=("deepseek-v4-pro", "deepseek-flash"),
)
