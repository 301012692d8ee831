"""The JSON Schema of the job's `with`."""

from loop_engine.gate.policy import COOLING_OFF_DAYS

SETTINGS = {
    "properties": {
        "cooling_off_days": {
            "description": "How old a dependency PR must be before it merges.",
            "type": "number",
            "minimum": 0,
            "maximum": 365,
            "default": COOLING_OFF_DAYS,
        },
        "allow_majors": {"description": "Whether a major version may merge.", "type": "boolean", "default": False},
        "adopt": {
            "description": "Which open PRs of version 2's agent to take on. Default: none.",
            "type": "object",
            "properties": {
                "logins": {
                    "description": "The PR's author, and each commit's, must be one of these. Default: no one.",
                    "type": "array",
                    "items": {"type": "string", "pattern": r"^[\w-]+(\[bot\])?$", "examples": ["acme-bot"]},
                    "examples": [["acme-bot"]],
                },
                "branches": {
                    "description": "What to do with a branch, by its longest matching prefix. Default: leave.",
                    "type": "object",
                    "additionalProperties": {"enum": ["merge", "hold", "leave"]},
                    "examples": [{"claude/loop-": "hold", "claude/loop-daily-": "merge"}],
                },
            },
        },
    }
}
