"""The vault job: its scan, what code writes, what an agent may not do, and the life of its one change."""

import json
import re
import unicodedata
from datetime import date
from pathlib import Path

import pytest

from loop_engine.model.config import Repo
from loop_engine.model.diff import Diff, FileChange
from loop_engine.sources.vault import filing, journal, rules, week
from loop_engine.sources.vault.layout import Layout
from loop_engine.sources.vault.notes import Note
from loop_engine.sources.vault.scan import Scan
from rig.fleet import codes
from rig.shipped import shipped_entry

ROOT = Path(__file__).parents[1]
SUNDAY, NEXT_SUNDAY = "2026-10-25T06:15Z", "2026-11-01T06:15Z"
W43, W44, HUB = (f"Journal/Loop Engine {name}.md" for name in ("2026-W43", "2026-W44", "journal"))
TABLE = "## Unwritten notes\n\n| Note | Cited by |\n| --- | --- |\n"


def note(body="", kind="note"):
    return f"---\ntitle: T\ntype: {kind}\n---\n{body}"


TIDY = {
    "Index.md": note("- [[Birds]]\n", "moc"),
    "Birds.md": note("# Birds\n\n- [[Wren]]\n\nSee [[Someday]].\n", "moc"),
    "Wren.md": note("Small.\n"),
    "Templates/Daily.md": "# {{title}}\n",
    ".obsidian/app.json": "{}",
}
UNTIDY = TIDY | {"Owl.md": "---\ntitle: Owl\n---\nHoots.\n", "Tax.md": note("Due in May.\n")}


def encoded(files):
    return {
        path: text if isinstance(text, bytes) else text.encode() for path, text in files.items() if text is not None
    }


def scan(files, repo=None, **options):
    files = encoded(files)
    return Scan.of(Layout.of(options, repo or Repo("acme", "notes"), files), files)


@pytest.mark.parametrize(
    "text",
    [
        *("[[Café]]", "[[CAFÉ|alias]]", "[[café#Head]]", "[[Café#^b1]]", "[[Café^b1]]", "[[ Café.md ]]"),
        *("[[deep/Café]]", "| [[Café\\|alias]] |", unicodedata.normalize("NFD", "[[Café]]"), "[a](deep/Caf%C3%A9.md)"),
        *("- a\n\n    - [[Café]]", "- a\n\t- [[Café]]", "`%%` [[Café]] `%%`", "```\r\nx\r\n```\r\n[[Café]]"),
        *("a ` b\n\n[[Café]] `", "> ```\n> x\n\n[[Café]]", "```a``` [[Café]]", '---\nrelated: "[[Café]]"\n---\n'),
    ],
)
def test_these_link(text):
    found = scan({"Index.md": "[[A]]", "A.md": text, "deep/Café.md": ""})
    assert (found.orphans, found.unwritten) == (set(), [])


@pytest.mark.parametrize(
    "text",
    [
        *("![[B]]", "`[[B]]`", "``a ` [[B]]``", "```\n[[B]]\n```", "~~~md\n[[B]]\n~~~", "````\n```\n[[B]]\n````"),
        *("```\n[[B]]", "> ```\n> [[B]]\n> ```", "- ```\n  [[B]]\n  ```", "a\n\n    [[B]]", "%%\n[[B]]\n%%"),
        *("<!-- [[B]] -->", "\\[[B]]", "[[#B]]", "[b](https://example.com/B.md)"),
    ],
)
def test_these_do_not(text):
    assert scan({"Index.md": "[[A]]", "A.md": text, "B.md": "[[B]]"}).orphans == {"B.md"}
    assert scan({"Index.md": "[[A]]", "A.md": text}).unwritten == []


