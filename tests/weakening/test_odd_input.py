"""Whatever is in a repo, the analysis answers, and a lost test is never passed in silence."""

import codecs
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loop_engine.gate.weakening import weakenings
from loop_engine.gate.weakening.suite import collector
from loop_engine.model.diff import FileChange
from weakening.labelled import CASES, diff_of, load_cases

PATH = "tests/test_menu.py"
TEST = "def test_price():\n    assert price('café') == 3\n    assert price('tea') == 2\n"
WEAKER = TEST.replace("    assert price('tea') == 2\n", "")
ENCODINGS = {
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16": lambda text: text.encode("utf-16"),
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
}
FILES = sorted({item for file in CASES.glob("*.txt") for case in load_cases(file) for item in case.diff.after.items()})


def codes(before, after):
    return [reason.code for reason in weakenings(diff_of(before, after))]


@pytest.mark.parametrize("encode", ENCODINGS.values(), ids=ENCODINGS)
def test_an_encoding_neither_holds_a_change_nor_hides_one(encode):
    assert codes({PATH: TEST}, {PATH: encode(TEST)}) == []
    assert codes({PATH: encode(TEST)}, {PATH: encode(WEAKER)}) == ["assertion-removed"]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(bytes(range(256)), id="binary"),
        pytest.param(TEST + "# padding\n" * 300_000, id="huge"),
        pytest.param(f"def test_deep():\n    assert {'f(' * 3000}1{')' * 3000}\n", id="deeply nested"),
    ],
)
def test_a_test_file_that_cannot_be_read_is_held(content):
    assert codes({PATH: TEST}, {PATH: content}) == ["unreadable"]


@pytest.mark.parametrize(("mode", "content"), [("120000", "other.py"), ("120000", "../x.py"), ("160000", "")])
def test_a_test_file_replaced_by_a_link_or_a_submodule_is_held(mode, content):
    diff = replace(diff_of({PATH: TEST}, {PATH: content}), changes=(FileChange(PATH, "100644", mode),))
    assert {reason.code for reason in weakenings(diff)} in ({"test-removed"}, {"unreadable"})


def test_a_link_whose_target_spells_the_old_test_is_held():
    diff = replace(diff_of({PATH: TEST}, {PATH: TEST}), changes=(FileChange(PATH, "100644", "120000"),))
    assert [reason.code for reason in weakenings(diff)] == ["test-removed"]


def test_a_removed_submodule_of_tests_is_held():
    diff = replace(diff_of({"tests/suite": ""}, {}), changes=(FileChange("tests/suite", "160000", None),))
    assert [reason.code for reason in weakenings(diff)] == ["test-removed"]


def test_a_removed_test_in_an_unknown_language_is_held_and_a_moved_one_is_not():
    script = "@test 'adds' { [ 2 = 2 ]; }"
    assert codes({"test/add.bats": script}, {}) == ["test-removed"]
    assert codes({"test/add.bats": script}, {"test/sum.bats": script}) == []


def test_mending_a_syntax_error_passes():
    assert codes({PATH: TEST + "def broken(:\n"}, {PATH: TEST}) == []


def test_a_fixture_need_not_parse():
    assert codes({}, {"tests/fixtures/bad.py": "def ("}) == []


def test_helpers_that_multiply_are_cut_short(monkeypatch):
    monkeypatch.setattr(collector, "_SPARE_STEPS", 0)  # the same limit, reached sooner
    helpers = "".join(f"def h{n}():\n" + f"    h{n + 1}()\n" * 30 for n in range(6))
    assert codes({PATH: TEST}, {PATH: f"{TEST}{helpers}def test_all():\n    h0()\n"}) == ["unreadable"]


def test_values_that_double_stay_small():
    doubling = "def test_big():\n    x = f(1)\n" + "    x = f(x, x)\n" * 200 + "    assert x == 1\n"
    assert codes({PATH: doubling}, {PATH: doubling.replace("== 1", "!= 0")}) == ["assertion-loosened"]


def test_a_class_nested_in_its_own_base_is_read_once():
    nested = "class ATest { @Test void a() { assertTrue(f()); } static class B extends ATest {} }"
    assert codes({"src/test/ATest.java": nested}, {"src/test/ATest.java": nested + "\n"}) == []


@settings(max_examples=settings.default.max_examples * 3)
@given(st.sampled_from(FILES), st.integers(0, 900), st.integers(0, 30), st.binary(max_size=3))
def test_a_damaged_file_gets_an_answer(file, start, length, noise):
    path, content = file
    damaged = content[:start] + noise + content[start + length :]
    for before, after in ((content, damaged), (damaged, content)):
        assert all(reason.file == path for reason in weakenings(diff_of({path: before}, {path: after})))
