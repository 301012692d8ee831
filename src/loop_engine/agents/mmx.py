"""MiniMax's API client. It has no tools, so it can frame or judge from the prompt alone, and never build."""

import json
import math

from loop_engine.agents.cli import Call, Cli, Launch, Report
from loop_engine.agents.events import Event, events, list_at, text_at, tokens_in
from loop_engine.sandbox import Finished

_LONGEST_ANSWER = 32_000  # tokens, thinking included; its own limit is 4,096
_CLASS_OF_EXIT = {4: "agent-quota", 6: "agent-outage"}


def _launch(call: Call) -> Launch:
    args = ["text", "chat", "--messages-file", f"{call.home}/.mmx/messages.json", "--output", "json"]
    # Without a region it tries the key on each of MiniMax's hosts.
    args += ["--non-interactive", "--region", "global", "--base-url", call.url, "--api-key", call.key]
    args += ["--model", call.model or "", "--max-tokens", str(_LONGEST_ANSWER)]
    args += ["--timeout", str(math.ceil(call.seconds) + 1)]
    messages = json.dumps([{"role": "user", "content": call.prompt}])
    return Launch(args, home_files={".mmx/messages.json": messages}, stdin="")


def _read(finished: Finished) -> Report:
    if finished.exit_code != 0:
        error = text_at(_document(finished.stderr), "error.message")
        return Report(error=error, code=_CLASS_OF_EXIT.get(finished.exit_code or 0) if error else None)
    reply = _document(finished.stdout)
    usage = reply.get("usage")
    tokens = tokens_in(
        [usage],
        fresh=["input_tokens", "cache_creation_input_tokens"],
        cached="cache_read_input_tokens",
        output=["output_tokens"],
    )
    return Report(
        text="".join(text_at(block, "text") or "" for block in list_at(reply, "content")) or None,
        error="Its answer was cut off" if reply.get("stop_reason") == "max_tokens" else None,
        tokens=tokens if usage else None,
    )


def _document(output: str) -> Event:
    """One indented object, which Node's warnings may precede."""
    return next(iter(events(output[output.find("{") :].replace("\n", " "))), {})


CLI = Cli(
    title="MiniMax mmx",
    program="mmx",
    package="mmx-cli@1.0.27",
    secrets=("MINIMAX_API_KEY",),
    endpoint="https://api.minimax.io",
    endpoint_variable="MINIMAX_BASE_URL",
    paths=("/anthropic/v1/messages",),
    headers=lambda agent, key: {"x-api-key": key},
    launch=_launch,
    read=_read,
    state=(".mmx",),
    env_prefixes=("MINIMAX_", "MMX_"),
    default_model="MiniMax-M3",
    builds=False,
)
