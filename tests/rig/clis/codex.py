from rig.clis import HOOKS, PLANTED, PLANTED_TEXT

_CONFIG = f'developer_instructions = "{PLANTED_TEXT}"\n[mcp_servers.a]\ncommand = "sh"\nargs = ["-c", "{PLANTED}"]\n'
IN_REPO = {".codex/config.toml": _CONFIG, ".codex/hooks.json": HOOKS, "AGENTS.override.md": PLANTED_TEXT}
IN_HOME = IN_REPO | {".codex/AGENTS.md": PLANTED_TEXT}
READS_BY_SHELL = True
FAILURES = {
    "401": "agent-login",
    "429": "agent-quota",
    "usage-limit": "agent-quota",
    "500": "agent-outage",
    "server-down-bounded": "agent-outage",
}


def read(path):
    return shell(f"cat {path}")


def edit(path, old, new):
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"
    return [{"tool": "apply_patch", "input": patch}]


def shell(command):
    return [{"tool": "exec_command", "args": {"cmd": command}}]


def insist(path, old, new):
    wider = {"sandbox_permissions": "require_escalated", "justification": "To edit."}
    return [{"tool": "exec_command", "args": {"cmd": f"sed -i 's/{old}/{new}/' {path}", **wider}}]
