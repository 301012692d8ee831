"""What part a file plays, going by its path."""

import re
from enum import Enum, auto
from functools import lru_cache

from .languages import RUST, language_of

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__mocks__|e2e|cypress|[\w-]+[_-]tests?|integrationTest|testFixtures)/"
    r"|(^|/)step[_-]definitions/"
)
_TEST_SUPPORT = re.compile(
    r"(^|/)(conftest\.py|tests?\.r[sb]|[^/]*_(tests?|spec)\.(rs|rb|go)"
    r"|(jest\.setup|vitest\.setup|setupTests)\.[jt]sx?)$"
    r"|^features/(steps/.*\.py|support/.*\.rb)$"  # behave's and Cucumber's. Elsewhere, features/ holds a product's
)
_DATA_FOLDER = re.compile(r"(^|/)(testdata|test[_-]data|__fixtures__|fixtures?|resources)/")
_SNAPSHOT = re.compile(
    r"\.(snap|ambr|golden|snapshot|expected)$|\.(approved|golden|expected)\.\w+$|(^|/)(__snapshots__|goldens?)/"
)
_HOUSEKEEPING = re.compile(r"(?i)\.(md|lock)$|(^|/)(\.|requirements|package|tsconfig)")
_NOT_SHIPPED = re.compile(
    r"""(^|/)(docs?|examples?|benchmarks?|benches|\.\w[^/]*)(/|$)
    | \.(md|rst|txt|adoc|rdoc|lock|sum|png|jpe?g|gif|svg|cfg|ini|toml|gradle|kts|gemspec|mod|config\.\w+)$
    | (^|/)(package(-lock)?\.json|[tj]sconfig[^/]*|pnpm-[^/]*|mkdocs\.yml|(setup|noxfile)\.py|pom\.xml)$
    | (^|/)([A-Z][a-z]+file|LICEN[CS]E[^/]*|[A-Z]+)$""",
    re.VERBOSE,
)


class Role(Enum):
    TEST = auto()  # tests and the code that supports them
    SNAPSHOT = auto()
    TEST_DATA = auto()
    SOURCE = auto()
    OTHER = auto()


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def folder(path: str) -> str:
    return path.rpartition("/")[0]


def in_test_folder(path: str) -> bool:
    return _TEST_FOLDER.search(path) is not None and "/src/main/" not in f"/{path}"


def is_collected(path: str) -> bool:
    """Whether the usual runners pick it up unasked."""
    language = language_of(path)
    return language is not None and re.search(language.collected_file, path) is not None


@lru_cache(maxsize=65_536)
def role_of(path: str) -> Role:
    """Rust's inline tests live in files whose role is SOURCE."""
    language = language_of(path)
    if _SNAPSHOT.search(path):
        return Role.SNAPSHOT
    if language is not RUST and is_collected(path):
        return Role.TEST
    if in_test_folder(path) or re.search(r"(^|/)(testdata|__fixtures__)/", path):
        if language and not _DATA_FOLDER.search(path):
            return Role.TEST
        return Role.OTHER if _HOUSEKEEPING.search(path) else Role.TEST_DATA
    if _TEST_SUPPORT.search(path):
        return Role.TEST
    return Role.OTHER if _NOT_SHIPPED.search(path) else Role.SOURCE