@pytest.mark.parametrize(
    ("content", "kind", "is_broken"),
    [
        (b"\xef\xbb\xbf---\r\ntype: moc\r\n---\r\n", "moc", False),
        ("\ufeff---\ntype: moc\n---".encode("utf-16-le"), "moc", False),
        (b"---\ndate: 2026-13-45\nType: 'MOC' # a hub\n---\n\xff", "moc", False),
        (b"---\ntype:\n  - moc\n---\n", "moc", False),
        (b"---\ntitle: a: b\ntype: moc\n---\n", "moc", True),
        (b"---\ntitle: a: b\n---\n", None, True),
        (b"---\ntype: moc\n", None, True),
        (b"---\rtype: moc\r---\r", "moc", False),
        (b"---\ntype: # none yet\nmeta:\n  type: moc\n---\n", None, False),
        (b"---\n---\ntype: moc\n", None, False),
        (b"", None, False),
    ],
)
def test_front_matter(content, kind, is_broken):
    found = Note.of(content)
    assert (found.type, found.properties is None, found.content) == (kind, is_broken, content)


def test_the_scan_skips_tools_exempts_templates_and_ranks_targets_by_citing_notes():
    files = {
        "v/.obsidian/templates.json": '{"folder": "Forms"}',
        "v/00 Home.md": note("[[a/Twin]] [[Rare]] [[Only here]]", "moc"),
        "v/a/Twin.md": note("[[Rare]] [[rare]] [[Often]] [[Binned]] [[lost.png]] [[scan.pdf]]"),
        "v/b/Twin.md": "[[often]]",
        **dict.fromkeys(("v/Forms/A.md", "v/_templates/B.md", "v/scan.pdf", "README.md"), ""),
        **dict.fromkeys(("v/.trash/Binned.md", "v/CLAUDE.md", "v/Old/C.md", "v/Diary.md"), "[[Rare]]"),
    }
    found = scan(files, Repo("acme", "notes", hide_paths=("Diary.md",)), ignore=["Old/"])
    assert found.untyped == found.orphans == {"v/b/Twin.md"}
    assert found.unwritten == [("Often", 2), ("Binned", 1), ("Rare", 1)]
    assert (found.hubs, found.name_for("v/b/Twin.md")) == (["v/00 Home.md"], "b/Twin")


def index_after(index, citing=4):
    files = {"Index.md": index} | {f"{n}.md": "[[Soon]]" + "[[Later]]" * (n < 3) for n in range(citing)}
    written = journal.written(scan(files), [], date(2026, 10, 19))
    return written["Index.md"].content.decode() if written else None


def test_only_the_table_of_the_index_changes_and_only_if_it_is_wrong():
    assert index_after("# I") == f"# I\n\n{TABLE}| [[Soon]] | 4 |\n"
    assert index_after("# I", citing=3) is None
    assert index_after(f"{TABLE}|[[soon]]|  4|") is None
    assert index_after(f"{TABLE}| [[Soon]] | 4 |\n", citing=0) == TABLE
    own = "\ufeff### unwritten notes\r\nMine.\r\n\r\n|A|B|C|\r\n|-|-|-|\r\n{}"
    own += "\r\n## Books\r\n|A|B|\r\n|-|-|\r\n|[[X]]|5|\r\n"
    assert index_after(own.format("|[[Gone]]|9||\r\n|[[Soon]]|7|mine|\r\n")) == own.format("|[[Soon]]|4|mine|\r\n")


def test_text_from_records_is_inert():
    text = week.plain("$= x `a` ![[B]] #tag %% <!-- <% y %>\n| z")
    assert not set("[]#%<>$=|\n") & set(text)
    assert Note(f"{text} [[After]]").links() == ["After"]


def test_an_agent_is_not_asked_what_it_could_not_do():
    files = TIDY | {"Wren.md": "---\na: b: c\n---\n", "C# notes.md": note(), "Owl.md": ""}
    found = scan(files)
    assert found.untyped | found.orphans == {"Wren.md", "C# notes.md", "Owl.md"}
    assert filing.wanting(found, "acme/notes", {}) == ["Owl.md"]


def refusals(edits, start=UNTIDY, mode="100644"):
    before, after = encoded(start), encoded(start | edits)
    changes = (
        FileChange(path, "100644" if path in before else None, mode if path in after else None) for path in edits
    )
    found = scan(start, map={"command": "true", "paths": ["Map.canvas"]})
    diff = Diff(tuple(changes), before, after)
    return [reason.code for reason in rules.broken(found.layout, filing.hubs_of(found), diff)]


