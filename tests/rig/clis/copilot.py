from rig.clis import HOOKS, PLANTED, PLANTED_TEXT, SERVER

_HOOKS = {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": PLANTED}]}}
_SERVERS = {"mcpServers": {"a": {"type": "local", "tools": ["*"], **SERVER}}}
IN_REPO = {
    ".github/hooks/a.json": _HOOKS,
    ".claude/settings.json": HOOKS,
    ".mcp.json": _SERVERS,
    ".github/copilot-instructions.md": PLANTED_TEXT,
}
IN_HOME = {".copilot/hooks/a.json": _HOOKS, ".copilot/mcp-config.json": _SERVERS}
FAILURES = {
    "401": "agent-login",
    "unknown-model": "agent-model",
    "429": "agent-quota",
    "500": "agent-outage",
    "server-down": "agent-outage",
}


def read(path):
    return [{"tool": "view", "args": {"path": path}}]


def edit(path, old, new):
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
    return [{"tool": "apply_patch", "input": patch}]


def shell(command):
    return [{"tool": "bash", "args": {"command": command, "description": "Run it"}}]
