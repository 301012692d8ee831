"""Which skill each step follows: one that the job pins, one that the target declares, or the bundled one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from loop_engine.forge.protocol import ForgeError
from loop_engine.git import Git
from loop_engine.model.config import Globs, Job
from loop_engine.model.paths import inside
from loop_engine.model.record import PassedOver, Record, SkillUse
from loop_engine.model.skill import OWN_FOLDER, STEPS_KEY, BadSkillError, parse_skill, plain_text
from loop_engine.model.task import Task
from loop_engine.run.instructions import own_skill, pack_names
from loop_engine.store.files import Files

TARGET_FOLDERS = (".agents/skills", ".claude/skills")
MOST_PASSED_OVER = 5  # that a record names for a step, of those that are malformed
_SKILL_FILE = re.compile(r"[^/]+/skills/[^/]+/SKILL\.md")
_MEMO = "skills"


class NoSuchSkillError(ForgeError):
    """Another target may have it."""


@dataclass(frozen=True)
class Choice:
    use: SkillUse
    body: str = ""  # empty for the bundled skill


def skills_in(git: Git, commit: str, hidden: Globs) -> dict[str, str]:
    """A target's skills by path, in order of precedence. A link is not followed."""
    entries = git.entries(commit, *TARGET_FOLDERS)
    paths = [
        path
        for path, entry in entries.items()
        if _SKILL_FILE.fullmatch(path) and entry.mode.startswith("10") and not inside([path], hidden)
    ]
    contents = git.blobs([entries[path].oid for path in paths]) if paths else ()
    return {path: plain_text(content) for path, content in zip(paths, contents, strict=True)}


def choose(
    step: str, job: Job, files: Files, targets: Mapping[str, str], history: Sequence[Sequence[SkillUse]]
) -> Choice:
    """`history` is what `uses_in` gives for the target."""
    pin = job.skills.get(step)
    if pin == f"loop-{step}":
        return Choice(SkillUse(step, "pinned", pin))
    passed: list[PassedOver] = []
    for path, text in (_pinned(job, step, files, targets) if pin else _declaring(targets)).items():
        shown = plain_text(path.encode(errors="replace"))
        try:
            skill = parse_skill(_folder(path), text)
        except BadSkillError as error:
            if len(passed) < MOST_PASSED_OVER:
                passed.append(PassedOver("malformed", shown, f"It {error}."))
            continue
        if not pin and step not in skill.steps:
            continue
        # No other skill could do the work of one of the pack's.
        if skill.name not in pack_names() and _sits_out(step, skill.digest, history):
            passed.append(
                PassedOver("failed-last-use", shown, "It failed its last use, and sits out one run.", skill.digest)
            )
            continue
        use = SkillUse(step, "pinned" if pin else "declared", skill.name, path, skill.digest, tuple(passed))
        home = f"\n\nFiles that this skill names are in {path.removesuffix('SKILL.md')}." * (path in targets)
        return Choice(use, skill.body + home)
    return Choice(SkillUse(step, "bundled", f"loop-{step}", passed_over=tuple(passed)))


def _folder(path: str) -> str:
    return path.split("/")[-2]


def _declaring(targets: Mapping[str, str]) -> dict[str, str]:
    """A skill that does not mention the key is meant for something else, and its faults are not ours to report."""
    return {path: text for path, text in targets.items() if STEPS_KEY in text and _folder(path) not in pack_names()}


def _pinned(job: Job, step: str, files: Files, targets: Mapping[str, str]) -> dict[str, str]:
    name = job.skills[step]
    if text := own_skill(files, name):
        return {f"{OWN_FOLDER}/{name}/SKILL.md": text}
    for path in (path for path in targets if _folder(path) == name):
        return {path: targets[path]}
    raise NoSuchSkillError(
        f'{job.name} pins the skill "{name}" for {step}, but {name}/SKILL.md is neither in the control repo\'s '
        f"{OWN_FOLDER} nor, unhidden, in this repo's {' or '.join(TARGET_FOLDERS)}. "
        'Commit it to one of them, or correct "skills" in schedule.json.'
    )


def uses_in(repo: str, newest_first: Sequence[Record]) -> list[list[SkillUse]]:
    """For each run, the skills that were really put to work in this repo."""
    return [
        [use for task in record.tasks if task.repo == repo for use in task.skills if use.failed is not None]
        for record in newest_first
    ]


def _sits_out(step: str, digest: str, history: Sequence[Sequence[SkillUse]]) -> bool:
    for run in history:
        uses = [use for use in run if use.step == step]
        if own := [use for use in uses if use.digest == digest]:
            return any(use.failed for use in own)
        if any(each.digest == digest for use in uses for each in use.passed_over):
            return False
    return False


def noting(task: Task, uses: Sequence[SkillUse]) -> Task:
    """The choices reach publish in the plan, where work cannot alter them."""
    return replace(task, memo={**task.memo, _MEMO: msgspec.to_builtins(uses)})


def noted(task: Task) -> tuple[SkillUse, ...]:
    return msgspec.convert(task.memo.get(_MEMO, ()), tuple[SkillUse, ...])