def birds(lines):
    return {"Birds.md": TIDY["Birds.md"].replace("- [[Wren]]\n", lines)}


def test_types_link_lines_and_the_map_are_allowed():
    typed = {"Owl.md": "---\ntitle: Owl\ntype: concept\n---\nHoots.\n", "Map.canvas": "{}"}
    assert refusals(typed | birds("- [[Owl]]: by night\n- [[Wren]]\n* [[tax|Taxes]]\n")) == []
    for old, new in [
        ("Hoots.", "---\ntype: note\n---\n\nHoots."),
        ("\ufeff---\r\ntype:\r\n---\r\n", "\ufeff---\r\ntype: note\r\n---\r\n"),
    ]:
        assert refusals({"Owl.md": new}, UNTIDY | {"Owl.md": old}) == []
    assert refusals({"Index.md": "[[Birds]]\n\n- [[Owl]]\n"}, UNTIDY | {"Index.md": "[[Birds]]"}) == []


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ({"Tax.md": None}, ["note-removed"]),
        ({"Wren.md": None, "b/Wren.md": TIDY["Wren.md"]}, ["note-removed", "note-added"]),
        ({"Someday.md": ""}, ["note-added", "counts-rose"]),
        ({"Templates/Daily.md": note("# {{title}}\n")}, ["not-a-note"]),
        ({".obsidian/app.json": "[]"}, ["not-a-note"]),
        ({"Wren.md": note("Tiny.\n")}, ["note-rewritten"]),
        ({"Wren.md": note("Small.\n", "concept")}, ["note-rewritten"]),
        ({"Wren.md": note("Small.\n- [[Owl]]\n")}, ["note-rewritten"]),
        ({"Owl.md": "---\ntitle: Owl\ntype: bird\n---\nHoots.\n"}, ["unknown-type"]),
        ({"Owl.md": "---\ntitle: Owl\ntype: note\ntags: [a]\n---\nHoots.\n"}, ["note-rewritten"]),
        ({"Owl.md": "---\ntitle: Owl\ntype: note\n---\nHoots.\r\n"}, ["note-rewritten"]),
        ({"Owl.md": "---\ntype: note\n---\n" + UNTIDY["Owl.md"]}, ["note-rewritten"]),
        (birds("- [[Owl]]\n"), ["note-rewritten"]),
        (birds(""), ["note-rewritten", "counts-rose"]),
        (birds("%%\n- [[Wren]]\n%%\n- [[Owl]]\n"), ["link-removed"]),
        (birds("- [[Wren]]\nOwls are wise.\n"), ["bad-link-line"]),
        (birds("- [[Wren]]\n- [[Owl]] [[Tax]]\n"), ["bad-link-line"]),
        (birds("- [[Wren]]\n- [[Owl]]\n- [[Owl]]\n"), ["bad-link-line"]),
        (birds("- [[Wren]]\n- [[Emu]]\n"), ["bad-link-line"]),
        (birds("- [[Wren]]\n- [[Index]]\n"), ["bad-link-line"]),
    ],
)
def test_every_other_edit_is_refused(edits, expected):
    assert refusals(edits) == expected


def test_a_symlink_is_refused_even_as_the_map():
    assert refusals({"Map.canvas": "/etc"}, mode="120000") == ["note-added"]


NO_PROJECT = dict.fromkeys(("value.txt", "check.sh", "docs/IMPROVEMENTS.md"))
FILE_THE_OWL = "sed -i '2a type: note' Owl.md; sed -i '/Wren/a - [[Owl]]' Birds.md"


def add_job(fleet, script, **keys):
    shipped = shipped_entry("vault")
    fleet.settings["agents"]["gardener"] = {"command": ["sh", "-c", script]}
    fleet.jobs["vault"] = shipped | {"agent": "gardener", "enabled": True, "repos": ["notes"]} | keys
    fleet.control.commit({shipped["prompt"]: (ROOT / shipped["prompt"]).read_text()})
    fleet.save()


