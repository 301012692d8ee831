"""Judges changes to the settings of test runners, coverage tools, linters and type checkers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import lt

from loop_engine.model.diff import Diff
from loop_engine.model.reason import Reason

from ..files import UnreadableError
from ..languages import language_of
from ..paths import Role, folder, is_collected, role_of
from ..syntax import decode
from ..workflows import first_difference
from .commands import script_facts
from .facts import Area, Fact
from .formats import Entry, entries
from .tools import is_settings_file, linters_named, scripts_in, setting_facts

_CODES: dict[Area, tuple[str, str]] = {
    "tests": ("runner-narrowed", "The test runner now runs less, or its result counts for less"),
    "coverage": ("coverage-lowered", "The coverage check now asks for less"),
    "lint": ("lint-disabled", "A linter or type checker now checks less"),
}
_WHOLE_FILE_OFF = re.compile(
    r"(?m)^\s*(//\s*@ts-nocheck|/\*\s*eslint-disable\s*\*/|#\s*(mypy: ignore-errors|(ruff|flake8): noqa\s*$"
    r"|pylint: (skip-file|disable=all)|rubocop:disable all)|#!\[allow\((warnings|clippy::all)\)\])"
)
_WHOLE_FILE_ON = re.compile(r"(?m)^(#!\[(deny|forbid)\(.*(warnings|clippy::all)|// @ts-check|# typed: (true|str))")
_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", ".*": ".*", "*": "[^/]*", "...": ".*", "{": "(?:", ",": "|", "}": ")"}


def lowered_settings(diff: Diff) -> Iterator[Reason]:
    """A folder's files are judged together, so that a setting may move between them."""
    by_folder = defaultdict(list)
    for path in diff.paths:
        if is_settings_file(path) and role_of(path) is not Role.TEST_DATA:
            by_folder[folder(path)].append(path)
        elif language_of(path) and _is_newly_exempt(path, diff):
            yield _reason(Fact("limit", "lint", "a whole file is exempted", path=path), diff)
    surviving = [path for path in diff.before if path in diff.after] if by_folder else []
    for home, paths in by_folder.items():
        prefix = f"{home}/" if home else ""
        if not home or any(path.startswith(prefix) for path in surviving):  # a new or a deleted project has no past
            yield from _judge_folder(paths, [path for path in surviving if path.startswith(prefix)], diff)


def _is_newly_exempt(path: str, diff: Diff) -> bool:
    if path not in diff.before or path not in diff.after:
        return False
    before, after = decode(diff.before[path]), decode(diff.after[path])
    gains_exemption = _WHOLE_FILE_OFF.search(after) and not _WHOLE_FILE_OFF.search(before)
    return bool(gains_exemption or (_WHOLE_FILE_ON.search(before) and not _WHOLE_FILE_ON.search(after)))


def _judge_folder(paths: Sequence[str], governed: Sequence[str], diff: Diff) -> list[Reason]:
    before, after = _read(paths, diff.before), _read(paths, diff.after)
    broken = [
        Reason("unreadable", "These settings can no longer be parsed.", path, 1)
        for path in before.keys() - after.keys()
    ]
    readable = [path for path in paths if path in before and path in after]
    established = {title for path in readable for title in scripts_in(path, before[path])}
    old, new = (
        [fact for path in readable for fact in _facts(path, side[path], established)] for side in (before, after)
    )
    in_use = {"", *_tools(old), *linters_named(path for path in governed if folder(path) == folder(paths[0]))}
    added = (fact for fact in new if fact.demand == "limit" and fact not in old)
    limits = [fact for fact in (*added, *_uncovered(old, new, governed)) if fact.tool in in_use]
    return [*broken, *(_reason(fact, diff) for fact in (*_dropped(old, new), *limits))]


def _read(paths: Sequence[str], files: Mapping[str, bytes]) -> dict[str, list[Entry]]:
    found = {}
    for path in paths:
        try:
            found[path] = entries(path, files.get(path, b""))
        except UnreadableError:
            continue
    return found


def _facts(path: str, found: Sequence[Entry], established: set[str]) -> Iterator[Fact]:
    facts = (*setting_facts(path, found), *script_facts(scripts_in(path, found), established))
    return (replace(fact, path=path) for fact in facts)


def _tools(facts: Sequence[Fact]) -> set[str]:
    return {fact.tool for fact in facts}


