"""What the agent is told before its task: the step's skill, then the job's prompt."""

from functools import cache
from pathlib import Path

from loop_engine.model.config import Job
from loop_engine.model.skill import OWN_FOLDER, body_of, plain_text
from loop_engine.store.files import DiskFiles, Files

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the prompts inside the package; a clone has them at its root.
SHIPPED = _PACKAGE if (_PACKAGE / "prompts").is_dir() else _PACKAGE.parent.parent
_STARTS_COLD = ("frame", "spec")  # the later steps are handed what these found out


@cache
def pack_names() -> frozenset[str]:
    """In a fork the owner's own skills lie beside the pack."""
    return frozenset(name for name in DiskFiles(SHIPPED).names(OWN_FOLDER) if name.startswith("loop-"))


def own_skill(files: Files, name: str) -> str:
    """The control repo's, or else the engine's. Empty if neither has it."""
    path = f"{OWN_FOLDER}/{name}/SKILL.md"
    return plain_text(files.read(path) or DiskFiles(SHIPPED).read(path) or b"")


def instructions_for(job: Job, files: Files, step: str, specialist: str = "") -> str:
    prompt = plain_text(files.read(job.prompt) or b"") if job.prompt else ""
    return "\n\n".join(filter(None, (specialist or _bundled(files, step), prompt)))


def _bundled(files: Files, step: str) -> str:
    skill = body_of(own_skill(files, f"loop-{step}"))
    if step not in _STARTS_COLD:
        return skill
    heading, _, rest = skill.partition("\n")
    return f"{heading}\n\n#{body_of(own_skill(files, 'loop-orient'))}\n\n## The work itself\n\n{rest.strip()}"
