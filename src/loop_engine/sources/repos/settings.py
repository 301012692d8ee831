"""The JSON Schema of the job's `with`."""

from loop_engine.model.task import Task
from loop_engine.sources.proposals import BACKLOG
from loop_engine.sources.repos.review import MOST_LINKS

SETTINGS = {
    "properties": {
        "goal": {
            "description": "What to do in each repo, beside or in place of the prompt. Default: the job's purpose.",
            "type": "string",
            "minLength": 1,
            "examples": ["Every SQL query must use parameters."],
        },
        "pick": {
            "description": "Which repo is next: that at the cursor, any but the last run's, or the longest waiting.",
            "enum": ["rotation", "random", "oldest"],
            "default": "rotation",
        },
        "only_changed": {
            "description": "Pass over a repo that has no new commit since the job last dealt with it.",
            "type": "boolean",
            "default": False,
        },
        "figures": {
            "description": "A command that prints figures. A change that alters them is held. Default: none.",
            "type": "string",
            "minLength": 1,
            "examples": ["python3 -m books.report --offline"],
        },
        "report": {
            "description": "The control repo's folder for a task's file. Default: reports if it inspects, else none.",
            "enum": ["reports", "experiments"],
        },
        "findings": {
            "description": "With backlog, the job only inspects, and proposes its findings as backlog items.",
            "enum": ["report", "backlog"],
            "default": "report",
        },
        "file": {
            "description": "The backlog that findings go to, in each repo.",
            "type": "string",
            "format": "inner-path",
            "minLength": 1,
            "default": BACKLOG,
            "examples": ["TODO.md"],
        },
        "most_findings": {
            "description": "The most findings in each repo, code's and the agent's together.",
            "type": "integer",
            "minimum": 1,
            "maximum": 50,
            "default": Task.most_findings,
        },
        "check_docs": {
            "description": "Code checks the links, paths, badges and licence, and the builder may edit only docs.",
            "type": "boolean",
            "default": False,
        },
        "most_links": {
            "description": "How many web links check_docs asks for in each repo. 0: none.",
            "type": "integer",
            "minimum": 0,
            "maximum": 500,
            "default": MOST_LINKS,
        },
    }
}