def _dropped(old: Sequence[Fact], new: Sequence[Fact]) -> Iterator[Fact]:
    replaced = _tools(old) - _tools(new) if _tools(new) - _tools(old) - {""} else set()
    broadened = {fact.tool for fact in set(new) - set(old) if fact.key == "strict" and fact.demand == "owed"}
    for fact in old:
        if fact.tool in (replaced | broadened) - {""}:
            continue
        if fact.demand == "owed" and not any(_includes(each, fact) for each in new):
            yield fact
        elif fact.demand == "floor":
            was, now = (_floors(fact, side) for side in (old, new))
            is_one_lower = len(now) == len(was) and any(map(lt, sorted(now), sorted(was)))
            if not now or min(now) < min(was) or max(now) < max(was) or is_one_lower:
                yield fact


def _includes(new: Fact, old: Fact) -> bool:
    """Selecting the rules `E` or `ALL` takes in `E501`."""
    is_prefix = old.key == "select" and (old.value.startswith(new.value) or new.value == "ALL")
    return new == old or (is_prefix and replace(new, value=old.value) == old)


def _floors(like: Fact, facts: Sequence[Fact]) -> list[float]:
    return [float(fact.value) for fact in facts if replace(fact, value=like.value) == like]


def _uncovered(old: Sequence[Fact], new: Sequence[Fact], files: Sequence[str]) -> Iterator[Fact]:
    """Path patterns are judged by the files that they leave out, so ignoring `dist/` costs nothing."""
    changed = [
        fact for fact in (*new, *old) if fact.demand in ("include", "exclude") and (fact in old) != (fact in new)
    ]
    for fact in {(fact.demand, fact.area, fact.key, fact.tool): fact for fact in reversed(changed)}.values():
        relevant = [path for path in files if _is_checked(path, fact.area)]
        was, now = (_left_out(fact, side, relevant) for side in (old, new))
        if now - was:
            yield fact


def _is_checked(path: str, area: Area) -> bool:
    if area == "tests":
        return role_of(path) is Role.TEST and is_collected(path)
    return language_of(path) is not None and role_of(path) is Role.SOURCE


def _left_out(like: Fact, facts: Sequence[Fact], files: Sequence[str]) -> set[str]:
    peers = [fact for fact in facts if (fact.demand, fact.area, fact.tool) == (like.demand, like.area, like.tool)]
    patterns = [_pattern(fact.value) for fact in peers if like.demand == "exclude" or fact.key == like.key]
    matched = {path for path in files if any(pattern.search(f"/{path}") for pattern in patterns)}
    return set(files) - matched if like.demand == "include" and patterns else matched


def _pattern(written: str) -> re.Pattern[str]:
    """A loose reading that serves for globs, path prefixes and simple regular expressions alike."""
    glob = re.sub(r"<rootDir>|^\^|\$$|\\|^\.(?=/|$)", "", written.replace(".class", ".java"))[:200]
    glob = re.sub(
        r"([?+@]?)\(([^()]*)\)", lambda group: f"{{{group[2].replace('|', ',')}{',' * (group[1] == '?')}}}", glob
    )
    parts = re.findall(r"\*\*/?|\.\.\.|(?<!\w)\.\*|\[[\w-]+\]|.", glob)
    try:
        if glob.count("*") < 8:
            body = "".join(_GLOB_PARTS.get(part, part if len(part) > 1 else re.escape(part)) for part in parts)
            return re.compile(body + "$" * bool(re.search(r"\*.*\.\w+$", glob)))
    except re.error:
        pass
    return re.compile(re.escape(glob))


def _reason(fact: Fact, diff: Diff) -> Reason:
    code, sentence = _CODES[fact.area]
    before, after = diff.before.get(fact.path, b""), diff.after.get(fact.path, b"")
    old_lines = set(decode(before).splitlines())
    clues = [clue for clue in (fact.value.lower(), fact.key) if clue]
    lines = enumerate(decode(after).splitlines(), start=1)
    named = (number for number, line in lines if line not in old_lines and any(clue in line.lower() for clue in clues))
    what = " ".join(filter(None, (fact.tool, fact.key, fact.value if "/" + fact.key not in fact.value else "")))
    return Reason(code, f"{sentence} ({what[:80]}).", fact.path, next(named, first_difference(before, after)))
