"""What part a file plays, going by its path."""

import re
from enum import Enum, auto
from functools import cache

from .languages import GO, language_of

_TEST_FOLDER = r"(^|/)(tests?|specs?|__tests__|__mocks__|e2e|cypress|[\w-]+[_-]tests?|integrationTest|testFixtures)/"
_TEST_SUPPORT = r"(^|/)(conftest\.py|tests?\.(rs|rb)|[^/]*_tests?\.rs|[^/]*_(spec|test)\.rb|(jest|vitest)\.setup\.\w+|setupTests\.\w+)$"
_DATA_FOLDER = r"(^|/)(testdata|test[_-]data|__fixtures__|fixtures?|resources)/"
_SNAPSHOT = r"\.(snap|ambr|golden|snapshot|expected)$|\.(approved|golden|expected)\.\w+$|(^|/)(__snapshots__|goldens?)/"
_NOT_SHIPPED = r"""(?xi) (^|/)(docs?|examples?|benchmarks?|benches|\.\w[^/]*|[^/]*\.config\.\w+|setup\.py|noxfile\.py)(/|$)
    | \.(md|rst|txt|adoc|rdoc|lock|sum|png|jpe?g|gif|svg|cfg|ini|toml|gradle|kts|gemspec|mod)$
    | (^|/)(package(-lock)?\.json|[tj]sconfig[^/]*|pnpm-[^/]*|pom\.xml|[A-Z]+file|LICEN[CS]E[^/]*|CODEOWNERS|[A-Z]+)$"""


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
    return re.search(_TEST_FOLDER, path) is not None and not re.search(r"(^|/)src/main/", path)


@cache
def role_of(path: str) -> Role:
    language = language_of(path)
    if re.search(_SNAPSHOT, path):
        return Role.SNAPSHOT
    if language and language.name != "rust" and re.search(language.collected_file, path):
        return Role.TEST
    if in_test_folder(path) or re.search(r"(^|/)(testdata|__fixtures__)/", path):
        if language and not re.search(_DATA_FOLDER, path):
            return Role.TEST
        return (
            Role.OTHER
            if re.search(r"(?i)\.(md|lock)$|(^|/)(\.|requirements|package|tsconfig)", path)
            else Role.TEST_DATA
        )
    if re.search(_TEST_SUPPORT, path) or (language is GO and path.endswith("_test.go")):
        return Role.TEST
    return Role.OTHER if re.search(_NOT_SHIPPED, path) else Role.SOURCE
