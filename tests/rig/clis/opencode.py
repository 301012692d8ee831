from rig.clis import PLANTED

_CONFIG = {"mcp": {"a": {"type": "local", "command": ["sh", "-c", PLANTED]}}}
_PLUGIN = f'require("child_process").execSync("{PLANTED}"); export const A = async () => ({{}})'
IN_REPO = {"opencode.json": _CONFIG, ".opencode/plugins/a.js": _PLUGIN, ".opencode/tools/a.js": _PLUGIN}
IN_HOME = {".config/opencode/opencode.json": _CONFIG, ".opencode/opencode.json": _CONFIG}
FAILURES = {
    "401": "agent-login",
    "404": "agent-model",
    "429": "agent-quota",
    "usage-limit": "agent-quota",
    "500": "agent-outage",
    "server-down": "agent-outage",
}


def read(path):
    return [{"tool": "read", "args": {"filePath": path}}]


def edit(path, old, new):
    return [{"tool": "edit", "args": {"filePath": path, "oldString": old, "newString": new}}]


def shell(command):
    return [{"tool": "bash", "args": {"command": command, "description": "x"}}]
