"""Notes, data sets, a job's files and a mission's papers, as people save them and at any size."""

import sqlite3
import tracemalloc
from datetime import UTC, datetime

import pytest

from loop_engine.checks.diff import TreeFiles
from loop_engine.git import Git
from loop_engine.model import mission
from loop_engine.model.config import Repo
from loop_engine.model.text import decoded
from loop_engine.sources.dataset import database, sheet
from loop_engine.sources.dataset.checks import Given, run_check
from loop_engine.sources.dataset.options import DataError, Options
from loop_engine.sources.vault import scan, table
from loop_engine.sources.vault.layout import Layout, Words
from loop_engine.sources.vault.notes import Note

NOW = datetime(2025, 10, 20, tzinfo=UTC)
SAVED = {
    "plain": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
each_way = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
INDEX = "---\ntitle: Café\ntype: moc\n---\n[[Café]]\n\n## Unwritten notes\n\n| A | B |\n|--|--|\n| [[Owl]] | 4 |\n"


def scan_of(files):
    return scan.Scan.of(Layout.of({}, Repo("acme", "notes"), files), files)


@each_way
def test_a_note_has_the_same_type_links_and_table(save):
    found = scan_of({"Index.md": save(INDEX), "Café.md": save("---\ntype: note\n---\n[[Déjà]]\n")})
    index = found.notes["Index.md"]
    assert (index.properties["title"], found.untyped, found.orphans) == ("Café", set(), set())
    assert found.unwritten == [("Déjà", 1)]
    assert table.refreshed(index, [("Owl", 5)], Words()).content == save(INDEX.replace("4", "5"))


@pytest.mark.parametrize(
    "link",
    [
        "[it](Owl%20(old))",
        "[it](<Owl (old).md>)",
        '[it](Owl%20(old).md#Calls "Its calls")',
        "[it][1]\n\n[1]: Owl%20(old).md",
        "$$ x $$ [[Owl (old)]] $$ y $$",
    ],
)
def test_a_note_that_is_linked_in_any_markdown_form_is_no_orphan(link):
    assert scan_of({"Index.md": link.encode(), "Owl (old).md": b""}).orphans == set()


def test_attachments_maths_and_web_links_are_no_notes():
    text = b"[[Report.docx]] [[Photo.HEIC]] [[Node.js]] [it](https://example.com/Owl)\n$$\n[[1,2],[3,4]]\n$$\n"
    found = scan_of({"Index.md": b"[[A]]", "A.md": text + b"[1]: https://example.com/Owl\n", "Owl.md": b""})
    assert (found.unwritten, found.orphans) == ([("Node.js", 1)], {"Owl.md"})


def test_a_name_from_a_note_in_one_encoding_can_go_in_an_index_in_another():
    found = scan_of({"Index.md": "# Index\n".encode("utf-16"), "A.md": "[[Déjà]]".encode("cp1252")})
    assert "[[Déjà]]" in Note.of(table.refreshed(found.notes["Index.md"], found.unwritten, Words()).content).text


def test_what_is_too_large_in_a_vault_is_never_loaded(tmp_path, monkeypatch):
    git = Git.scratch(tmp_path / "git")
    huge, small = git.blob(b"x" * (scan.LARGEST_NOTE + 1)), git.blob(b"[[Huge]]")
    tree, read, blobs = git.tree_with(None, {"Huge.md": huge, "A.md": small}), [], Git.blobs
    monkeypatch.setattr(Git, "blobs", lambda git, oids: read.extend(oids) or blobs(git, oids))
    found = scan_of(TreeFiles(git, tree))
    assert (found.sealed, list(found.notes), found.unwritten, read) == ({"Huge.md"}, ["A.md"], [], [small.oid])
    monkeypatch.setattr(scan, "LARGEST_VAULT", 7)
    assert (scan_of(TreeFiles(git, tree)).sealed, read) == ({"Huge.md", "A.md"}, [small.oid])


@each_way
def test_a_missions_papers_say_the_same(save):
    goal = "# Café\n\n## Done when\n\n- [ ] It adds up\n  Check: `sh café.sh`\n"
    frame = mission.frame_in(decoded(save(goal)))
    assert (frame.text, [(each.text, each.command) for each in frame.checks]) == (
        "# Café",
        [("It adds up", "sh café.sh")],
    )
    papers = {"m/spec.md": "R1: Café\nR2: Tea\n", "m/roadmap.md": "- [ ] M1: Café\n  Meets: R1\n  Check: it is\n"}
    assert list(mission.faults({path: save(text) for path, text in papers.items()}, "m")) == ["No item meets R2."]


@pytest.fixture
def ask(tmp_path):
    def run(content, sql, **options):
        (file := tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        with database.opened(file, Options(path="items.csv", **options), NOW) as db:
            reading = run_check({"name": "It", "kind": "sql", "sql": sql}, Given(db, NOW, NOW, None))
        return reading.code or " | ".join(reading.found.values()).replace("`", "")

    return run


@each_way
def test_a_csv_file_has_the_same_values(ask, save):
    content = save('name;sku;price\nCafé;7;1 234,5\n"Tea; green";012;2.000\n')
    found = ask(content, "select min(name) n, min(sku) k, sum(price) p from items", decimal_comma=True)
    assert found == "n Café, k 012, p 3234.5"


@pytest.mark.parametrize(
    "content",
    [
        "name,price,,,\nTea,2,,,\nJam,3,,,\n",
        "name,price,,,\nTea,2,,check,this\nJam,3,,,\n",
        "Prices,,,,\n,,,,\nname,price,,,\nTea,2,,,\nJam,3,,,\n",
        "Exported,2026-12-28\nname,price\nTea,2\nJam,3\n",
        "Prices,Berlin,,,\nname,price,a,b,c\nTea,2,1,1,1\nJam,3,1,1,1\n",
        "name,price,2026-12-28\nTea,2,1\nJam,3,1\n",
    ],
)
def test_the_header_is_found_among_titles_and_empty_columns(ask, content):
    assert ask(content, "select count(*) n, sum(price) p from items") == "n 2, p 5"


@pytest.mark.parametrize("cell", ["1,5", "1,234.5", "$3", "n/a"])
@pytest.mark.parametrize("test", ["price > 9999", '9999 < i."Price"', "price * 2 < 0", "abs(price) between 8 and 9"])
def test_sql_never_takes_text_for_a_number_in_silence(ask, cell, test):
    found = ask(f"name;price\nTea;2\nJam;{cell}\nEgg;\n", f"select name from items i where {test}")
    assert f"no plain number, like 1234.5: {cell} (1 in all)" in found
    assert ("decimal_comma" in found) == (cell == "1,5")


@pytest.mark.parametrize(
    "test",
    [
        *("price = 7", "price <> '' and name = 'price > 1'", "sku > 100", "name > 'Z'"),
        *("replace(price, ',', '.') + 0 > 5", "typeof(price) <> 'text' and price > 5"),
    ],
)
def test_sql_that_reads_text_as_text_passes(ask, test):
    assert ask("name;sku;price\nTea;007;2\nJam;012;1,5\n", f"select * from items where {test}") == ""


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('[\n  {\n    "a": 1\n  }\n]\n', "neither SQLite nor CSV"),
        ('{"a": 1}\n{"a": 2}\n', "neither SQLite nor CSV"),
        ("<!DOCTYPE html>\n<p>Sign in</p>\n", "neither SQLite nor CSV"),
        ("a," * 2001, "Line 1 has over 2,000 cells"),
        ("a,b\n1," + "2" * 9000, "Line 2 has 9,000 characters or more"),
    ],
    ids=["json", "json-lines", "html", "wide", "long"],
)
def test_what_is_no_table_is_refused_with_its_cause(ask, monkeypatch, content, says):
    monkeypatch.setattr(sheet, "LONGEST_LINE", 9000)
    with pytest.raises(DataError, match=says):
        ask(content, "select 1")


@pytest.mark.parametrize("pragma", ["encoding = 'UTF-16le'", "encoding = 'UTF-16be'", "journal_mode = wal"])
def test_a_database_has_the_same_values(ask, tmp_path, pragma):
    db = sqlite3.connect(file := tmp_path / "made")
    db.executescript(f"pragma {pragma}; create table t (name); insert into t values ('Café')")
    db.close()
    assert ask(file.read_bytes(), "select * from t") == "name Café"


def test_a_csv_file_is_never_held_whole(ask, monkeypatch):
    monkeypatch.setattr(sheet, "_SAMPLE_CHARACTERS", 2**12)
    content = b"name,note\n" + b"Tea,%b\n" % (b"x" * 1000) * 4000
    tracemalloc.start()
    try:
        assert ask(content, "select count(*) n from items") == "n 4000"
        assert tracemalloc.get_traced_memory()[1] < len(content) / 4
    finally:
        tracemalloc.stop()