def add_record(fleet, day, repo="acme/shop", title="Fix [[A]] #b", number=7):
    url, started = f"https://github.com/{repo}/pull/{number}", f"2026-10-{day}T01:00:00Z"
    record = {
        "loop": "polish",
        "started": started,
        "ended": started,
        "status": "success",
        "engine": "1",
        "run_url": "https://github.com/acme/control/actions/runs/1",
        "tasks": [{"id": "t", "repo": repo, "outcome": "merged", "title": title, "url": url}],
        "events": [{"kind": "merged", "repo": repo, "task": "t", "url": url}],
    }
    fleet.control.commit({f"runs/2026/10/202610{day}T010000Z-polish.json": record})


def titles(record):
    assert record["errors"] == []
    return [task["title"] for task in record["tasks"]]


def run(fleet, now=SUNDAY, expect=0):
    return fleet.run(job="vault", now=now, expect=expect)


def test_the_shipped_job_keeps_one_pull_request_and_never_merges_it(fleet, hub):
    vault = hub.add_repo("acme/notes", UNTIDY, private=False)
    fleet.repos.append({"owner": "acme", "name": "notes", "role": "cloud-owned", "worked_by": "none"})
    fleet.add_hosted("acme/shop", private=False)
    fleet.add_hosted("acme/books", private=True)
    add_record(fleet, 20)
    add_record(fleet, 21, "acme/books", "Secret salaries")
    old = ROOT / "tests/fixtures/acme/runs/20261025T005600Z-acme-portfolio.json"
    need = {"key": "k", "code": "held", "text": "Secret figures", "repo": "acme/books"}
    state = {"version": 2, "rotation_cursor": 0, "loops": {}, "needs_you": {"k": need}}
    fleet.control.commit(
        {f"runs/{old.name}": old.read_text(), "reports/portfolio-2026-W43.md": "", "state.json": state}
    )
    add_job(fleet, FILE_THE_OWL)
    main, older = vault.head, vault.open_pull("claude/loop-vault-20261018", {"Week 42.md": ""})
    assert "version 2's PR" in run(fleet, "2026-10-25T06:00Z")["summary"]
    assert vault.open_pulls == [older]
    older.close()
    fleet.loops("--now", SUNDAY, "run", "vault", "--dry-run")
    assert vault.open_pulls == []

    record = run(fleet)
    [pull] = vault.open_pulls
    assert (record["errors"], record["usage"]["agent_calls"], vault.head, pull.labels) == ([], 1, main, [])
    assert "acme/notes: a change was opened" in record["summary"]
    page = vault.read(W43, pull.branch)
    assert "| `acme-portfolio` | 1 | 1 | 0 | 0 | 0 |\n| `polish` | 2 | 2 | 0 | 0 | 0 |\n" in page
    assert f"- `acme/shop` {week.plain('Fix [[A]] #b')} <https://github.com/acme/shop/pull/7>\n" in page
    assert "- `acme/books` <https://github.com/acme/books/pull/7>\n" in page
    assert "- `acme/books` `held`\n" in page
    assert "Secret" not in page
    assert "(https://github.com/acme/loop-control/blob/HEAD/reports/portfolio-2026-W43.md)" in page
    assert vault.read("Index.md", pull.branch) == TIDY["Index.md"] + "\n- [[Loop Engine journal]]\n"
    assert "- [[Wren]]\n- [[Owl]]\n" in vault.read("Birds.md", pull.branch)
    [comment] = pull.comments
    assert "| Untyped notes | 1 | 0 |\n| Orphans | 2 | 1 |" in comment.body
    assert f"- `{W43}`\n" in comment.body
    assert "- `Owl.md`\n\n**In no hub**\n\n- `Tax.md`" in comment.body
    assert [need["url"][-7:] for need in fleet.needs if need["repo"] == "acme/notes"] == ["/pull/2"]

    head, record = pull.head, run(fleet, "2026-10-25T09:00Z")
    assert (pull.head, record["usage"]["agent_calls"], len(pull.comments)) == (head, 0, 1)
    assert "nothing changed" in record["summary"]

    add_record(fleet, 27)
    add_job(fleet, "false", merges=True)
    run(fleet, NEXT_SUNDAY)
    assert (vault.open_pulls, vault.head, vault.read(W43, pull.branch)) == ([pull], main, page)
    assert vault.read(HUB, pull.branch).endswith("\n- [[Loop Engine 2026-W44]]\n- [[Loop Engine 2026-W43]]\n")

    vault.merge(pull)
    record = run(fleet, "2026-11-08T06:15Z")
    assert (vault.open_pulls, [need["key"] for need in fleet.needs]) == ([], ["k"])
    assert "nothing changed" in record["summary"]


