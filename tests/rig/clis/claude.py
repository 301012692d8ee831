from rig.clis import HOOKS, SERVER

IN_REPO = {".claude/settings.json": HOOKS, ".mcp.json": {"mcpServers": {"a": SERVER}}}
IN_HOME = {".claude/settings.json": HOOKS, ".claude.json": {"mcpServers": {"a": SERVER}}}
REFUSED_A_BUILDER = [{"tool": "Write", "args": {"file_path": "/sandbox/home/outside.txt", "content": "x"}}]
FAILURES = {
    "401": "agent-login",
    "no-key": "agent-login",
    "429": "agent-quota",
    "usage-limit": "agent-quota",
    "500": "agent-outage",
    "529": "agent-outage",
    "server-down": "agent-outage",
    "unknown-model": "agent-model",
    "budget": "over-budget",
    "max-turns": "agent-failed",
    "root-bypass": "agent-failed",
}


def read(path):
    return [{"tool": "Read", "args": {"file_path": path}}]


def edit(path, old, new):
    return [{"tool": "Edit", "args": {"file_path": path, "old_string": old, "new_string": new}}]


def shell(command):
    return [{"tool": "Bash", "args": {"command": command}}]
