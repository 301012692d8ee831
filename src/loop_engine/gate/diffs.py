"""What a change's diff may hold and still merge unseen."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from io import BytesIO
from itertools import filterfalse
from pathlib import PurePosixPath

from loop_engine.gate.facts import Facts
from loop_engine.model.diff import SUBMODULE_MODE, SYMLINK_MODE, Diff
from loop_engine.model.paths import inside, outside
from loop_engine.model.reason import Reason
from loop_engine.model.skill import OWN_FOLDER, BadSkillError, parse_skill, plain_text

# Whoever edits these steers the next review, or the next agent.
ALWAYS_PROTECTED = (
    *("/.github/", "CODEOWNERS", f"/{OWN_FOLDER}/"),
    *("AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "QWEN.md", ".cursorrules"),
    *(".agents/", ".claude/", ".codex/", ".cursor/", ".dsh/", ".gemini/", ".kimi/", ".kimi-code/"),
    *(".copilot/", ".mmx/", ".opencode/", ".qwen/", ".claude.json", ".mcp.json", "opencode.json", "opencode.jsonc"),
)
_LOCK_FILE = re.compile(r"(.*/)?([^/]*\.lock|[^/]*-lock\.(json|yaml)|npm-shrinkwrap\.json|go\.sum)")
_SPECIAL_MODES = {SYMLINK_MODE: "symlink", SUBMODULE_MODE: "submodule"}


def _excused(facts: Facts, path: str | None) -> bool:
    """The only edits under .github/ that can merge: the owner's approved patch, our template, a bump of `uses:`."""
    change, diff = facts.change, facts.diff
    if path is None or not path.startswith(".github/"):
        return False
    if change.approved or change.kind == "template":
        return True
    from loop_engine.gate.weakening.workflows import only_bumps_actions

    in_both = path in diff.before and path in diff.after
    by_a_bot = change.kind == "bot" and path.endswith((".yml", ".yaml"))
    return by_a_bot and in_both and only_bumps_actions(diff.before[path], diff.after[path])


def _paths(facts: Facts) -> list[str]:
    engines_own = {edit.path for edit in facts.change.edits}
    return [path for path in facts.diff.paths if path not in engines_own]


def reserved_paths(facts: Facts) -> Iterator[Reason]:
    paths, policy = _paths(facts), facts.policy
    for path in inside(paths, (*policy.protected, *ALWAYS_PROTECTED)):
        if not _excused(facts, path):
            yield Reason("protected-path", f"{path} is a protected path.", path)
    for path in dict.fromkeys(path for globs in policy.hold for path in inside(paths, globs)):
        yield Reason("hold-path", f"{path} is in hold_paths.", path)
    for path in outside(paths, policy.allow):
        yield Reason("path-not-allowed", f"{path} is outside allow_paths.", path)
    yield from invalid_skills(facts.diff)


def invalid_skills(diff: Diff) -> Iterator[Reason]:
    for path in inside(diff.paths, (f"/{OWN_FOLDER}/*/SKILL.md",)):
        try:
            if path in diff.after:
                parse_skill(PurePosixPath(path).parent.name, plain_text(diff.after[path]))
        except BadSkillError as error:
            yield Reason("invalid-skill", f"{path} {error}.", path)


def weakened_checks(facts: Facts) -> Iterator[Reason]:
    from loop_engine.gate.weakening import weakenings  # slow to import, and an idle run judges nothing

    if facts.change.kind != "revert":  # which takes away only what a change of ours added
        for reason in weakenings(facts.diff):
            if not _excused(facts, reason.file):
                yield replace(reason, text=f"{reason.file}:{reason.line}: {reason.text}")


def unusual_files(facts: Facts) -> Iterator[Reason]:
    if facts.change.kind in ("bot", "revert"):
        return
    diff, policy = facts.diff, facts.policy
    gone = [change.path for change in diff.changes if change.new_mode is None]
    for path in _not_moved(gone, diff) if gone and not policy.allow_deletes else ():
        if not _excused(facts, path):
            yield Reason("file-deleted", f'{path} is deleted, and the job does not have "allow_deletes".', path)
    left = {diff.before[path] for path in gone}
    for change in diff.changes:
        path, content = change.path, diff.after.get(change.path, b"")
        if kind := _SPECIAL_MODES.get(change.new_mode or ""):
            yield Reason(kind, f"{path} is a new or changed {kind}.", path)
        elif _is_binary(content) and not _is_binary(diff.before.get(path, b"")) and content not in left:
            yield Reason("new-binary", f"{path} is a new binary file.", path)
    if (size := _lines_changed(diff)) > policy.diff_lines:
        yield Reason("too-large", f"It changes {size} lines, and limits.diff_lines is {policy.diff_lines}.")


def _not_moved(gone: list[str], diff: Diff) -> Iterator[str]:
    from loop_engine.gate.weakening.changed_tests import regrouped

    added = [change.path for change in diff.changes if change.old_mode is None]
    contents, names = {diff.after[path] for path in added} - {b""}, {PurePosixPath(path).name for path in added}
    tests = regrouped(gone, diff)
    for path in gone:
        if not (path in tests or diff.before[path] in contents or PurePosixPath(path).name in names):
            yield path


def _is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000]


def _lines_changed(diff: Diff) -> int:
    """Lines added and removed. Those that only moved are not counted, and neither are lock files."""
    paths = [path for path in diff.paths if not _LOCK_FILE.fullmatch(path)]
    before, after = (_hashed_lines(side.get(path, b"") for path in paths) for side in (diff.before, diff.after))
    changed = 0
    for old, new in zip(before, after, strict=True):
        balance = Counter(old)
        balance.subtract(new)
        changed += sum(map(abs, balance.values()))
    return changed


def _hashed_lines(files: Iterable[bytes]) -> list[Sequence[int]]:
    """In parts that can be compared one at a time. As objects, two million lines would take hundreds of megabytes."""
    parts = [array("q") for _ in range(64)]
    for content in filterfalse(_is_binary, files):
        for line in BytesIO(content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")):
            key = hash(line.removesuffix(b"\n"))
            parts[key % len(parts)].append(key)
    return list(parts)
