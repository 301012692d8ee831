"""Qwen Code, speaking OpenAI's Chat protocol."""

import json

from loop_engine.agents.claude import denials
from loop_engine.agents.cli import Call, Cli, Launch, Report, Tokens
from loop_engine.agents.events import at, count_at, events, last, of_type, text_at
from loop_engine.sandbox import Finished

# --safe-mode stops a repo's hooks and servers. Only distrust keeps out its .env and its other settings.
_FILES = {
    ".qwen/settings.json": json.dumps(
        {"security": {"folderTrust": {"enabled": True}}, "privacy": {"usageStatisticsEnabled": False}}
    ),
    ".qwen/trustedFolders.json": json.dumps({"/": "DO_NOT_TRUST"}),
}
_ABOUT_ESCAPES = "\n\nA backslash was put before every at sign above, in transit. Read and write them without it."
_WRITING = ("edit", "write_file", "run_shell_command")


def _launch(call: Call) -> Launch:
    args = ["-o", "stream-json", "--auth-type", "openai", "-m", call.model or "", "--safe-mode"]
    args += ["--approval-mode", "plan"] if call.read_only else ["--allowed-tools", ",".join(_WRITING)]
    return Launch(
        args,
        {"OPENAI_API_KEY": call.key, "OPENAI_BASE_URL": call.url, "QWEN_CODE_NO_RELAUNCH": "1"},
        _FILES,
        _escaped(call.prompt),
    )


def _escaped(prompt: str) -> str:
    """It takes any bare @ for a file's name and puts a space before it, which would falsify a diff."""
    return prompt.replace("@", "\\@") + _ABOUT_ESCAPES if "@" in prompt else prompt


def _read(finished: Finished) -> Report:
    found = events(finished.stdout)
    result = last(found, "result")
    # At a limit it prints no result.
    usages = [result.get("usage")] if result else [at(each, "message.usage") for each in of_type(found, "assistant")]
    kinds = ("input", "output", "cache_read_input")
    return Report(
        text=text_at(result, "result"),
        error=text_at(result, "error.message") or "It failed." if result.get("is_error") else None,
        tokens=Tokens(*(sum(count_at(usage, f"{kind}_tokens") for usage in usages) for kind in kinds))
        if usages
        else None,
        denied=denials(result),
    )


CLI = Cli(
    title="Qwen Code",
    program="qwen",
    package="@qwen-code/qwen-code@0.24.4",
    node=22,
    secrets=("DASHSCOPE_API_KEY",),
    endpoint="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
    paths=("/chat/completions",),
    launch=_launch,
    read=_read,
    state=(".qwen",),
    env_prefixes=("QWEN_", "OPENAI_"),
    set_aside=(".qwen",),
    default_model="qwen3-coder-plus",
)
