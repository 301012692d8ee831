"""Every CLI, in the order in which a job that names no agent tries them."""

from loop_engine.agents import claude, codex, copilot, cursor, deepseek, gemini, kimi, mmx, opencode, qwen
from loop_engine.agents.cli import Cli

CLIS: dict[str, Cli] = {
    "claude": claude.CLI,
    "codex": codex.CLI,
    "gemini": gemini.CLI,
    "opencode": opencode.CLI,
    "qwen": qwen.CLI,
    "copilot": copilot.CLI,
    "kimi": kimi.CLI,
    "deepseek": deepseek.CLI,
    "mmx": mmx.CLI,
    "cursor": cursor.CLI,
}
