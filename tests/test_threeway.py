import pytest
from hypothesis import given
from hypothesis import strategies as st

from loop_engine.store.problem import spell
from loop_engine.store.threeway import merge


def repos(**notes):
    return {"repos": [{"owner": "acme", "name": name, "notes": text} for name, text in notes.items()]}


@pytest.mark.parametrize(
    ("base", "local", "remote", "expected"),
    [
        ({"a": [1]}, {"a": [1]}, {"a": [1, 2]}, {"a": [1, 2]}),
        ({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1}, {"a": 2}),
        ({"a": {"x": 1, "y": 1}}, {"a": {"x": 2, "y": 1}}, {"a": {"x": 1, "y": 2}}, {"a": {"x": 2, "y": 2}}),
        ({"a": 1}, {}, {"a": 1, "b": 1}, {"b": 1}),
        ({}, {"a": {"x": 1}}, {"a": {"y": 1}}, {"a": {"y": 1, "x": 1}}),
        ({"a": 1}, {"a": True}, {"a": 1, "b": 1}, {"a": True, "b": 1}),
        (repos(a="", b=""), repos(a="mine", b=""), repos(a="", b="theirs"), repos(a="mine", b="theirs")),
        (repos(a="", b=""), repos(b="", c=""), repos(a="", b="", d=""), repos(b="", d="", c="")),
        ({"order": list("abc")}, {"order": list("cab")}, {"order": list("abcd")}, {"order": list("cabd")}),
        ({"order": list("ab")}, {"order": list("axb")}, {"order": list("aby")}, {"order": list("axby")}),
        ({"updated_at": "1"}, {"updated_at": "2"}, {"updated_at": "3"}, {"updated_at": "3"}),
    ],
)
def test_edits_that_do_not_clash_all_survive(base, local, remote, expected):
    merged, conflicts = merge(base, local, remote)
    assert (repr(merged), conflicts) == (repr(expected), [])


@pytest.mark.parametrize(
    ("base", "local", "remote", "where"),
    [
        ({"a": 1}, {"a": 2}, {"a": 3}, "$.a"),
        ({"a": 1}, {}, {"a": 3}, "$.a"),
        ({"a": 1}, {"a": 2}, {}, "$.a"),
        (repos(a=""), repos(a="mine"), repos(a="theirs"), '$.repos["acme/a"].notes'),
        (repos(a=""), repos(), repos(a="theirs"), '$.repos["acme/a"]'),
        ({"command": ["x"]}, {"command": ["x", "-a"]}, {"command": ["x", "-b"]}, "$.command"),
        ({"order": list("abc")}, {"order": list("bac")}, {"order": list("acb")}, "$.order"),
    ],
)
def test_a_true_conflict_is_reported(base, local, remote, where):
    assert [spell(conflict.path) for conflict in merge(base, local, remote)[1]] == [where]


def notes_of(names):
    return st.dictionaries(st.sampled_from(names), st.sampled_from(["", "x", "y"]))


@given(notes_of("abc"), notes_of("def"), notes_of("abc"), notes_of("def"))
def test_two_writers_on_different_repos_lose_nothing(mine_before, theirs_before, mine, theirs):
    def sorted_repos(one, other):
        return repos(**dict(sorted((one | other).items())))

    merged, conflicts = merge(
        sorted_repos(mine_before, theirs_before), sorted_repos(mine, theirs_before), sorted_repos(mine_before, theirs)
    )
    assert conflicts == []
    assert sorted(merged["repos"], key=lambda repo: repo["name"]) == sorted_repos(mine, theirs)["repos"]
