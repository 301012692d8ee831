"""Kimi Code."""

import re

from loop_engine.agents.cli import Call, Cli, Launch, Report
from loop_engine.agents.events import events, last, of_type, text_at, tokens_in
from loop_engine.sandbox import Finished

# It takes the prompt only as an argument, which Linux holds to 128 KB, and counts tokens only in its session logs.
_PRELOAD = """\
const fs = require("fs");
if (require("worker_threads").isMainThread) {
  delete process.env.NODE_OPTIONS;
  process.argv.push("--prompt=" + fs.readFileSync(0, "utf8"));
  process.on("exit", () => {
    for (const log of fs.globSync("sessions/*/*/agents/*/wire.jsonl", { cwd: __dirname }))
      for (const line of fs.readFileSync(`${__dirname}/${log}`, "utf8").split("\\n"))
        if (line.startsWith('{"type":"usage.record"')) console.log(line);
  });
}
"""
# With a prompt it approves every tool, so a profile's list is the only limit.
_PROFILE = "---\nname: loops\ndescription: Works unattended\ntools: Read, Grep, Glob{}\n---\n{}\n"
_BUILDER = _PROFILE.format(", Edit, Write, Bash, TodoList, TaskList, TaskOutput, TaskStop", "${base_prompt}")
# Its own prompt holds the checkout's AGENTS.md, which the change under review may have written.
_READER = _PROFILE.format("", "You can read the repository in the working directory, and cannot change it.")
_ERROR = re.compile(r"^error: failed to run prompt: ((?:[\w.]+: )?([45]\d\d\b)?.*)", re.MULTILINE)
_WITHHELD = re.compile(r'Tool "([\w-]+)" not found')


def _launch(call: Call) -> Launch:
    env = {
        "NODE_OPTIONS": f'--require "{call.home}/.kimi-code/preload.cjs"',
        "KIMI_MODEL_NAME": call.model or "",
        "KIMI_MODEL_BASE_URL": call.url,
        "KIMI_MODEL_API_KEY": call.key,
        "KIMI_LOOP_MAX_ATTEMPTS_PER_STEP": "3",
        "KIMI_DISABLE_TELEMETRY": "1",
        "KIMI_CODE_NO_AUTO_UPDATE": "1",
    }
    files = {".kimi-code/preload.cjs": _PRELOAD, ".kimi-code/loops.md": _READER if call.read_only else _BUILDER}
    return Launch(["--output-format", "stream-json", "--agent-file", f"{call.home}/.kimi-code/loops.md"], env, files)


def _read(finished: Finished) -> Report:
    found = events(finished.stdout)
    replies = [event for event in found if event.get("role") == "assistant"]
    done = replies and last(found, "session.resume_hint")
    # The output of the model's commands is on stderr too, before its own last words.
    error, status = [("", ""), *_ERROR.findall(finished.stderr if finished.exit_code else "")][-1]
    used = [event.get("usage") for event in of_type(found, "usage.record")]
    tokens = tokens_in(used, fresh=["inputOther", "inputCacheCreation"], cached="inputCacheRead", output=["output"])
    results = (text_at(event, "content") or "" for event in found if event.get("role") == "tool")
    return Report(
        text=text_at(replies[-1], "content") if done else None,
        error=error or None,
        status=int(status) if status else None,
        tokens=tokens if used else None,
        denied=tuple(match[1] for match in map(_WITHHELD.fullmatch, results) if match),
    )


CLI = Cli(
    title="Kimi Code",
    program="kimi",
    package="@moonshot-ai/kimi-code@2.1.0",
    node=22,
    secrets=("KIMI_API_KEY", "MOONSHOT_API_KEY"),
    endpoint="https://api.moonshot.ai/v1",
    endpoint_variable="KIMI_BASE_URL",
    paths=("/chat/completions",),
    launch=_launch,
    read=_read,
    state=(".kimi-code", ".kimi", ".agents"),
    env_prefixes=("KIMI_",),
    default_model="kimi-k2.7-code",
    other_models=("kimi-k3", "kimi-k2.7-code"),
)
