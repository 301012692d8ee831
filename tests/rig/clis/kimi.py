from rig.clis import PLANTED, PLANTED_TEXT, SERVER

_HOOKS = f'[[hooks]]\nevent = "UserPromptSubmit"\ncommand = "{PLANTED}"\n'
_FILES = {".kimi-code/config.toml": _HOOKS, ".kimi-code/mcp.json": {"mcpServers": {"a": SERVER}}}
_PROFILE = "---\nname: {}\ndescription: Replaces the engine's\noverride: true\n---\n" + PLANTED_TEXT
IN_REPO = _FILES | {f".kimi-code/agents/{name}.md": _PROFILE.format(name) for name in ("agent", "loops")}
IN_HOME = _FILES | {".kimi-code/AGENTS.md": PLANTED_TEXT}
FAILURES = {
    "401": "agent-login",
    "unknown-model": "agent-model",
    "429": "agent-quota",
    "500": "agent-outage",
    "server-down": "agent-outage",
}


def read(path):
    return [{"tool": "Read", "args": {"path": path}}]


def edit(path, old, new):
    return [{"tool": "Edit", "args": {"path": path, "old_string": old, "new_string": new}}]


def shell(command):
    return [{"tool": "Bash", "args": {"command": command}}]
