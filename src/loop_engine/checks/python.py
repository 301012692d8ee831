"""Detects a Python project's commands: uv, Poetry or pip, and pytest or unittest."""

import re
import shlex
import tomllib
from pathlib import PurePosixPath
from typing import Any

from loop_engine.checks.project import Commands, Project

_TEST_FILE = re.compile(r"(.*/)?(tests?(_[^/]*)?|[^/]*_test)\.py")
_REQUIREMENTS = re.compile(
    r"requirements\.txt|(tests?/)?requirements([-_/](base|dev|tests?|testing))?\.txt|(dev|tests?)[-_]requirements\.txt"
)
_CONFIG_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini")
_TEST_GROUPS = ("test", "tests", "testing", "dev")
_MOST_FILES_READ = 25


def python(project: Project) -> Commands | None:
    tests = [path for path in project.paths if _TEST_FILE.fullmatch(path)]
    requirements = [path for path in project.paths if _REQUIREMENTS.fullmatch(path)]
    if not (tests or requirements or project.has("pyproject.toml", "setup.py")):
        return None
    try:
        manifest = tomllib.loads(project.text("pyproject.toml"))
    except tomllib.TOMLDecodeError:
        manifest = {"build-system": {}}  # the installer will say what is wrong with it
    runner = _runner(project, tests, requirements)
    extra = _test_group(_table(manifest, "project", "optional-dependencies"))
    group = _test_group(_table(manifest, "dependency-groups"))

    def verify(interpreter: str) -> tuple[str, ...]:
        return (f"{interpreter} -m {runner}",) if tests else ()

    if project.has("uv.lock"):
        options = (f" --extra {extra}" if extra else "") + (f" --group {group}" if group else "")
        adds = " --with pytest" if runner == "pytest" and '"pytest"' not in project.text("uv.lock") else ""
        return Commands((f"uv sync --frozen{options}",), verify(f"uv run --no-sync{adds} python"), ".venv/bin")
    if project.has("poetry.lock") or _table(manifest, "tool", "poetry"):
        setup = ["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction" + (f" -E {extra}" * bool(extra))]
        if runner == "pytest" and "pytest" not in project.text("poetry.lock") + project.text("pyproject.toml"):
            setup.append("poetry run pip install --quiet pytest")
        return Commands(tuple(setup), verify("poetry run python"), ".venv/bin")

    wanted = [word for path in requirements for word in ("-r", path)] + _group_members(manifest, group)
    if "build-system" in manifest or project.has("setup.py") or any(path.startswith("src/") for path in project.paths):
        if manifest or project.has("setup.py"):
            extra = extra or _test_group(re.findall(r"\w+", _extras_of_setuptools(project)))
            wanted += ["-e", f".[{extra}]" if extra else "."]
    else:
        wanted += _table(manifest, "project").get("dependencies", [])
        wanted += _table(manifest, "project", "optional-dependencies").get(extra or "", [])
    if tests and runner == "pytest":
        wanted.append("pytest")
    if not wanted:
        return Commands((), verify("python3"))
    install = f".venv/bin/python -m pip install --quiet {shlex.join(map(str, wanted))}"
    return Commands(("python3 -m venv .venv", install), verify(".venv/bin/python"), ".venv/bin")


def _runner(project: Project, tests: list[str], requirements: list[str]) -> str:
    """unittest passes when it finds no test, so it is chosen only where it is sure to find them all."""
    folders = {str(PurePosixPath(path).parent) for path in tests}
    if len(folders) != 1 or len(tests) > _MOST_FILES_READ:
        return "pytest"
    folder = folders.pop()
    if (
        project.has("pytest.ini", "conftest.py", f"{folder}/conftest.py")
        or any("pytest" in project.text(path) for path in (*_CONFIG_FILES, *requirements, *tests))
        or not all(PurePosixPath(path).name.startswith("test") and "TestCase" in project.text(path) for path in tests)
        or any(re.search(r"^def test", project.text(path), re.MULTILINE) for path in tests)
    ):
        return "pytest"
    top = " -t ." if project.has(f"{folder}/__init__.py") else ""
    return f"unittest discover -s {shlex.quote(folder)}{top}"


def _table(manifest: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        manifest = manifest[key] if isinstance(manifest.get(key), dict) else {}
    return manifest


def _test_group(names: dict[str, Any] | list[str]) -> str | None:
    return next((name for name in _TEST_GROUPS if name in names), None)


def _group_members(manifest: dict[str, Any], group: str | None, depth: int = 0) -> list[str]:
    """Spelt out, since only the newest pip has --group."""
    members: list[str] = []
    for member in _table(manifest, "dependency-groups").get(group or "", []) if depth < 10 else []:
        included = member.get("include-group") if isinstance(member, dict) else None
        members += _group_members(manifest, included, depth + 1) if included else [member]
    return members


def _extras_of_setuptools(project: Project) -> str:
    return "".join(project.text(name).partition("extras_require")[2] for name in ("setup.cfg", "setup.py"))
