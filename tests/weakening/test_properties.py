"""Conservation, on generated suites in every language."""

from dataclasses import dataclass

from hypothesis import given, settings
from hypothesis import strategies as st

from loop_engine.gate.weakening import weakenings
from weakening.labelled import diff_of


@dataclass(frozen=True)
class Dialect:
    path: str
    test: str
    spellings: tuple[str, ...]
    file: str = "BODY"
    comment: str = "//"


DIALECTS = [
    Dialect(
        "tests/test_NAME.py",
        "def test_NAME():\nBODY\n",
        ("assert GOT == WANT", "assert (WANT ==\n GOT)", "got = GOT; assert got == WANT, 'wrong'"),
        comment="#",
    ),
    Dialect(
        "src/NAME.test.js",
        "it('NAME', () => {\nBODY\n});",
        ("expect(GOT).toBe(WANT);", "expect(GOT)\n.to.equal(WANT)", "assert.equal(GOT, WANT);"),
    ),
    Dialect(
        "src/NAME.spec.ts",
        'test("NAME", async (): Promise<void> => {\nBODY\n});',
        ("expect(GOT).toEqual(WANT);", "expect(GOT as number).toEqual(WANT,);"),
    ),
    Dialect(
        "NAME_test.go",
        "func Test_NAME(t *testing.T) {\nBODY\n}",
        ('if got := GOT; got != WANT { t.Errorf("%v", got) }', "require.Equal(t, WANT, GOT)"),
        file="package p\nBODY\n",
    ),
    Dialect(
        "tests/NAME.rs", "#[test]\nfn NAME() {\nBODY\n}", ("assert_eq!(GOT, WANT);", 'assert!(WANT == GOT, "wrong");')
    ),
    Dialect(
        "src/test/java/NAMETest.java",
        "@Test void NAME() {\nBODY\n}",
        ("assertEquals(WANT, GOT);", "assertThat(GOT)\n.isEqualTo(WANT);"),
        file="class NAMETest {\nBODY\n}",
    ),
    Dialect(
        "spec/NAME_spec.rb",
        "it 'NAME' do\nBODY\nend",
        ("expect(GOT).to eq WANT", "assert_equal(WANT, GOT)"),
        file="describe 'NAME' do\nBODY\nend",
        comment="#",
    ),
]
ASSERTIONS = st.lists(
    st.tuples(st.sampled_from(["area", "cost"]), st.integers(0, 9), st.integers(0, 3)),
    min_size=1,
    max_size=8,
    unique=True,
)
examples = settings(max_examples=settings.default.max_examples * 4 // 5)


def laid_out(data, dialect, assertions):
    """The assertions in any order, spelling, test and file."""
    files = {}
    for function, argument, want in data.draw(st.permutations(assertions)):
        spelling = data.draw(st.sampled_from(dialect.spellings))
        remark = data.draw(st.sampled_from(["", f"  {dialect.comment} never skip this", "\n"]))
        line = spelling.replace("GOT", f"{function}({argument})").replace("WANT", str(want))
        file, test = data.draw(st.sampled_from("ab")), data.draw(st.sampled_from("xyz"))
        files.setdefault(file, {}).setdefault(test, []).append(f"    {line}{remark}")

    def filled(template, name, lines):
        return template.replace("NAME", name).replace("BODY", "\n".join(lines))

    return {
        filled(dialect.path, file, []): filled(
            dialect.file, file, [filled(dialect.test, *each) for each in tests.items()]
        )
        for file, tests in files.items()
    }


@examples
@given(st.data(), st.sampled_from(DIALECTS), ASSERTIONS)
def test_moving_and_respelling_assertions_never_holds(data, dialect, assertions):
    assert weakenings(diff_of(laid_out(data, dialect, assertions), laid_out(data, dialect, assertions))) == ()


@examples
@given(st.data(), st.sampled_from(DIALECTS), ASSERTIONS)
def test_adding_an_assertion_never_holds(data, dialect, assertions):
    assert weakenings(diff_of(laid_out(data, dialect, assertions[1:]), laid_out(data, dialect, assertions))) == ()


@examples
@given(st.data(), st.sampled_from(DIALECTS), ASSERTIONS)
def test_removing_an_assertion_always_holds_even_with_a_change_to_the_source(data, dialect, assertions):
    after = laid_out(data, dialect, assertions[1:]) | {"src/shapes.py": "area = cost = abs"}
    assert weakenings(diff_of(laid_out(data, dialect, assertions), after))
