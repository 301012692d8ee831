import pytest
from hypothesis import given
from hypothesis import strategies as st

from loop_engine.model.checklist import fault, lookalike, parse, why_unusable


def open_titles(text):
    return [item.title for item in parse(text.encode()) if not item.done]


@pytest.mark.parametrize(
    "text",
    [
        "- [x] Done\n- [ ] Top\n",
        "* [X] Done\r\n* [ ] Top\r\n",
        "1. [x] Done\r2) [ ] Top",
        "\ufeff+ [ ] Top  \n",
        "-[] Top\n",
        "-\u00a0[\u00a0]\u00a0Top\n",
        "# Backlog\n\n    - [ ] Top\n",
        "- Urgent\n\t- [ ] Top\n",
        "- [x] Done\n  - [ ] Left-over detail\n- [ ] Top\n",
        "```md\n- [ ] Example\n```\n- [ ] Top\n",
        "````\n```\n- [ ] Example\n```\n````\n~~~\n- [ ] Example\n~~~\n- [ ] Top\n",
        "- ```\n  - [ ] Example\n  ```\n- [ ] Top\n",
        "```one line```\n- [ ] Top\n",
        "<!--\n- [ ] Parked\n-->\n- [ ] Top\n",
        "Comments start with `<!--`.\n- [ ] Top\n",
        "Write them like this:\n\n    - [ ] Example\n\n- [ ] Top\n",
        "\u2013 [ ] Top\n",
        "- [x] Strip <!-- from templates\n- [ ] Top\n\n<!-- a note -->\n",
        "Parked: <!--\n- [ ] Parked\n-->\n- [ ] Top\n",
        "- [x] Done\n  ```\n  left open\n- [ ] Top\n  ```\n  - [ ] code\n  ```\n",
        "Text\n\n  ```\n- [ ] Example\n  ```\n- [ ] Top\n",
        "- [x](https://example.com) is a link\n- [ ]\n- [ ] Top\n",
    ],
)
def test_the_open_item_is_found_as_people_write_it(text):
    assert open_titles(text) == ["Top"]


@pytest.mark.parametrize("label", ["**A2**: ", "**A2:** ", "**A2** - ", "A2: "])
def test_an_item_has_an_id_needs_and_paths(label):
    [item] = parse(f"- [ ] {label}Cache the rates (needs: A1, B7) (paths: src/rates/**, `app/(shop)/*`)".encode())
    assert (item.label, item.title) == ("A2", "Cache the rates")
    assert (item.needs, item.paths) == (("A1", "B7"), ("src/rates/**", "app/(shop)/*"))


@pytest.mark.parametrize(
    "options",
    [
        "(needs: A1) (needs: A2) (paths: src/**) (paths: my_lib/*)",
        "(paths: src/**, my_lib/*, needs: A1, A2)",
        "(needs: A1; A2; Paths: src/\\*\\*; my\\_lib/\\*)",
        "(needs A1 and review) (depends on A2, S3) (paths: src/**, my_lib/*)",
    ],
)
def test_no_need_or_path_is_dropped_however_it_is_written(options):
    item = parse(f"- [ ] A1: One\n- [x] A2: Two\n- [ ] A3: Three {options}".encode())[-1]
    assert (item.needs, item.paths) == (("A1", "A2"), ("src/**", "my_lib/*"))


@pytest.mark.parametrize("rest", ["> - [ ] Top", "- \\[ \\] Top", "<!--\n- [ ] Top", "```\n- [ ] Top", "[ ] Top"])
def test_a_line_that_only_looks_like_an_item_is_named(rest):
    done = "- [x] Done\n  - [ ] Detail\n\nA list is `[]` or x[] here.\n\n"
    assert (lookalike(done.encode()), open_titles(done + rest)) == (None, [])
    assert lookalike((done + rest).encode()) == 6 + rest.count("\n")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_with_no_mark_is_refused(encoding):
    assert "Save it as UTF-8" in why_unusable("- [ ] Top\n".encode(encoding), "TODO.md")
    assert why_unusable("\ufeff# Nothing yet\n".encode(encoding), "TODO.md") is None


def test_a_bold_first_word_is_no_id():
    assert open_titles("- [ ] **Never** retry a refund") == ["**Never** retry a refund"]


def test_detail_ends_where_the_next_block_begins():
    first, second = parse(
        b"- [ ] One\n  - [ ] part\n\n  ```\n  - [ ] code\n  ```\n- [ ] Two\nwrapped\n\n## Later\ntext"
    )
    assert (first.detail, second.detail) == ("- [ ] part\n\n```\n- [ ] code\n```", "wrapped")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_tick_changes_its_line_and_no_other_byte(encoding, newline):
    def saved(line):
        return f"```\n- [ ] Café [ ] \n```\n{line}\n- [ ] Next".replace("\n", newline).encode(encoding)

    content = saved("- [ ] Café [ ] ")
    item = parse(content)[0]
    assert item.title == "Café [ ]"
    assert item.tick("f", "2026-06-01").apply(content) == saved("- [x] Café [ ] (done 2026-06-01) ")


LINES = ["- [ ] a", "- [ ] b", "  - [ ] a", "* [X] c", "1. [] d", "```", "", "text", "# h", "<!--", "-->", "\t- [ ] e"]


@given(st.lists(st.sampled_from(LINES)), st.sampled_from(["\n", "\r\n"]))
def test_ticking_any_open_item_closes_exactly_that_one(lines, newline):
    content = newline.join(lines).encode()
    before = parse(content)
    for item in (item for item in before if not item.done):
        after = parse(item.tick("f", "2026-06-01").apply(content))
        assert [(each.line, each.done) for each in after] == [(each.line, each.done or each == item) for each in before]


def test_an_item_names_its_agent():
    [item] = parse(b"- [ ] **A1**: Cache it (Agent: `claude:opus`) (paths: src/**)\n")
    assert (item.title, item.agent, item.paths) == ("Cache it", "claude:opus", ("src/**",))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("- [ ] A1: One (needs: A9)", "line 1, needs A9"),
        ("- [ ] A1: One (needs: a1)", "A1 -> A1"),
        ("- [ ] A1: One\n- [ ] **a1**: Two", "lines 1 and 2 both have the id A1"),
        ("- [x] **db:** One\n- [x] **db:** Two\n- [ ] Three (needs: db)", "both have the id db"),
        ("- [ ] **Bug:** One\n- [ ] **Bug:** Two", None),
        ("- [x] A1: One (needs: A2, A9)\n- [ ] A2: Two (needs: A1)", None),
    ],
)
def test_a_fault_in_the_order_is_named(text, says):
    found = fault(parse(text.encode()), "TODO.md")
    assert says in found if says else found is None
