"""The JSON Schema of the job's `with`."""

from loop_engine.model.config import GenesisSettings

SETTINGS = {
    "properties": {
        "owner": {
            "description": "The user or organisation under which repos are made. The job does not run without it.",
            "type": "string",
            "pattern": "^[A-Za-z0-9_-]+$",
            "examples": ["acme"],
        },
        "folder": {
            "description": "Make bare repos in this folder, relative to the control folder. Default: on GitHub.",
            "type": "string",
            "minLength": 1,
            "examples": ["../projects"],
        },
        "licence_holder": {
            "description": "The name in the MIT licence. Default: the owner.",
            "type": "string",
            "minLength": 1,
            "maxLength": 200,
            "examples": ["Acme Ltd"],
        },
        "guard_days": {
            "description": "Days between two new repos. The settings' `genesis.duplicate_guard_days` sets the default.",
            "type": "integer",
            "minimum": 1,
            "maximum": 3650,
            "default": GenesisSettings.duplicate_guard_days,
        },
    }
}
