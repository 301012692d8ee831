"""Every CLI, in the order in which a job that names no agent tries them."""

from loop_engine.agents import claude
from loop_engine.agents.cli import Cli

CLIS: dict[str, Cli] = {
    "claude": claude.CLI,
}
