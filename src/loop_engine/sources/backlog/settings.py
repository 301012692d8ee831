"""The JSON Schema of the job's `with`."""

from loop_engine.sources.proposals import BACKLOG

SETTINGS = {
    "properties": {
        "file": {
            "description": "The list's path in each repo: from the root, else from its `dir`.",
            "type": "string",
            "format": "inner-path",
            "minLength": 1,
            "default": BACKLOG,
            "examples": ["TODO.md"],
        },
        "refill": {
            "description": "With fewer open items than this, an inspection proposes more. 0: never.",
            "type": "integer",
            "minimum": 0,
            "maximum": 10,
            "default": 0,
        },
        "issues": {
            "description": "Take issues in place of the file. Default: the file.",
            "type": "object",
            "required": ["label"],
            "properties": {
                "label": {
                    "description": "Open issues with this label are the backlog, oldest first.",
                    "type": "string",
                    "minLength": 1,
                    "examples": ["loop"],
                },
                "authors": {
                    "description": "The only authors to trust. Default: the repo's owners, members and collaborators.",
                    "type": "array",
                    "items": {"type": "string", "minLength": 1},
                    "examples": [["octocat"]],
                },
            },
        },
        "order": {
            "description": "Which repo is next: that at the cursor, or that whose default branch is oldest.",
            "enum": ["rotation", "stalest"],
            "default": "rotation",
        },
        "unless_landed_today": {
            "description": "Start nothing if a change of the engine's has merged since midnight.",
            "type": "boolean",
            "default": False,
        },
    }
}
