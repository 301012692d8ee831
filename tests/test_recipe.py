import json

import pytest

from loop_engine.checks.recipe import recipe_for
from loop_engine.model.config import Repo

PYTEST = {"tests/test_a.py": "def test_a(): ..."}
UNITTEST = {"tests/test_a.py": "class A(unittest.TestCase): ..."}
NODE = {"package.json": json.dumps({"scripts": {"test": "mocha"}})}
VENV, PIP = "python3 -m venv .venv", ".venv/bin/python -m pip install --quiet"
GROUPS = '[build-system]\n[dependency-groups]\ndev = ["ruff", {include-group = "t"}]\nt = ["a>1"]'


def recipe(files, **keys):
    return recipe_for(Repo("acme", "shop", **keys), {path: text.encode() for path, text in files.items()})


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        (PYTEST | {"uv.lock": '"pytest"'}, ["uv sync --frozen"], "uv run --no-sync python -m pytest"),
        (PYTEST | {"uv.lock": ""}, ["uv sync --frozen"], "uv run --no-sync --with pytest python -m pytest"),
        (
            PYTEST | {"poetry.lock": "pytest"},
            ["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"],
            "poetry run python -m pytest",
        ),
        (
            PYTEST | {"requirements.txt": "", "requirements-docs.txt": ""},
            [VENV, f"{PIP} -r requirements.txt pytest"],
            ".venv/bin/python -m pytest",
        ),
        (
            PYTEST | {"pyproject.toml": "[build-system]\n[project.optional-dependencies]\ndev=[]\ntests=[]"},
            [VENV, f"{PIP} -e '.[tests]' pytest"],
            ".venv/bin/python -m pytest",
        ),
        (PYTEST | {"pyproject.toml": GROUPS}, [VENV, f"{PIP} ruff 'a>1' -e . pytest"], ".venv/bin/python -m pytest"),
        (UNITTEST, [], "python3 -m unittest discover -s tests"),
        (UNITTEST | {"tests/__init__.py": ""}, [], "python3 -m unittest discover -s tests -t ."),
        (UNITTEST | {"tests/deep/test_b.py": "TestCase"}, [VENV, f"{PIP} pytest"], ".venv/bin/python -m pytest"),
        (NODE | {"package-lock.json": ""}, ["npm ci --no-audit --no-fund"], "npm test"),
        (NODE, ["npm install --no-package-lock --no-audit --no-fund"], "npm test"),
        (NODE | {"pnpm-lock.yaml": ""}, ["pnpm install --frozen-lockfile"], "pnpm test"),
        (NODE | {"yarn.lock": "# v1"}, ["yarn install --frozen-lockfile"], "yarn test"),
        (NODE | {"yarn.lock": "__metadata:"}, ["yarn install --immutable"], "yarn test"),
        ({"go.mod": ""}, ["go mod download"], "go test ./..."),
        ({"Cargo.toml": "", "Cargo.lock": ""}, ["cargo fetch --locked"], "cargo test --locked"),
        ({"pom.xml": ""}, [], "mvn --batch-mode test"),
        ({"build.gradle.kts": "", "gradlew": ""}, [], "sh gradlew --no-daemon test"),
        ({"go.mod": "", "package.json": "{}"}, ["go mod download"], "go test ./..."),
    ],
)
def test_commands_are_detected(files, setup, verify):
    found = recipe(files)
    assert (list(found.setup), found.verify) == (setup, (verify,))


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": ""},
        {"pyproject.toml": "not toml ["},
        {"package.json": "[broken"},
        {"package.json": json.dumps({"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})},
    ],
)
def test_a_repo_without_tests_has_no_verify_command(files):
    assert recipe(files).verify == ()


def test_the_registry_wins_key_by_key():
    found = recipe(NODE | {"package-lock.json": ""}, verify=("eslint .",))
    assert (found.setup, found.verify) == (("npm ci --no-audit --no-fund",), ("eslint .",))
    assert recipe(NODE, setup=()).setup == ()


def test_detection_looks_in_dir_alone():
    found = recipe({"web/package.json": NODE["package.json"], "go.mod": ""}, dir="web")
    assert (found.verify, found.bins) == (("npm test",), ("web/node_modules/.bin",))
