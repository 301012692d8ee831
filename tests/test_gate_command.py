import json

import pytest

from rig.fleet import Repo

TEST = "def test_total():\n    assert total() == 3\n"


@pytest.fixture
def project(fleet):
    repo = Repo.create(fleet.root / "project", {"tests/test_a.py": TEST}, bare=False)
    repo.git("switch", "-c", "change")
    fleet.folder = repo.path / "tests"
    return repo


def test_a_weakening_is_held_with_file_line_and_a_sentence(fleet, project):
    project.commit({"tests/test_a.py": TEST.replace("== 3", "is not None")})
    assert fleet.loops("gate", "main", "HEAD", expect=1).stdout.startswith("tests/test_a.py:2: assertion-loosened: ")
    answer = json.loads(fleet.loops("gate", "main", "HEAD", "--json", expect=1).stdout)
    assert (answer["verdict"], answer["reasons"][0]["file"], answer["reasons"][0]["line"]) == (
        "hold",
        "tests/test_a.py",
        2,
    )


def test_tests_that_the_base_gained_meanwhile_are_not_taken_for_removed(fleet, project):
    project.commit({"README.md": "Hello"})
    project.git("switch", "main")
    project.commit({"tests/test_b.py": TEST.replace("total", "tax")})
    assert json.loads(fleet.loops("gate", "main", "change", "--json").stdout) == {"verdict": "pass", "reasons": []}


def test_an_unknown_commit_or_no_repo_is_not_a_verdict(fleet, project):
    assert '"mian"' in fleet.loops("gate", "mian", "HEAD", expect=2).stderr
    fleet.folder = fleet.root / "home"
    assert "no git repo" in fleet.loops("gate", "main", "HEAD", expect=2).stderr
