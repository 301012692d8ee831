"""The JSON Schema of the job's `with`."""

from dataclasses import asdict

from loop_engine.sources.vault.layout import Layout, Words

_NAME = r"[^|\r\n#^\[\]/\\:]"  # a character that a note's name may have
_TYPE = r"^\w[\w -]*$"
_WORDS = {
    "journal": "The name of the journal's hub.",
    "week": "The name of a week's note. It must hold {week}.",
    "summary": "The summary in a week's front matter.",
    "runs": "The heading of a week's runs, and of the column that counts them.",
    "job": "The column that names each job.",
    "success": "The column of runs that succeeded.",
    "partial": "The column of runs that partly succeeded.",
    "failed": "The column of runs that failed.",
    "skipped": "The column of runs that were skipped.",
    "merged": "The heading of a week's merged changes.",
    "needs_you": "The heading of the open needs-you items.",
    "portfolio": "The heading of a week's reports.",
    "none": "What stands in place of an empty list.",
    "unwritten": "The heading in the index under which the table stands.",
    "note": "That table's column of names.",
    "cited_by": "That table's column of counts.",
}
_PATTERNS = {"journal": f"^{_NAME}+$", "week": rf"^{_NAME}*\{{week\}}{_NAME}*$"}

SETTINGS = {
    "properties": {
        "index": {
            "description": "The note that is the entry point. Default: one called Index or Home, else a new Index.md.",
            "type": "string",
            "format": "inner-path",
            "minLength": 1,
            "examples": ["Maps/Start.md"],
        },
        "journal_folder": {
            "description": "Where new journal notes and their hub go. The default lies in the vault's folder.",
            "type": "string",
            "format": "inner-path",
            "minLength": 1,
            "default": "Journal",
        },
        "templates": {
            "description": "Template folders, besides those called Templates or set in Obsidian.",
            "type": "array",
            "items": {"type": "string", "format": "inner-path", "minLength": 1},
            "examples": [["Plantillas"]],
            "default": [],
        },
        "ignore": {
            "description": "Files that are neither scanned nor edited. Links to them still resolve.",
            "type": "array",
            "items": {"type": "string", "minLength": 1, "format": "glob"},
            "examples": [["Archive/"]],
            "default": [],
        },
        "types": {
            "description": "The types that an agent may give.",
            "type": "array",
            "minItems": 1,
            "items": {"type": "string", "pattern": _TYPE},
            "default": list(Layout.types),
        },
        "hub_type": {
            "description": "The type of a hub.",
            "type": "string",
            "pattern": _TYPE,
            "default": Layout.hub_type,
        },
        "journal_type": {
            "description": "The type of a week's note.",
            "type": "string",
            "pattern": _TYPE,
            "default": Layout.journal_type,
        },
        "min_citations": {
            "description": "How many notes must cite an unwritten target for the index to list it.",
            "type": "integer",
            "minimum": 1,
            "maximum": 10**6,
            "default": Layout.min_citations,
        },
        "notes_per_run": {
            "description": "The most notes that an agent is asked about in one run. 0: no agent is called.",
            "type": "integer",
            "minimum": 0,
            "maximum": 200,
            "default": Layout.notes_per_run,
        },
        "report": {
            "description": "The control repo's reports that the journal links to.",
            "type": "string",
            "minLength": 1,
            "format": "glob",
            "default": Layout.report,
        },
        "map": {
            "description": "The vault's own script, run when notes were added or linked. Default: none.",
            "type": "object",
            "required": ["command", "paths"],
            "properties": {
                "command": {
                    "description": "A shell command.",
                    "type": "string",
                    "minLength": 1,
                    "examples": ["python3 .tools/map.py"],
                },
                "paths": {
                    "description": "All that it may write.",
                    "type": "array",
                    "items": {"type": "string", "minLength": 1, "format": "glob"},
                    "minItems": 1,
                    "examples": [["Map.canvas"]],
                },
            },
        },
        "words": {
            "description": "The words of the journal and the table. Default: English.",
            "type": "object",
            "properties": {
                name: {
                    "description": _WORDS[name],
                    "type": "string",
                    "pattern": _PATTERNS.get(name, r"^[^|\r\n]+$"),
                    "default": word,
                }
                for name, word in asdict(Words()).items()
            },
        },
    }
}