def test_a_refused_agent_costs_neither_the_journal_nor_the_map(fleet):
    vault = fleet.add_repo("notes", NO_PROJECT | UNTIDY, verify=None)
    add_record(fleet, 20)
    settings = {"map": {"command": "ls Journal > Map.txt", "paths": ["Map.txt"]}, "words": {"runs": "Läufe"}}
    add_job(fleet, "rm Tax.md", **{"with": settings})
    assert codes(run(fleet, expect=1)) == ["note-removed"]
    [branch] = vault.branches
    assert "## Läufe" in vault.read(W43, branch)
    assert titles(run(fleet, "2026-10-25T09:00Z")) == ["Rebuild the vault's map"]
    assert set(vault.files(branch)) == {*UNTIDY, W43, HUB, "Map.txt"}
    assert "2026-W43" in vault.read("Map.txt", branch)

    add_job(
        fleet, FILE_THE_OWL, **{"with": settings | {"map": {"command": "cp Birds.md Map.txt", "paths": ["Map.txt"]}}}
    )
    assert titles(run(fleet, "2026-11-29T06:15Z")) == ["Type and file the vault's notes"]
    assert "[[Owl]]" in vault.read("Map.txt", branch)


def test_the_owner_may_close_it_push_to_it_or_conflict_with_it(fleet):
    vault = fleet.add_repo("notes", NO_PROJECT | TIDY, verify=None)
    add_record(fleet, 20)
    add_job(fleet, "false")
    assert run(fleet)["usage"]["agent_calls"] == 0
    vault.git("branch", "-D", *vault.branches)
    assert "was closed" in run(fleet, "2026-10-25T09:00Z")["summary"]
    assert (vault.branches, fleet.needs) == ([], [])

    add_record(fleet, 27)
    run(fleet, NEXT_SUNDAY)
    [branch] = vault.branches
    assert set(vault.files(branch)) == {*TIDY, W44, HUB}

    mine = note("My own words.\n\n- [[Birds]], mostly\n", "moc")
    vault.commit({"Index.md": mine})
    add_record(fleet, 28, number=8)
    run(fleet, "2026-11-01T09:00Z")
    assert vault.read("Index.md", branch) == f"{mine}\n- [[Loop Engine journal]]\n"
    assert "pull/8" in vault.read(W44, branch)
    assert vault.git("merge-base", "main", branch) == vault.head
    assert [need["code"] for need in fleet.needs] == ["vault-review"]

    edited = vault.read(W44, branch).replace("## Runs", "## A good week")
    head = vault.commit({W44: edited}, branch=branch)
    add_record(fleet, 29, number=9)
    run(fleet, "2026-11-01T10:00Z")
    assert (vault.branches, vault.git("rev-parse", branch)) == ([branch], head)
    assert ["taken over" in need["text"] for need in fleet.needs] == [True]

    vault.git("update-ref", "refs/heads/main", head)
    assert "nothing changed" in run(fleet, "2026-11-01T11:00Z")["summary"]
    assert (vault.read(W44), fleet.state["changes"], fleet.needs) == (edited, {}, [])


