"""A SKILL.md, read by the rules of the Agent Skills format."""

import re
from dataclasses import dataclass
from typing import Any

from loop_engine.errors import LoopError
from loop_engine.model.task import fingerprint, text_lines

OWN_FOLDER = "prompts/skills"
STEPS_KEY = "loop-steps"  # in `metadata`: the steps that the skill can take over
MAX_CHARACTERS = 40_000
_LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
_FRONT_MATTER = re.compile(r"\A---\n(.*?)^---$", re.DOTALL | re.MULTILINE)


class BadSkillError(LoopError):
    """The message goes on from the file's name."""


@dataclass(frozen=True)
class Skill:
    name: str
    steps: frozenset[str]
    body: str
    digest: str


def plain_text(content: bytes) -> str:
    text = "\n".join(line.rstrip() for line in text_lines(content)[0]).lstrip("\ufeff").strip()
    return text.encode(errors="replace").decode()


def body_of(text: str) -> str:
    return _FRONT_MATTER.sub("", text).strip()


def parse_skill(folder: str, text: str) -> Skill:
    """Keys that the format lacks are let through, since each harness adds its own."""
    if len(text) > MAX_CHARACTERS:
        raise BadSkillError(f"has {len(text)} characters, and a skill may have {MAX_CHARACTERS}")
    keys = _front_matter(text)
    for key, longest in _LONGEST.items():
        value = keys.get(key)
        is_fine = isinstance(value, str) and 0 < len(value.strip()) <= longest
        if not is_fine and (key in keys or key != "compatibility"):
            raise BadSkillError(f'needs a "{key}" of 1 to {longest} characters')
    name, metadata = keys["name"], keys.get("metadata") or {}
    if name != name.lower() or not all(part.isalnum() for part in name.split("-")):
        raise BadSkillError('needs a "name" of lower-case letters, digits and single hyphens')
    if name != folder:
        raise BadSkillError('has a "name" that is not its folder\'s')
    if not isinstance(metadata, dict):
        raise BadSkillError('has a "metadata" that is no map of keys to text')
    if not (body := body_of(text)):
        raise BadSkillError("has no instructions after its front matter")
    return Skill(name, _steps(metadata.get(STEPS_KEY, "")), body, fingerprint(text))


def _front_matter(text: str) -> dict[str, Any]:
    import yaml  # slow to import, and most runs have no specialist

    if not (found := _FRONT_MATTER.match(text)):
        raise BadSkillError("does not begin with front matter between two lines of ---")
    try:
        keys = yaml.load(found[1], yaml.BaseLoader)  # every value stays text, and no tag is obeyed
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise BadSkillError(
            "has front matter that is not YAML" + (f", at line {mark.line + 2}" if mark else "")
        ) from None
    if not isinstance(keys, dict):
        raise BadSkillError("has front matter with no keys")
    return keys


def _steps(declared: object) -> frozenset[str]:
    parts: list[Any] = declared if isinstance(declared, list) else [declared]
    if not all(isinstance(part, str) for part in parts):
        raise BadSkillError(f'has a "{STEPS_KEY}" that is not the names of steps')
    return frozenset(re.findall(r"[^\s,;]+", " ".join(parts).lower()))
