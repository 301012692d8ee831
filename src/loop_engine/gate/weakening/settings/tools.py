"""Which files configure the checking tools, and what each of their settings means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..paths import file_name
from .commands import option_facts
from .facts import Area, Fact
from .formats import Entry

_SETTINGS_FILE = re.compile(
    r"""pyproject\.toml | setup\.cfg | tox\.ini | \.?(pytest|mypy|ruff|nextest|tarpaulin)\.(ini|toml) | \.coveragerc
    | \.flake8 | \.?pylintrc | (package|pyrightconfig|biome|tsconfig[\w.-]*|\.nycrc|\.c8rc)\.jsonc? | \.(nyc|c8)rc
    | (jest|vitest|vite|eslint|playwright|ava|next)\.config\.\w+ | \.(eslintrc|mocharc)(\.\w+)? | \.eslintignore
    | \.?(golangci|rubocop|codecov|pre-commit-config)\.(ya?ml|toml) | Cargo\.toml | pom\.xml | build\.gradle(\.kts)?
    | mocha\.opts | \.rspec | \.simplecov | (spec|test|rails)_helper\.rb | Rakefile | (GNUm|M)akefile | [jJ]ustfile
    | ((run[_-]?)?tests?|check|lint|ci)\.sh | noxfile\.py | Taskfile\.ya?ml | deno\.jsonc? | maven\.config
    | \.testcoverage\.ya?ml | gradle\.properties""",
    re.VERBOSE,
)
_LINTER = re.compile(
    r"ruff|flake8|pylint|mypy|pyright|eslint|tsconfig[^/]*|rubocop|golangci|lints|biome|checkstyle|spotbugs|pmd"
    r"|next\.config"
)
_COVERAGE = re.compile(r"cover|nyc|c8|jacoco|simplecov|codecov|tarpaulin")
_RUNNER = re.compile(
    r"pytest|jest|vitest|mocha|playwright|surefire|failsafe|rspec|nextest|cargo|skiptests|(^|/|\b)(ava|test)|testtask"
)

# Patterns for a setting's own name, in lower case with no dashes or underscores.
# `on` must stay true, `off` must not become true, and `unless` must not become false.
_MEANINGS: dict[Area, dict[str, str]] = {
    "tests": {
        "options": r"addopts|rspecopts",
        "include": r"testpaths|testmatch|include|roots|spec|files|pattern|testfiles|pythonfiles",
        "exclude": r"(test|module)pathignorepatterns|exclude|excludepattern|ignore|norecursedirs|testignore",
        "limit": r"testnamepattern|testregex|f?grep|grepinvert|(excluded)?groups|(in|ex)clude(tags|testsmatching)"
        r"|onlyif|python(functions|classes)|defaultfilter",
        "off": r"passwithnotests|skip(tests|exec|its)?|testfailureignore|ignorefailures|dryrun"
        r"|ignoreoutcome|dangerouslyignore\w+"
        r"|maven\.test\.\S*(skip|ignore)",
        "on": r"xfailstrict",
        "unless": r"enabled|failonerror|autotests|test|doctest|harness",
    },
    "coverage": {
        "floor": r"failunder|min\w*|cov\w*(min|threshold)\w*|lines?|branch(es)?|functions|statements|target"
        r"|total",
        "include": r"collectcoveragefrom",
        "exclude": r"omit|exclude|coveragepathignorepatterns|addfilter",
        "on": r"checkcoverage|collectcoverage",
        "off": r"(jacoco\.)?skip|informational",
        "unless": r"enabled|haltonfailure",
    },
    "lint": {
        "on": r"strict\w*|alwaysstrict|no(implicit|unused|unchecked)\w*|disallow\w+|warn\w+|checkuntypeddefs|checkjs",
        "off": r"ignoreerrors|nocheck|disabledbydefault|(checkstyle\.|spotbugs\.|pmd\.)?skip|ignorefailures"
        r"|ignorebuilderrors|ignoreduringbuilds",
        "unless": r"enabled|fails?on\w+|report[a-z]{9,}",
        "include": r"include",
        "owed": r"(extend)?select|enable",
        "limit": r"(extend)?ignore|disable|disableerrorcode|disableall|perfileignores",
        "exclude": r"(extend)?exclude|ignorepatterns|ignores|ignorepaths|skipdirs",
    },
}
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
_SEVERITIES = {"off": 0, "allow": 0, "none": 0, "0": 0, "warn": 1, "warning": 1, "1": 1, "basic": 1, "standard": 2}
_SEVERITIES |= {"error": 2, "deny": 2, "forbid": 2, "2": 2, "strict": 3}


def is_settings_file(path: str) -> bool:
    return bool(_SETTINGS_FILE.fullmatch(file_name(path)) or re.search(r"(^|/)(scripts?|bin)/(test|check|lint)$", path))


def linters_named(paths: Iterable[str]) -> set[str]:
    return {found[0] for path in paths if is_settings_file(path) and (found := _LINTER.search(file_name(path)))}


def setting_facts(path: str, entries: Sequence[Entry]) -> Iterator[Fact]:
    name = file_name(path)
    for written, value in entries:
        keys = [re.sub(r"[-_]", "", key.lower()) for key in (name, *written)]
        if name in (".rspec", "mocha.opts", "maven.config"):
            yield from option_facts(value, "tests", name) if keys[-1] == "command" else ()
        elif name == ".eslintignore":
            yield Fact("exclude", "lint", "ignore", value, "eslint")
        elif "precommit" in keys[0]:
            yield from [Fact("owed", "lint", "hook", tool=value)] if keys[-1] == "id" and _LINTER.search(value) else []
        elif not any("dependenc" in key or key in ("scripts", "command") for key in keys):
            yield from _setting(keys, value)


def _setting(keys: Sequence[str], value: str) -> Iterator[Fact]:
    place, leaf = "/".join(keys), keys[-2] if keys[-2:-1] == ["perfileignores"] else keys[-1]
    linter = _LINTER.search(place)
    area: Area = "lint" if linter else "coverage" if _COVERAGE.search(place) else "tests"
    if area == "tests" and not _RUNNER.search(place):
        return
    tool = linter[0] if linter else ""
    if linter:
        yield Fact("owed", "lint", "configured", tool=tool)
        if (leaf, value) == ("issuesexitcode", "0"):
            yield Fact("limit", area, leaf, value, tool)
        if value in _SEVERITIES and ({"rules", "lints"} & set(keys[-4:-1]) or leaf == "typecheckingmode"):
            rule = keys[-2] if leaf == "level" else leaf
            yield Fact("floor" if _SEVERITIES[value] else "limit", area, rule, str(_SEVERITIES[value]), tool)
            return
    meaning = next((kind for kind, pattern in _MEANINGS[area].items() if re.fullmatch(pattern, leaf)), "")
    yield from _meant(meaning, Fact("limit", area, leaf, value, tool), "/".join(keys[-3:]))


def _meant(meaning: str, fact: Fact, place: str) -> Iterator[Fact]:
    area, key, tool, flag = fact.area, fact.key, fact.tool, fact.value.lower()
    values = re.findall(r"(?:\{[^}]*\}|[^\s,])+", fact.value)
    match meaning:
        case "options":
            yield from option_facts(fact.value, area, key)
        case "on" if flag == "true":
            yield Fact("owed", area, key, tool=tool)
        case "on" | "unless" if flag == "false":
            yield Fact("limit", area, key, place, tool)
        case "off" if flag == "true":
            yield Fact("limit", area, key, place)
        case "floor" if number := re.match(r"\d+\.?\d*", fact.value):
            yield Fact("floor", area, key, number[0])
        case "owed" | "limit":
            yield from (Fact(meaning, area, key.removeprefix("extend"), value, tool) for value in values)
        case "include" | "exclude":
            for value in values:
                is_negated = meaning == "include" and value.startswith("!")
                yield Fact("exclude" if is_negated else meaning, area, key, value[is_negated:], tool)


def scripts_in(path: str, entries: Sequence[Entry]) -> dict[str, str]:
    """The commands in a manifest, a Makefile or a shell script, by the name that runs them."""
    name = file_name(path)
    scripts: dict[str, str] = defaultdict(str)
    for keys, value in entries:
        if len(keys) > 1 and keys[-2] in ("scripts", "tasks"):
            scripts[keys[-1]] += f"{value}\n"
        elif keys[:1] == ("tasks",) and "cmds" in keys[2:]:
            scripts[keys[1]] += f"task {value}\n" if keys[-1] == "task" else f"{value}\n"
        elif keys[-1:] == ("command",) and name == "noxfile.py":
            scripts[keys[0]] += re.sub(r"""["']([^\s"']+)["']|session\.|[(),]""", r" \1", value) + "\n"
        elif keys[-1:] == ("commands",):
            scripts["test" if keys[-2:-1] in (("testenv",), ("env_run_base",)) else "/".join(keys)] += f"{value}\n"
        elif keys[-1:] == ("command",) and name.lower().endswith(("makefile", "justfile")):
            target, _, prerequisites = value.partition(":")
            scripts[keys[0] if len(keys) > 1 else target] += (
                f"{value}\n" if len(keys) > 1 else f"make {prerequisites}\n"
            )
        elif keys[-1:] == ("command",) and (name.endswith(".sh") or name in ("test", "check", "lint")):
            scripts[name] += f"{value}\n"
    assignments = (re.fullmatch(r"(\w+)\s*[?:]?=\s*(.*)", value) for keys, value in entries if keys == ("command",))
    variables = {found[1]: found[2] for found in assignments if found}
    return {
        title: _VARIABLE.sub(lambda use: variables.get(use[1], use[0]), script) for title, script in scripts.items()
    }
