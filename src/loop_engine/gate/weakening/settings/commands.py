"""Reads scripts for the checks that they run, and for what limits those checks or hides their result."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from .facts import Area, Fact

_TOOLS = {
    "tests": r"pytest|py\.test|unittest|tox|nox|jest|vitest|mocha|ava|tap|tape|jasmine|karma|uvu|rspec|gotestsum"
    r"|(?:go|GO\)|cargo|bun|deno|playwright|rake|rails|mvnw?|gradlew?|react-scripts|ng|manage\.py)"
    r" +(?:test|nextest|spec|verify)|(?:node|tsx)(?: +\S+){0,4}? +--test",
    "types": r"mypy|pyright|tsc|tsgo|vue-tsc|tsd|ty check",
    "lint": r"ruff(?! format)|flake8|pylint|eslint|biome|oxlint|xo|standard|rubocop|standardrb|golangci-lint"
    r"|staticcheck|(?:go|GO\)) vet|clippy",
}
_TOOL = re.compile("|".join(rf"(?<![\w.=:-])(?P<{job}>{names})(?![\w./=:-])" for job, names in _TOOLS.items()))
_DELEGATION = re.compile(r"(?:npm|pnpm|yarn|bun|make|task|\$\(MAKE\)|run-[sp]|npm-run-all)\b(.*)")
_NARROWING = re.compile(
    r"""-k|-m|-t|-g|-e|-x|-run|-skip|-Dtest|--(deselect|skip|grep|fgrep|filter|tag|example|test-name-pattern|test|tests
    |test-skip-pattern|testNamePattern|testPathPatterns?|disable|extend-ignore|except|only|rule)""",
    re.VERBOSE,
)
_EXCLUDING = re.compile(r"--(ignore|ignore-glob|ignore-pattern|exclude|exclude-pattern|testPathIgnorePatterns)")
_NEUTRALISING = re.compile(
    r"""--(passWithNoTests|pass-with-no-tests|collect-only|co|no-run|dry-run|listTests|exit-zero|lf|last-failed|no-cov
    |onlyChanged|changed|lib|doc|updateSnapshot|snapshot-update|update|noCheck|version|help|only-failures|shard
    |ignore-errors|issues-exit-code|failure-exit-code|suppress-tests-failed-exit-code|setup-only)
    |-u|-short|-list|-DskipTests|-Dmaven\.test\.(skip|failure\.ignore)""",
    re.VERBOSE,
)
_TAKES_VALUE = re.compile(r"-[cnoprW]|--(config|cov|cov-report|reporter|require|import|project|loader|rootdir|ext)")
_FLOOR = re.compile(r"--(?:cov-)?(fail-under|lines|branches|functions|statements)(?:-lines)?[= ](\d+\.?\d*)")
_HIDES_FAILURE = re.compile(r"(?m)\|\|(?!\s*(exit [1-9$]|false|\{|\())|;\s*(true|exit 0|echo)\b|^@?- ?\w|(?<!&)&\s*$")
# Flags that add a check, and runners that take a bare word as a filter.
_DEMANDING = re.compile(r"(?:--|-D ?|--deny )(doctest-modules|warnings)")
_NAME_FILTER = re.compile(r"(?:jest|vitest run|cargo test) +([A-Za-z][\w:-]*)(?!\S)(?<! src)(?<! test)(?<! tests)")
_DOES_NOTHING = re.compile(r"\W*($|(echo|printf|true|exit|pip|cd|set)\b)|.* install\b")
_MAIN_SCRIPTS = ("test", "check", "ci", "verify")
_ENTRY_POINT = re.compile(r"test|spec|lint|check|type|^ci|cov|verify")


def script_facts(scripts: Mapping[str, str], established: set[str]) -> Iterator[Fact]:
    """Only the `established` scripts can be narrowed: a new one may run as little as it likes."""
    for title in filter(_ENTRY_POINT.search, scripts):
        lines = _expanded(title, scripts)
        facts = [fact for line in lines for fact in _command_facts(line, title)]
        yield from (fact for fact in facts if title in established or fact.demand in ("owed", "floor"))
        if title in _MAIN_SCRIPTS:  # a check that leaves one of these may still have a script, but nothing runs it
            yield from (replace(fact, value=title) for fact in facts if fact.demand == "owed")
        if title == "test" and any(not _DOES_NOTHING.match(step) for line in lines for step in _steps(line)):
            yield Fact("owed", "tests", "test")  # whatever it runs, known to us or not


def _steps(line: str) -> list[str]:
    return re.split(r"&&|\|\||[;|]", line)


def _expanded(title: str, scripts: Mapping[str, str]) -> list[str]:
    """A script's lines, with those of the scripts that it calls."""
    titles = [each for each in (title, f"pre{title}", f"post{title}") if each in scripts]
    for each in titles:
        called = (word for found in _DELEGATION.finditer(scripts[each]) for word in found[1].split())
        titles += [word for word in dict.fromkeys(called) if word in scripts and word not in titles]
    return [line for each in titles for line in scripts[each].splitlines()]


def _command_facts(line: str, title: str) -> Iterator[Fact]:
    if line.strip() == "exit 0":
        yield Fact("limit", "tests", title, "exit 0")
    for step in _steps(line):
        tool = None if _DOES_NOTHING.match(step) else _TOOL.search(step)
        area: Area = "lint" if tool and tool.lastgroup != "tests" else "tests"
        if tool and tool.lastgroup:
            yield Fact("owed", area, tool.lastgroup)
            yield from option_facts(step[tool.end() :], area, title)
            yield from (Fact("limit", area, "filter", word) for word in _NAME_FILTER.findall(step))
        if tool or _DELEGATION.search(step):
            yield from (Fact("limit", area, title, hidden[0].strip()) for hidden in _HIDES_FAILURE.finditer(line))
            yield from [Fact("limit", area, title, "exit 0")] if re.match(r"\s*(exit 0|true \|\|)", line) else []
        yield from _floors(step)


def _floors(options: str) -> Iterator[Fact]:
    return (Fact("floor", "coverage", floor[1].replace("-", ""), floor[2]) for floor in _FLOOR.finditer(options))


def option_facts(options: str, area: Area, key: str) -> Iterator[Fact]:
    yield from _floors(options)
    yield from (Fact("owed", area, flag) for flag in _DEMANDING.findall(options))
    spaced = re.sub(r"(?<!\S)(-[\w.-]+)=", r"\1 ", options)
    words = [word.strip("\"'") for word in re.findall(r"""(?:[^\s"']|"[^"]*"|'[^']*')+""", spaced)]
    for previous, word, following in zip(["", *words], words, [*words[1:], ""], strict=False):
        if _NARROWING.fullmatch(word) and (word != "-x" or following == "test"):
            yield Fact("limit", area, word, following)
        elif word == "--max-warnings" and following.isdecimal():
            yield Fact("floor", area, word, f"-{following}")
        elif _NEUTRALISING.fullmatch(word) or (word, following) == ("--coverage", "false"):
            yield Fact("limit", area, word)
        elif _EXCLUDING.fullmatch(previous):
            yield Fact("exclude" if re.search(r"[a-z]{2}", word) else "limit", area, "exclude", word)
        elif re.match(r"[A-Za-z_.*]", word) and not (
            _TAKES_VALUE.fullmatch(previous) or _NARROWING.fullmatch(previous)
        ):
            is_path = re.search(r"[/.]|^(tests?|spec|src)$", word) and not re.search(r"\.(out|txt|xml|json)$", word)
            yield from [Fact("include", area, key, word)] if is_path and area == "tests" else []
