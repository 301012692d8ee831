"""What the agent is told before its task: the step's skill, then the job's prompt."""

import re
from pathlib import Path

from loop_engine.model.config import Job
from loop_engine.model.task import text_lines
from loop_engine.store.files import Files

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the prompts inside the package; a clone has them at its root.
SHIPPED = _PACKAGE if (_PACKAGE / "prompts").is_dir() else _PACKAGE.parent.parent
_FRONT_MATTER = re.compile(r"\A---\s*\n.*?\n---\s*\n", re.DOTALL)


def instructions_for(job: Job, files: Files, step: str) -> str:
    path = f"prompts/skills/loop-{step}/SKILL.md"
    skill = _FRONT_MATTER.sub("", _text(files.read(path) or (SHIPPED / path).read_bytes()))
    return "\n\n".join(filter(None, (skill, _text(files.read(job.prompt) or b"") if job.prompt else "")))


def _text(content: bytes) -> str:
    text = "\n".join(line.rstrip() for line in text_lines(content)[0]).lstrip("\ufeff").strip()
    return text.encode(errors="replace").decode()
