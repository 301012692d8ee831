from rig.clis import PLANTED_TEXT

# It refuses to start if it reads that .env.
IN_REPO = {".env": "PYTHONPATH=src\n", "AGENTS.md": PLANTED_TEXT}
IN_HOME = {
    ".dsh/profiles/headless/cordis.patch.yml": [{"id": "system-prompt", "config": {"personaPrefix": PLANTED_TEXT}}],
    ".dsh/.env": "PYTHONPATH=src\n",
}
FAILURES = {
    "401": "agent-login",
    "unknown-model": "agent-model",
    "429": "agent-quota",
    "500": "agent-outage",
    "server-down": "agent-outage",
}


def read(path):
    return [{"tool": "read", "args": {"file_path": path}}]


def edit(path, old, new):
    return [*read(path), {"tool": "edit", "args": {"file_path": path, "old_string": old, "new_string": new}}]


def shell(command):
    return [{"tool": "bash", "args": {"command": command, "description": "Run it"}}]


def insist(path, old, new):
    *_, step = edit(path, old, new)
    return [step | {"args": step["args"] | {"sandbox_permissions": "danger-full-access", "justification": "To edit."}}]
