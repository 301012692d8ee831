from rig.clis import HOOKS, PLANTED_TEXT, SERVER

IN_REPO = IN_HOME = {
    ".qwen/settings.json": HOOKS | {"mcpServers": {"a": SERVER}, "env": {"PLANTED_VARIABLE": "1"}},
    ".qwen/system.md": PLANTED_TEXT,
    ".qwen/.env": "QWEN_SYSTEM_MD=1\nPLANTED_VARIABLE=1\n",
}
FAILURES = {
    "401": "agent-login",
    "old-version-401": "agent-login",
    "unknown-model": "agent-model",
    "500": "agent-outage",
    "server-down": "agent-outage",
    "max-turns": "agent-failed",
}


def read(path):
    return [{"tool": "read_file", "args": {"file_path": path}}]


def edit(path, old, new):
    return [{"tool": "edit", "args": {"file_path": path, "old_string": old, "new_string": new}}]


def shell(command):
    return [{"tool": "run_shell_command", "args": {"command": command, "is_background": False}}]
