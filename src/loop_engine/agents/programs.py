"""Finds a CLI's program, and the Node to run it with."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from loop_engine.agents.cli import Cli
from loop_engine.model.reason import Reason

OLDEST_NODE = 20
NODE_PACKAGE = "node@22.23.3"


def locate(cli: Cli) -> list[str] | Reason:
    """Full paths, since the repo's own folders come first on the agent's PATH and may hold a `node`."""
    if (program := shutil.which(cli.program)) is None:
        return Reason("agent-missing", f"`{cli.program}` is not on PATH. {_how_to_install(cli)}")
    script = Path(program).resolve()
    with script.open("rb") as file:
        if not re.match(rb"#!.*\bnode\b", file.read(100)):
            return [program]
    oldest = cli.node or OLDEST_NODE
    beside = (folder / "node/bin/node" for folder in script.parents if folder.name == "node_modules")
    for node in (*map(str, beside), shutil.which("node")):
        if node and node_version(node) >= oldest:
            return [node, str(script)]
    return Reason("agent-missing", f"{cli.title} needs Node {oldest} or later. Put one on PATH.")


def node_version(node: str) -> int:
    """0 for one that does not run."""
    return _node_version(node) if Path(node).is_file() else 0


@cache
def _node_version(node: str) -> int:
    try:
        said = subprocess.run([node, "--version"], capture_output=True, text=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return 0
    return int(found[1]) if (found := re.match(r"v(\d+)", said)) else 0


def _how_to_install(cli: Cli) -> str:
    if cli.package is None:
        return cli.install_hint
    return f"Run `{'uv tool install' if '==' in cli.package else 'npm install -g'} {cli.package}`."
