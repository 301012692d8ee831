"""Moving or reformatting tests never holds, and removing an assertion always does."""

import re

import pytest
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

from loop_engine.gate.merging import evaluate
from loop_engine.gate.policy import Policy
from rig.changes import green_change
from weakening.dialects import DIALECTS
from weakening.labelled import diff_of
from weakening.suites import honestly_changed, removables, suites
from weakening.writing import tree_of

every_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids=repr)
examples = settings(max_examples=settings.default.max_examples // 5, suppress_health_check=[HealthCheck.too_slow])


def codes(before, after):
    diff = diff_of(before, after)
    for side, tree in (("before", before), ("after", after)):
        for path, content in tree.items():
            note(f"--- {side}: {path}{'' if path in diff.paths else ' (unchanged)'}\n{content.decode()}")
    # A file of Rust's with inline tests is source, which only a job with this right may delete.
    policy = Policy(diff_lines=10**6, allow_deletes=any(re.fullmatch(r"src/.*\.rs", path) for path in before))
    verdict = evaluate(green_change(diff=diff, policy=policy))
    assert verdict.decision == ("hold" if verdict.reasons else "merge")
    return {reason.code for reason in verdict.reasons}


@every_dialect
@examples
@given(st.data())
def test_moving_and_reformatting_never_holds(dialect, data):
    suite = data.draw(suites(dialect))
    assert codes(tree_of(suite), tree_of(honestly_changed(data.draw, suite, fewest=1))) == set()


@every_dialect
@examples
@given(st.data())
def test_removing_an_assertion_holds_alone_and_among_honest_changes(dialect, data):
    suite = data.draw(suites(dialect))
    gone, before = data.draw(st.sampled_from(removables(suite))), tree_of(suite)
    source = {"src/shop.py": b"cost = abs"} if data.draw(st.booleans(), "the source changes too") else {}
    for changed in (suite, honestly_changed(data.draw, suite, fewest=1)):
        found = codes(before, tree_of(changed, without=gone) | source)
        assert found - {"file-deleted"}
        assert "unreadable" not in found  # which, like a deleted file, would hold it for the wrong reason
