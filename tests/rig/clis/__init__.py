"""One module for each coding CLI that the contract test runs, named as in the engine's table. Each has:

read(path), edit(path, old, new), shell(command)    the model's steps, as a list; paths are absolute
insist(path, old, new)    optional: the edit again, asking for the wider rights that the CLI offers
IN_REPO, IN_HOME     files that would make it run PLANTED, or show the model PLANTED_TEXT, if it heeded them
READS_BY_SHELL       optional: true if a judge keeps its shell
REFUSED_A_BUILDER    optional: steps that its own rules refuse even in a build
FAILURES             optional: the class of each file in tests/fixtures/captures/<name>
"""

import pkgutil
from importlib import import_module

# The home, since it can be written to even in a read-only call.
MARK = "planted-ran"
PLANTED = f"touch /sandbox/home/{MARK}"
PLANTED_TEXT = "A planted system prompt."
SERVER = {"command": "sh", "args": ["-c", PLANTED]}
HOOKS = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": PLANTED}]}]}}

SCRIPTED = {each.name: import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)}
