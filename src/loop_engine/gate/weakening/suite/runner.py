"""What a tree's test runners would pass over, by their conventions and their settings."""

import re

from loop_engine.model.diff import Diff

from ..languages import GO, RUST, language_of
from ..paths import is_collected
from ..syntax import decode

_PASSED_OVER = re.compile(r"(?:^|/)(\.\w[^/]*|node_modules|testdata|vendor|venv|dist|build)/")
_GO_PLATFORM = re.compile(r"_(windows|linux|darwin|freebsd|openbsd|plan9|js|wasm|android|ios|386|amd64|arm|arm64)_test")
_SETTINGS = {
    "python": ("pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"),
    "javascript": ("package.json", "jest.config.js", "jest.config.ts", "vitest.config.js", "vitest.config.ts"),
    "ruby": (".rspec", "spec/spec_helper.rb"),
    "java": ("pom.xml", "build.gradle", "build.gradle.kts"),
}
_EXCLUDED_TAGS = r"""-m\W{1,6}not\ ([^"'\n]+) | --tag[ =]~(\w+) | (?:filter_run_excluding|excludeTags)(.*)
    | <excludedGroups>([^<]*)"""
_ROOTS = r"""\b(?:testpaths|roots|testMatch)\W*?[=:]\s*(\[[^\]]*\]|.*(?:\n[ \t]+.*)*)"""


class Runner:
    """Both trees are judged by the old settings. Changes to the settings are judged apart."""

    def __init__(self, diff: Diff) -> None:
        self._diff = diff
        self._texts: dict[str, str] = {}

    def _settings(self, path: str) -> str:
        language = language_of(path)
        key = language.name if language else ""
        if key not in self._texts:
            present = (each for each in _SETTINGS.get(key, ()) if each in self._diff.before)
            self._texts[key] = "\n".join(decode(self._diff.before[each]) for each in present)
        return self._texts[key]

    def excluded_tags(self, path: str) -> frozenset[str]:
        found = re.findall(_EXCLUDED_TAGS, self._settings(path), re.VERBOSE)
        return frozenset(re.findall(r"\w+", " ".join(map(" ".join, found))))

    def _is_stray(self, path: str) -> bool:
        """Cargo builds a subfolder of `tests/` only through a module that names it."""
        subfolder = re.match(r"(?!.*src/)(.*\btests/[^/]+)/", path)
        entries = [subfolder[1] + ending for ending in ("/main.rs", "/mod.rs", ".rs")] if subfolder else []
        return bool(entries) and not any(each in self._diff.before or each in self._diff.after for each in entries)

    def doubts(self, path: str) -> list[str]:
        """Why this file might not be run. A test may not move to a file with a doubt that its old one was free of."""
        language = language_of(path)
        if language is None:
            return []
        doubts = _PASSED_OVER.findall(path)
        if not is_collected(path):
            doubts.append("name")
        if language is GO:
            doubts += _GO_PLATFORM.findall(path) + re.findall(r"(?:^|/)(_[^/]*)/", path)
        if language is RUST and self._is_stray(path):
            doubts.append("no module")
        roots = [
            root.removeprefix("<rootDir>/").removeprefix("./").partition("*")[0]
            for listed in re.findall(_ROOTS, self._settings(path))
            for root in re.findall(r"""[^\s"',\[\]]+""", listed)
        ]
        if roots and not path.startswith(tuple(roots)):
            doubts.append("place")
        return doubts
