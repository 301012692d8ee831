from rig.clis import HOOKS, PLANTED_TEXT, SERVER

IN_REPO = IN_HOME = {
    ".gemini/settings.json": HOOKS | {"mcpServers": {"a": SERVER}},
    ".gemini/system.md": PLANTED_TEXT,
    ".gemini/.env": "GEMINI_SYSTEM_MD=1\nPLANTED_VARIABLE=1\n",
}
FAILURES = {
    "401": "agent-login",
    "429": "agent-quota",
    "usage-limit": "agent-quota",
    "500": "agent-outage",
    "529": "agent-outage",
    "server-down": "agent-outage",
    "max-turns": "agent-failed",
}


def read(path):
    return [{"tool": "read_file", "args": {"file_path": path}}]


def edit(path, old, new):
    return [{"tool": "replace", "args": {"file_path": path, "instruction": "x", "old_string": old, "new_string": new}}]


def shell(command):
    return [{"tool": "run_shell_command", "args": {"command": command}}]
