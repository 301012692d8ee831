"""The doctor's check of installed skills. Where there is no receipt it says nothing."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from loop_engine.setup.finding import Finding, guarded
from loop_engine.setup.skills.harnesses import HARNESSES
from loop_engine.setup.skills.pack import Content, read_pack
from loop_engine.setup.skills.receipt import RECEIPT, Install, read_receipt, skill_of, standing
from loop_engine.setup.skills.target import BlockedError, Target

_NAME = re.compile(r"""\A---\s*\n(?:(?!---).*\n)*?name:[ \t]*["']?([\w-]+)""")
_FRONT_MATTER_CHARACTERS = 8192


def check_skills(folder: Path, env: Mapping[str, str]) -> Iterator[Finding]:
    here = folder.resolve()
    upwards = [here, *here.parents]
    top = next((index for index, each in enumerate(upwards) if os.path.lexists(each / ".git")), 0)
    home = Path(env["HOME"]).resolve() if env.get("HOME") else None
    roots = dict.fromkeys(upwards[: top + 1], False) | ({home: True} if home else {})  # true of the home
    for root in roots:
        if os.path.lexists(root / RECEIPT):
            yield from guarded("skills", _check(Target(root), roots))


def _check(target: Target, roots: Mapping[Path, bool]) -> Iterator[Finding]:
    receipt = read_receipt(target)
    for folder in sorted({harness.folder for harness in HARNESSES.values()}):
        if installs := standing(receipt, folder):
            place, count = target.root / folder, len(set(map(skill_of, installs[-1].files)))
            found = [*_files(target, installs[-1]), *_shadows(target, installs, roots)]
            yield from found or [Finding("skills", "ok", f"The {count} skills in {place} are as installed.")]


def _files(target: Target, install: Install) -> Iterator[Finding]:
    folder = HARNESSES[install.harness].folder
    place, where = target.root / folder, shlex.join(["--target", str(target.root)])
    command = f"`loops skills install --harness {install.harness} {where} --apply`"
    if install.state == "started":
        fix = f"Run {command} to finish it, or `loops skills rollback {where}`."
        yield Finding("skills", "problem", f"An install into {place} did not finish.", fix)
        return
    shipped = {f"{folder}/{path}": content.digest for path, content in read_pack().items()}
    missing, edited = [], []
    for path, digest in install.files.items():
        try:
            if (found := target.digest(path)) is None:
                missing.append(path)
            elif found not in (digest, shipped.get(path)):
                edited.append(path)
        except BlockedError as error:
            edited.append(str(error))
    if missing:
        yield Finding("skills", "problem", f"Skills are missing from {place}.", f"Run {command}.", details=(*missing,))
    if edited:
        fix = f"Keep the edits, or run {command} with --approve PATH for each."
        yield Finding("skills", "warning", f"Skills were edited in {place}.", fix, details=(*dict.fromkeys(edited),))
    if install.files != shipped:
        yield Finding("skills", "warning", f"{place} has another version of the pack.", f"Run {command}.")


def _shadows(target: Target, installs: list[Install], roots: Mapping[Path, bool]) -> Iterator[Finding]:
    folder, files = HARNESSES[installs[-1].harness].folder, installs[-1].files
    names = set(map(skill_of, files))
    for harness in (HARNESSES[name] for name in dict.fromkeys(each.harness for each in installs)):
        rivals = [
            str(path)
            for root, is_home in roots.items()
            for other in harness.reads(is_home)
            for path, name in _skills_in(root / other)
            if name in names
            and os.path.realpath(path) != os.path.realpath(target.root / folder / name / "SKILL.md")
            and not _is_twin(root, path, files.get(f"{folder}/{name}/SKILL.md"))
        ]
        if rivals:
            message = (
                f"Skills in {target.root / folder} may be shadowed: {harness.title} reads others of the same name."
            )
            yield Finding("skills", "warning", message, "Rename or remove one of each pair.", details=(*rivals,))


def _skills_in(folder: Path) -> Iterator[tuple[Path, str]]:
    """A harness may go by the folder's name or by that in the file."""
    with suppress(OSError):
        for path in sorted(filter(os.path.isfile, (each / "SKILL.md" for each in folder.iterdir()))):
            with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
                declared = _NAME.findall(file.read(_FRONT_MATTER_CHARACTERS))
                yield from ((path, name) for name in {path.parent.name, *declared})


def _is_twin(root: Path, path: Path, digest: str | None) -> bool:
    """Another install of the same pack, for the user or for another harness, changes nothing."""
    inner = str(path.relative_to(root))
    recorded = any(each.files.get(inner) == digest for each in read_receipt(Target(root)))
    return recorded and Content.of(path).digest == digest
