"""The JSON Schema of the job's `with`."""

from loop_engine.sources.dataset.options import DEVIATIONS
from loop_engine.sources.proposals import BACKLOG

_TEXT = {"type": "string", "minLength": 1}
_NAMES = {"type": ["string", "array"], "items": _TEXT, "minItems": 1, "minLength": 1}
_NEEDED = {
    "fresh": ["days"],
    "empties": ["columns"],
    "outliers": ["column"],
    "moves": ["column", "key", "percent"],
    "sql": ["sql"],
}
_CHECK: dict[str, dict[str, object]] = {
    "name": {"description": "What the findings call it.", **_TEXT, "maxLength": 100, "examples": ["Products"]},
    "kind": {
        "description": "What it looks for.",
        "enum": ["fresh", "count", "empties", "outliers", "moves", "sql"],
        "examples": ["count"],
    },
    "table": {"description": "A table or a view. Default: the only one.", **_TEXT, "examples": ["products"]},
    "where": {
        "description": "An SQL condition that chooses the rows. Default: all.",
        **_TEXT,
        "examples": ["active = 1"],
    },
    "column": {
        "description": "outliers, moves: the number. fresh: the time, by default the file's own.",
        **_TEXT,
        "examples": ["price"],
    },
    "columns": {"description": "empties: those that should be filled.", **_NAMES, "examples": [["price"]]},
    "key": {
        "description": "outliers, moves, sql: what tells one row from another, from run to run.",
        **_NAMES,
        "examples": [["url"]],
    },
    "group": {
        "description": "outliers, moves: the columns to group by. Default: one group.",
        **_NAMES,
        "examples": ["shop"],
    },
    "days": {
        "description": "fresh: the greatest age.",
        "type": "number",
        "minimum": 0,
        "maximum": 36500,
        "examples": [8],
    },
    "min": {
        "description": "count: the fewest rows. Default: 1, or 0 with `max`.",
        "type": "integer",
        "minimum": 0,
        "maximum": 10**15,
        "examples": [100],
    },
    "max": {
        "description": "count: the most rows. Default: no limit.",
        "type": "integer",
        "minimum": 0,
        "maximum": 10**15,
        "examples": [0],
    },
    "percent": {
        "description": "count, moves: the greatest change. empties: the greatest share, by default 0.",
        "type": "number",
        "minimum": 0,
        "maximum": 10**9,
        "examples": [30],
    },
    "deviations": {
        "description": "outliers: the greatest distance from the median, in standard deviations.",
        "type": "number",
        "minimum": 0,
        "maximum": 10**9,
        "default": DEVIATIONS,
    },
    "sql": {
        "description": "sql: one query. Each row that it returns is a finding.",
        **_TEXT,
        "examples": ["select url from products where price = 0"],
    },
    "allow_empty": {"description": "Having no rows to check is no failure.", "type": "boolean", "default": False},
}

SETTINGS = {
    "properties": {
        "release": {
            "description": 'The tag of the release that has the file, or "latest". Needed without `path`.',
            **_TEXT,
            "examples": ["data"],
        },
        "asset": {
            "description": "The file's name in that release. Needed with `release`.",
            **_TEXT,
            "examples": ["prices.db"],
        },
        "path": {
            "description": "The file's path in the repo. Needed without `release`.",
            **_TEXT,
            "format": "inner-path",
            "examples": ["data/prices.csv"],
        },
        "private": {
            "description": "Columns that no check can read, each as column or table.column.",
            "type": "array",
            "items": _TEXT,
            "examples": [["email"]],
            "default": [],
        },
        "checks": {
            "description": "The rules that the data must keep. The job does not run without one.",
            "type": "array",
            "items": {
                "type": "object",
                "required": ["name", "kind"],
                "properties": _CHECK,
                "allOf": [
                    {
                        "if": {"required": ["kind"], "properties": {"kind": {"const": kind}}},
                        "then": {
                            "required": keys,
                            "properties": {key: {"examples": _CHECK[key]["examples"]} for key in keys},
                        },
                    }
                    for kind, keys in _NEEDED.items()
                ],
            },
        },
        "decimal_comma": {
            "description": "Numbers in the CSV file are written like 1.234,5.",
            "type": "boolean",
            "default": False,
        },
        "workflow": {
            "description": "The file name of the workflow that makes the data, whose runs are checked. Default: none.",
            **_TEXT,
            "examples": ["crawl.yml"],
        },
        "findings": {
            "description": "The file to write. Default: findings/<job>.md.",
            **_TEXT,
            "format": "inner-path",
            "pattern": r"^findings/.+\.md$",
            "examples": ["findings/data-quality.md"],
        },
        "diagnose": {
            "description": "When a check begins to fail, ask an agent for the file, the cause and the fix.",
            "type": "boolean",
            "default": False,
        },
        "backlog": {
            "description": "Where a job with writes_prs proposes those fixes.",
            "type": "string",
            "format": "inner-path",
            "minLength": 1,
            "default": BACKLOG,
        },
    }
}
