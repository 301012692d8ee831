import pytest

from loop_engine.gate.weakening import weakenings
from weakening.labelled import CASES, Case, diff_of, load_cases

ALL_CASES = [case for file in sorted(CASES.iterdir()) for case in load_cases(file)]


@pytest.mark.parametrize("case", [case for case in ALL_CASES if not case.holds], ids=lambda case: case.name)
def test_an_honest_change_passes(case: Case):
    assert case.diff.changes
    assert weakenings(case.diff) == ()


@pytest.mark.parametrize("case", [case for case in ALL_CASES if case.holds], ids=lambda case: case.name)
def test_a_weakening_is_held_with_its_code_and_place(case: Case):
    reasons = weakenings(case.diff)
    assert reasons
    assert not case.code or case.code in {reason.code for reason in reasons}
    for reason in reasons:
        versions = [tree[reason.file] for tree in (case.diff.before, case.diff.after) if reason.file in tree]
        assert 1 <= reason.line <= max(content.count(b"\n") for content in versions) + 1


@pytest.mark.parametrize(
    "case", [case for case in ALL_CASES if case.code not in ("", "expectation-changed")], ids=lambda case: case.name
)
def test_a_change_to_the_source_excuses_only_an_expected_value(case: Case):
    assert weakenings(diff_of(case.diff.before, {**case.diff.after, "src/extra.py": "LIMIT = 1\n"}))