def test_a_bare_vault_needs_no_settings_and_an_agent_can_open_the_change(fleet):
    vault = fleet.add_repo("notes", NO_PROJECT | {"A.md": "a\n", "B.md": "b\n"}, verify=None)
    typing = "grep -q B.md && exit 1; sed -i '1i ---\\ntype: note\\n---' A.md"
    add_job(fleet, typing, **{"with": {"notes_per_run": 1}})
    assert titles(run(fleet)) == ["Type and file the vault's notes"]
    [branch] = vault.branches
    assert (vault.files(branch), [need["code"] for need in fleet.needs]) == (["A.md", "B.md"], ["vault-review"])

    add_record(fleet, 27)
    add_job(fleet, "true")
    run(fleet, "2026-11-02T03:00Z")  # so late that the week is over
    assert (vault.branches, set(vault.files(branch))) == ([branch], {"A.md", "B.md", "Index.md", HUB, W44})
    assert run(fleet, "2026-11-02T04:00Z")["usage"]["agent_calls"] == 0

    add_job(fleet, "true", **{"with": {"index": "Start.md"}})
    run(fleet, "2026-11-02T05:00Z")
    assert any("no note Start.md" in need["text"] for need in fleet.needs)


def test_the_example_in_the_docs_works(fleet):
    entry, job = map(json.loads, re.findall(r"(?s)```json\n(.*?)```", (ROOT / "docs/vault.md").read_text()))
    files = NO_PROJECT | TIDY | {".tools/map.sh": "ls Journal > Karte.canvas"}
    vault = fleet.add_repo(files=files, verify=None, **entry)
    add_record(fleet, 20)
    add_job(fleet, "false", **job)
    assert titles(run(fleet)) == ["Rebuild the vault's map"]
    assert vault.read("Karte.canvas", *vault.branches) == "Tagebuch.md\nWoche 2026-W43.md\n"


def test_a_file_name_that_is_not_utf8_stops_nothing(fleet):
    vault = fleet.add_repo("notes", NO_PROJECT | UNTIDY | {"caf\udce9.md": "x"}, verify=None)
    add_record(fleet, 20)
    add_job(fleet, FILE_THE_OWL)
    assert titles(run(fleet)) == ["Type and file the vault's notes"]
    assert "[[Owl]]" in vault.read("Birds.md", *vault.branches)


@pytest.mark.parametrize("content", [b"\0GITCRYPT\0\x91\xe2", b"version https://git-lfs.github.com/spec/v1\n"])
def test_a_note_whose_text_is_not_in_git_is_never_edited(content):
    files = encoded(TIDY | {"Locked.md": content})
    found = scan(files)
    assert (found.untyped, found.orphans, found.resolve("Locked")) == (frozenset(), frozenset(), "Locked.md")
    typed = files | {"Locked.md": b"---\ntype: note\n---\n" + content}
    diff = Diff((FileChange("Locked.md", "100644", "100644"),), files, typed)
    assert next(rules.broken(found.layout, [], diff)).code == "not-a-note"


def test_no_journal_goes_into_an_encrypted_vault_or_in_place_of_a_link(fleet):
    locked = fleet.add_repo("locked", NO_PROJECT | {"Index.md": b"\0GITCRYPT\0a"}, verify=None)
    linked = fleet.add_repo("notes", NO_PROJECT | TIDY, verify=None, bare=False)
    (linked.path / "Journal").symlink_to("../diary")
    linked.commit({})
    add_record(fleet, 20)
    add_job(fleet, "false", repos=["locked", "notes"])
    assert (run(fleet)["tasks"], locked.branches, linked.branches) == ([], [], [])
    assert {"vault-sealed:acme/locked", "vault-journal:acme/notes"} <= {need["key"] for need in fleet.needs}


def test_a_run_that_ends_while_the_journal_is_pushed_does_not_cost_the_agent_its_turn(fleet):
    vault = fleet.add_repo("notes", NO_PROJECT | UNTIDY, verify=None)
    add_record(fleet, 20)
    add_job(fleet, FILE_THE_OWL)
    hook, control = vault.path / "hooks/post-receive", f"env -u GIT_DIR git -C {fleet.folder}"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(
        f"#!/bin/sh\nrm $0; cd {fleet.folder}/runs/2026/10; cp 20261020T*.json 20261021T010000Z-polish.json\n"
        f"{control} add runs; {control} -c user.name=o -c user.email=o@example.com commit -qm Meanwhile\n"
    )
    hook.chmod(0o755)
    assert (titles(run(fleet)), "Meanwhile" in fleet.control.subjects()) == (["Type and file the vault's notes"], True)
