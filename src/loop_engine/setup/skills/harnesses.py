"""Where each coding agent looks for skills, and how a person calls one."""

from dataclasses import dataclass

CLAUDE, AGENTS = ".claude/skills", ".agents/skills"
_BY_NAME = "Use the {skill} skill to"


@dataclass(frozen=True)
class Harness:
    title: str
    folder: str  # to install into
    call: str
    also_reads: tuple[str, ...] = ()
    also_in_home: tuple[str, ...] = ()

    def reads(self, in_home: bool) -> tuple[str, ...]:
        return (self.folder, *self.also_reads, *(self.also_in_home if in_home else ()))

    def usage(self, skills: list[str]) -> str:
        call = self.call.format(skill="loop-build" if "loop-build" in skills else skills[0])
        start = f"Start a new session of {self.title}, and type, for example:"
        return f"{start}\n  {call} fix the failing test\nThe skills: {', '.join(skills)}."


HARNESSES = {
    "claude": Harness("Claude Code", CLAUDE, "/{skill}"),
    "codex": Harness("Codex", AGENTS, "${skill}", (".codex/skills",)),
    "kimi": Harness("Kimi Code", AGENTS, _BY_NAME, (".kimi-code/skills",)),
    "opencode": Harness("OpenCode", AGENTS, _BY_NAME, (CLAUDE, ".opencode/skills"), (".config/opencode/skills",)),
    "deepseek": Harness("DeepSeek Harness", AGENTS, "/{skill}", (".dsh/skills",)),
    "gemini": Harness("Gemini CLI", AGENTS, _BY_NAME, (".gemini/skills",)),
    "qwen": Harness("Qwen Code", AGENTS, "/{skill}", (".qwen/skills",)),
}
