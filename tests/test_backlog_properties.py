"""Backlogs are built from parts whose meaning is known, saved in any way, and read back."""

from dataclasses import dataclass

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from loop_engine.model.checklist import fault, parse, why_unusable

DAY = "2026-06-01"


@dataclass(frozen=True)
class Block:
    lines: tuple[str, ...]
    meaning: tuple | None = None  # of an item
    ticked: str = ""  # its first line afterwards


def meaning_of(item):
    return item.done, item.label, item.title, item.detail, item.needs, item.paths


@st.composite
def items(draw, titles=("Same", "Café [ ] menu", "Fix `<!--` (soon)", "Use [x] and ``` marks")):
    bullet, box = (
        draw(st.sampled_from(["-", "*", "+", "1.", "12)"])),
        draw(st.sampled_from(["[ ]", "[ ]", "[]", "[X]"])),
    )
    label, title = draw(st.sampled_from([None, None, "A1", "B-2"])), draw(st.sampled_from(titles))
    needs, paths = draw(st.sampled_from([(), ("A1", "C3")])), draw(st.sampled_from([None, ("src/**", "a (b)/*")]))
    text = (draw(st.sampled_from(["**{}**: ", "{}: "])).format(label) if label else "") + title
    text += "".join(f" ({key}: {', '.join(words)})" for key, words in (("needs", needs), ("paths", paths)) if words)
    detail = draw(st.sampled_from([(), (), ("More.",), ("- [ ] Same", "", "```", "- [ ] Same", "```")]))
    after = draw(st.sampled_from(["", "  "]))
    lines = (f"{bullet} {box} {text}{after}", *(line and f"    {line}" for line in detail))
    meaning = (box == "[X]", label, title, "\n".join(detail), needs, paths)
    return Block(lines, meaning, f"{bullet} [x] {text} (done {DAY}){after}")


@st.composite
def hidden(draw):
    opening, decoy, closing = draw(
        st.sampled_from(
            [("```md", "~~~", "```"), ("````", "```", "`````"), ("~~~", "<!--", "~~~"), ("<!--", "```", "-->")]
        )
    )
    inside = [item.lines[0] for item in draw(st.lists(items(), min_size=1, max_size=2))]
    return Block((opening, decoy, *inside, closing))


prose = st.sampled_from(
    [("",), ("# Later",), ("", "Text, with [ ] in it.", ""), ("<!-- - [ ] Same -->",), ("- A note",)]
)
no_items = prose.map(Block) | hidden()
plain = st.just(Block(("- [ ] Same",), (False, None, "Same", "", (), None), f"- [x] Same (done {DAY})"))
backlogs = st.lists(items() | plain | no_items, min_size=1, max_size=8)
ways_to_save = st.tuples(
    st.sampled_from(
        [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be"), ("", "cp1252")]
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)


def saved(blocks, way):
    (mark, encoding), newline, ends_in_one = way
    return (mark + newline.join(line for block in blocks for line in block.lines) + newline * ends_in_one).encode(
        encoding
    )


@given(backlogs, ways_to_save)
def test_the_items_are_those_written_outside_code_and_comments(blocks, way):
    assert list(map(meaning_of, parse(saved(blocks, way)))) == [block.meaning for block in blocks if block.meaning]


@given(backlogs, ways_to_save)
def test_a_tick_changes_its_item_and_no_other_byte(blocks, way):
    content, places = saved(blocks, way), [index for index, block in enumerate(blocks) if block.meaning]
    for index, item in zip(places, parse(content), strict=True):
        if not item.done:
            ticked = Block((blocks[index].ticked, *blocks[index].lines[1:]))
            assert item.tick("f", DAY).apply(content) == saved([*blocks[:index], ticked, *blocks[index + 1 :]], way)


@given(backlogs, backlogs, st.data(), items(["Mine"]), ways_to_save, ways_to_save)
def test_an_item_and_its_tick_outlive_edits_to_the_rest_of_the_file(before, after, data, mine, way, new_way):
    """A task's id is made from the label or the title, and its revision from the rest."""
    one, other = (data.draw(st.integers(0, len(blocks))) for blocks in (before, after))
    contents = saved([*before[:one], mine, *before[one:]], way), saved([*after[:other], mine, *after[other:]], new_way)
    [old], [new] = ([item for item in parse(content) if item.title == "Mine"] for content in contents)
    assert (meaning_of(old), old.tick("f", DAY)) == (meaning_of(new), new.tick("f", DAY))


SCRAPS = [
    *(
        b"- [ ] ",
        b"\n- [ ] ",
        b"\n",
        b"\r",
        b"\n  ",
        b"\t",
        b"[",
        b"]",
        b"[x]",
        b"```",
        b"<!--",
        b"-->",
        b"**",
        b"A1: ",
    ),
    *(b"(needs: A1)", b"(paths: ", b"(agent:", b")", b"!", b"\\", b"\xff\xfe", b"\xef\xbb\xbf", b"\xc2\xa0", b"\xa0"),
    *(b"\x00", b"\x0c", b"\x85", b"\xe2\x80\xa8", b"a"),
]


@given(st.lists(st.sampled_from(SCRAPS) | st.binary(max_size=3), min_size=4, max_size=40).map(b"".join))
def test_any_bytes_are_read_and_a_tick_closes_just_its_item(scraps):
    for content in (scraps, b"- [ ] " + scraps, b"1.[\t]" + scraps, b"- [\xa0] " + scraps):
        before = parse(content)
        assert all(message is None or "f" in message for message in (fault(before, "f"), why_unusable(content, "f")))
        for item in (item for item in before if not item.done):
            assert msgspec.json.encode([item.title, item.detail, item.paths, item.tick("f", DAY)])
            after = parse(item.tick("f", DAY).apply(content))
            assert [(each.line, each.done) for each in after] == [
                (each.line, each.done or each == item) for each in before
            ]
