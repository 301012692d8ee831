"""How each framework writes the parts of a suite. In a template a tab is one level, and `$body` is a run of lines."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, repr=False)
class Dialect:
    name: str
    paths: tuple[str, ...]
    file: str
    groups: tuple[str, ...]  # by depth
    set_up: str
    test: str
    table: str  # a test that runs for each row
    row: str
    loop: str
    branch: str
    helper: str
    support_paths: tuple[str, ...]
    support: str
    uses_support: str
    assertions: Mapping[str, str]
    own_cart: str
    marks: Mapping[str, str] = field(default_factory=dict)  # lines above a test
    openings: Mapping[str, str] = field(default_factory=dict)  # first lines of a test
    fewest_groups: int = 0
    needs_rows: bool = False  # a table test with none is an error
    loop_row: str = ""
    call: str = "$name($got, $want)"
    end: str = ""
    cart: str = "cart"
    comments: tuple[str, ...] = ("// $text", "/* $text */")
    quotes: str = '"'
    trailing_commas: str = ")]}"
    chain_break: str = ")\n."

    def __repr__(self) -> str:
        return self.name


def _kinds(*spellings: str) -> dict[str, str]:
    return dict(zip(KINDS, spellings, strict=True))


KINDS = ("equal", "unequal", "true", "null", "above", "contains", "raises")
SKIPPED_ON_WINDOWS, FROZEN, SLOW = "skipped on Windows", "frozen", "slow"

PYTEST = Dialect(
    name="pytest",
    paths=("tests/test_$name.py", "tests/unit/test_$name.py", "shop/tests/${name}_test.py", "shop/test_$name.py"),
    file="import sys\nimport pytest\nfrom shop import *\n$uses\n$helpers\n$set_up\n$body",
    groups=("class Test$Name:\n\t$body",) * 2,
    set_up="@pytest.fixture\ndef cart():\n\treturn Cart(7)",
    test="def test_$name(${self}cart):\n\t$body",
    table='@pytest.mark.parametrize("n, want", [$rows])\ndef test_$name(${self}cart, n, want):\n\t$body',
    row="($got, $want)",
    loop="for n, want in [$rows]:\n\t$body",
    branch="if online():\n\t$body",
    helper="def $name(n, want):\n\t$body",
    support_paths=("tests/helpers.py", "tests/support/checks.py"),
    support="import pytest\nfrom shop import *\n$helpers",
    uses_support="from tests.$name import *",
    assertions=_kinds(
        "assert $got == $want",
        'assert $got != $want, "the same"',
        "assert $got",
        "assert $got is None",
        "assert $got > $want",
        'assert "it\'s tea" in $got',
        'with pytest.raises(ValueError, match="no tea"):\n\t$got',
    ),
    own_cart="cart = Cart($got)",
    marks={
        SKIPPED_ON_WINDOWS: '@pytest.mark.skipif(sys.platform == "win32", reason="paths")',
        FROZEN: '@freeze_time("2020-02-29")',
        SLOW: "@pytest.mark.slow",
    },
    comments=("# $text",),
    quotes="\"'",
    chain_break=").",
)
UNITTEST = replace(
    PYTEST,
    name="unittest",
    file="import sys\nimport unittest\nfrom shop import *\n$uses\n$helpers\n$body",
    groups=("class ${Name}Tests(unittest.TestCase):\n\t$set_up\n\t$body",),
    fewest_groups=1,
    set_up="def setUp(self):\n\tself.cart = Cart(7)",
    test="def test_$name(self):\n\t$body",
    table="def test_$name(self):\n\tfor n, want in [$rows]:\n\t\twith self.subTest(n=n):\n\t\t\t$body",
    helper="def $name(self, n, want):\n\t$body",
    call="$name(self, $got, $want)",
    assertions=_kinds(
        "self.assertEqual($got, $want)",
        'self.assertNotEqual($got, $want, "the same")',
        "self.assertTrue($got)",
        "self.assertIsNone($got)",
        "self.assertGreater($got, $want)",
        'self.assertIn("it\'s tea", $got)',
        "with self.assertRaises(ValueError):\n\t$got",
    ),
    own_cart="self.cart = Cart($got)",
    cart="self.cart",
    marks={
        SKIPPED_ON_WINDOWS: '@unittest.skipIf(sys.platform == "win32", "paths")',
        FROZEN: '@mock.patch("shop.TODAY", 29)',
    },
)
JEST = Dialect(
    name="jest",
    paths=("src/$name.test.js", "src/cart/$name.spec.jsx", "src/__tests__/$name.js", "test/$name.test.mjs"),
    file='import { Cart, cost, label } from "shop";\n$uses\n$helpers\n$set_up\n$body',
    groups=('describe("$name", () => {\n\t$body\n});',) * 3,
    set_up="let cart;\nbeforeEach(() => {\n\tcart = new Cart(7);\n});",
    test='it("$name", () => {\n\t$body\n});',
    table='it.each([$rows])("$name %i", (n, want) => {\n\t$body\n});',
    row="[$got, $want]",
    loop="for (const [n, want] of [$rows]) {\n\t$body\n}",
    branch="if (online()) {\n\t$body\n}",
    helper="export function $name(n, want) {\n\t$body\n}",
    support_paths=("test/helpers.js", "test/support/checks.js"),
    support='import { cost, label } from "shop";\n$helpers',
    uses_support='import { priced, check_price } from "../test/$name";',
    assertions=_kinds(
        "expect($got).toBe($want);",
        "expect($got).not.toEqual($want);",
        "expect($got).toBeTruthy();",
        "expect($got).toBeNull();",
        "expect($got).toBeGreaterThan($want);",
        'expect($got).toContain("it\'s tea");',
        'expect(() => $got).toThrow("no tea");',
    ),
    own_cart="cart = new Cart($got);",
    openings={SKIPPED_ON_WINDOWS: 'if (process.platform === "win32") return;', FROZEN: "jest.setSystemTime(29);"},
    end=";",
    quotes="\"'`",
)
MOCHA = replace(
    JEST,
    name="mocha",
    paths=("test/$name.spec.ts", "test/unit/$name.test.ts", "src/$name.test.tsx"),
    groups=('describe("$name", function () {\n\t$body\n});', 'context("$name", () => {\n\t$body\n});'),
    test='it("$name", async function (): Promise<void> {\n\t$body\n});',
    table='for (const { n, want } of [$rows]) {\n\tit("$name " + n, function () {\n\t\t$body\n\t});\n}',
    row="{n: $got, want: $want}",
    loop="Array.from([$rows]).forEach(({ n, want }) => {\n\t$body\n});",
    helper="export const $name = (n: number, want: number): void => {\n\t$body\n};",
    support_paths=("test/helpers.ts", "test/support/checks.ts"),
    assertions=_kinds(
        "assert.strictEqual($got, $want);",
        "expect($got).to.not.equal($want);",
        "expect($got).to.be.true;",
        "expect($got).to.be.null;",
        "expect($got).to.be.above($want);",
        'assert.include($got, "it\'s tea");',
        "assert.throws(() => $got, RangeError);",
    ),
    openings={SKIPPED_ON_WINDOWS: 'if (process.platform === "win32") this.skip();', FROZEN: "clock.tick(29);"},
)
GO = Dialect(
    name="go",
    paths=("${name}_test.go", "shop/${name}_test.go", "internal/cart/${name}_test.go"),
    file='package shop\nimport "testing"\n$helpers\n$body',
    groups=(),
    set_up="",
    test="func Test$Name(t *testing.T) {\n\tcart := NewCart(7)\n\t$body\n}",
    table="func Test$Name(t *testing.T) {\n\tcases := []struct{ n, want int }{$rows}\n\tfor _, c := range cases {\n"
    '\t\tt.Run("row", func(t *testing.T) {\n'
    "\t\t\tcart, n, want := NewCart(7), c.n, c.want\n\t\t\t$body\n\t\t})\n\t}\n}",
    row="{$got, $want}",
    loop="for _, c := range [][2]int{$rows} {\n\tn, want := c[0], c[1]\n\t$body\n}",
    branch="if online() {\n\t$body\n}",
    helper="func $name(t *testing.T, n, want int) {\n\tt.Helper()\n\t$body\n}",
    call="$name(t, $got, $want)",
    support_paths=("$folder/helpers_test.go", "$folder/shared_test.go"),
    support='package shop\nimport "testing"\n$helpers',
    uses_support="",
    assertions=_kinds(
        'if got := $got; got != $want {\n\tt.Errorf("got %v", got)\n}',
        "assert.NotEqual(t, $want, $got)",
        'if !$got {\n\tt.Fatal("false")\n}',
        "require.Nil(t, $got)",
        "assert.Greater(t, $got, $want)",
        'require.Contains(t, $got, "it\'s tea")',
        "assert.Panics(t, func() { $got })",
    ),
    own_cart="cart = NewCart($got)",
    openings={
        SKIPPED_ON_WINDOWS: 'if runtime.GOOS == "windows" {\n\tt.Skip("paths")\n}',
        FROZEN: 't.Setenv("D", "29")',
    },
    quotes='"`',
    chain_break=").\n",
)
JUNIT = Dialect(
    name="junit",
    paths=("src/test/java/shop/${Name}Test.java", "src/test/java/shop/cart/Test$Name.java"),
    file="package shop;\n$uses\nclass $Name {\n\t$set_up\n\t$helpers\n\t$body\n}",
    groups=("@Nested\nclass When$Name {\n\t$body\n}",) * 2,
    set_up="private Cart cart;\n@BeforeEach\nvoid fill() {\n\tcart = new Cart(7);\n}",
    test="@Test\nvoid $name() throws Exception {\n\t$body\n}",
    table="@ParameterizedTest\n@CsvSource({$rows})\nvoid $name(int n, int want) {\n\t$body\n}",
    row='"$got, $want"',
    loop="for (int[] row : new int[][] {$rows}) {\n\tint n = row[0], want = row[1];\n\t$body\n}",
    needs_rows=True,
    loop_row="{$got, $want}",
    branch="if (online()) {\n\t$body\n}",
    helper="static void $name(int n, int want) {\n\t$body\n}",
    support_paths=("src/test/java/shop/Helpers.java", "src/test/java/shop/support/Checks.java"),
    support="package shop;\nclass $Name {\n\t$helpers\n}",
    uses_support="import static shop.$Name.*;",
    assertions=_kinds(
        "assertEquals($want, $got);",
        'assertNotEquals($want, $got, "the same");',
        "assertTrue($got);",
        "assertThat($got).isNull();",
        "assertThat($got, greaterThan($want));",
        'assertThat($got).contains("it\'s tea");',
        "assertThrows(IllegalStateException.class, () -> $got);",
    ),
    own_cart="cart = new Cart($got);",
    marks={SKIPPED_ON_WINDOWS: "@DisabledOnOs(OS.WINDOWS)", FROZEN: '@DefaultLocale("de")', SLOW: '@Tag("slow")'},
    end=";",
    trailing_commas="}",
)
RSPEC = Dialect(
    name="rspec",
    paths=("spec/${name}_spec.rb", "spec/models/${name}_spec.rb", "gems/shop/spec/${name}_spec.rb"),
    file='require "shop"\n$uses\n$helpers\nRSpec.describe "$name" do\n\t$set_up\n\t$body\nend',
    groups=('describe "$name" do\n\t$body\nend', 'context "$name" do\n\t$body\nend'),
    set_up="let(:cart) { Cart.new(7) }",
    test='it "$name" do\n\t$body\nend',
    table='[$rows].each do |n, want|\n\tit "$name" do\n\t\t$body\n\tend\nend',
    row="[$got, $want]",
    loop="[$rows].each do |n, want|\n\t$body\nend",
    branch="if online?\n\t$body\nend",
    helper="def $name(n, want)\n\t$body\nend",
    support_paths=("spec/helpers.rb", "spec/support/checks.rb"),
    support="$helpers",
    uses_support='require "$name"',
    assertions=_kinds(
        "expect($got).to eq($want)",
        "expect($got).not_to eq $want",
        "expect($got).to be_truthy",
        "expect($got).to be_nil",
        "expect($got).to be > $want",
        'expect($got).to include("it\'s tea")',
        'expect { $got }.to raise_error(ArgumentError, "no tea")',
    ),
    own_cart="cart = Cart.new($got)",
    openings={SKIPPED_ON_WINDOWS: 'skip "paths" if Gem.win_platform?', FROZEN: "Timecop.freeze(29)"},
    comments=("# $text",),
    quotes="\"'",
)
MINITEST = replace(
    RSPEC,
    name="minitest",
    paths=("test/${name}_test.rb", "test/unit/test_$name.rb"),
    file='require "minitest/autorun"\n$uses\n$helpers\n$body',
    groups=("class ${Name}Test < Minitest::Test\n\t$set_up\n\t$body\nend",),
    fewest_groups=1,
    set_up="def setup\n\t@cart = Cart.new(7)\nend",
    test="def test_$name\n\t$body\nend",
    table="def test_$name\n\t[$rows].each do |n, want|\n\t\t$body\n\tend\nend",
    support_paths=("test/test_helper.rb", "test/support/checks.rb"),
    assertions=_kinds(
        "assert_equal $want, $got",
        "refute_equal($want, $got)",
        "assert($got)",
        "assert_nil $got",
        "assert_operator($got, :>, $want)",
        'assert_includes($got, "it\'s tea")',
        "assert_raises(ArgumentError) { $got }",
    ),
    own_cart="@cart = Cart.new($got)",
    cart="@cart",
)
RUST = Dialect(
    name="rust",
    paths=("tests/$name.rs", "crates/shop/tests/$name.rs"),
    file="use shop::*;\n$uses\n$helpers\n$body",
    groups=("mod $name {\n\tuse super::*;\n\t$body\n}",) * 2,
    set_up="",
    test="#[test]\nfn $name() {\n\tlet mut cart = Cart::new(7);\n\t$body\n}",
    table="#[rstest]\n$row_lines\nfn $name(#[case] n: u8, #[case] want: u8) {\n\tlet cart = Cart::new(7);\n\t$body\n}",
    row="#[case($got, $want)]",
    loop="for (n, want) in [$rows] {\n\t$body\n}",
    needs_rows=True,
    loop_row="($got, $want)",
    branch="if online() {\n\t$body\n}",
    helper="pub fn $name(n: u8, want: u8) {\n\t$body\n}",
    support_paths=("tests/common/mod.rs", "tests/support/mod.rs"),
    support="use shop::*;\n$helpers",
    uses_support="mod $name;\nuse $name::*;",
    assertions=_kinds(
        "assert_eq!($got, $want);",
        'assert_ne!($got, $want, "the same");',
        "assert!($got);",
        "assert!($got.is_none());",
        "assert!($got > $want);",
        'assert!($got.contains("it\'s tea"));',
        "assert!(matches!($got, Err(Error::Empty { .. })));",
    ),
    own_cart="let mut cart = Cart::new($got);",
    marks={SKIPPED_ON_WINDOWS: "#[cfg(not(windows))]", FROZEN: '#[with_day("29")]'},
    end=";",
)
RUST_INLINE = replace(
    RUST,
    name="rust inline",
    paths=("src/$name.rs", "src/cart/$name.rs"),
    file="#[cfg(test)]\nmod tests {\n\tuse super::*;\n\t$uses\n\t$helpers\n\t$body\n}",
    support_paths=("src/tests/common.rs", "src/tests/checks.rs"),
    uses_support="use crate::tests::$name::*;",
)
DIALECTS = [PYTEST, UNITTEST, JEST, MOCHA, GO, JUNIT, RSPEC, MINITEST, RUST, RUST_INLINE]
