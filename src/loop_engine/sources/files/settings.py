"""The JSON Schema of the job's `with`."""

from loop_engine.sources.files.tasks import OWN_FILES

_GLOBS = {
    "type": ["string", "array"],
    "minLength": 1,
    "minItems": 1,
    "format": "glob",
    "items": {"type": "string", "minLength": 1, "format": "glob"},
}
SETTINGS = {
    "required": ["glob"],
    "properties": {
        "glob": {
            "description": "The files to work on, as in a .gitignore at the root. A later `!` leaves files out again.",
            **_GLOBS,
            "examples": ["articles/**/*.md"],
        },
        "per": {
            "description": "One task for each file, for the matches in each folder, or for all of a repo's matches.",
            "enum": ["file", "folder", "repo"],
            "default": "file",
        },
        "max_age_days": {
            "description": "Do it again after this many days. 0: on every run. Default: only when it changes.",
            "type": "integer",
            "minimum": 0,
            "maximum": 36500,
            "examples": [90],
        },
        "max_words": {
            "description": "Pass over a task whose files have more words. Default: no limit.",
            "type": "integer",
            "minimum": 0,
            "maximum": 10**9,
            "examples": [300],
        },
        "may_edit": {
            "description": "What a task may edit. The entry {file} stands for its own files.",
            **_GLOBS,
            "default": [OWN_FILES],
            "examples": [["{file}", "images/**"]],
        },
    },
}
