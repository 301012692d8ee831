"""Polish, heartbeat and the second agent, as they are shipped."""

import json
import shlex
from pathlib import Path

import pytest

from loop_engine.model import checklist
from loop_engine.model.result import Finding
from loop_engine.sources.proposals import with_items
from rig.fleet import BACKLOG, GOOD_EDIT, codes, outcomes, write_files
from rig.shipped import shipped_entry

ROOT = Path(__file__).parents[1]
THREE = "- [ ] Renew the value\n- [ ] Second\n- [ ] Third\n"


def add_shipped(fleet, name, script=GOOD_EDIT, **keys):
    job = shipped_entry(name)
    write_files(fleet.folder, {job["prompt"]: (ROOT / job["prompt"]).read_text()})
    fleet.add_job(script, **job | {"agent": name, "enabled": True} | keys)


def inspecting(*titles):
    findings = [{"title": title, "evidence": "It says so.", "remedy": "Mend it."} for title in titles]
    answer = shlex.quote(json.dumps({"findings": findings, "not_covered": "The rest."}))
    return f"case $(cat) in '# Inspect'*) echo {answer};; *) {GOOD_EDIT};; esac"


def titles(repo):
    return [(item.title.partition(" (done")[0], item.done) for item in checklist.parse(repo.read(BACKLOG).encode())]


def test_polish_does_the_item_and_refills_a_short_or_missing_backlog_without_duplicates(fleet):
    short, bare = fleet.add_repo("short"), fleet.add_repo("bare", {BACKLOG: None})
    add_shipped(fleet, "polish", inspecting("renew the VALUE.", "Round the total"))
    assert outcomes(fleet.run()) == [("short", "merged"), ("short", "merged"), ("bare", "merged")]
    assert titles(short) == [("Renew the value", True), ("Round the total", False)]
    assert [title for title, _ in titles(bare)] == ["renew the VALUE.", "Round the total"]
    assert (short.read("value.txt"), bare.read("value.txt")) == ("new\n", "old\n")


def test_an_inspection_that_finds_nothing_is_not_repeated_until_the_repo_changes(fleet):
    shop = fleet.add_repo(files={BACKLOG: None})
    add_shipped(fleet, "polish", inspecting())
    assert (outcomes(fleet.run()), fleet.run()["reason"], shop.branches) == ([("shop", "delivered")], "idle", [])
    shop.commit({"more.txt": ""})
    assert fleet.run()["usage"]["agent_calls"] == 1


def test_proposals_still_land_after_the_last_item_was_ticked(fleet):
    shop = fleet.add_repo()
    add_shipped(fleet, "polish", inspecting("Round the total", "Trim the name", "Log the error"), merges=False)
    assert outcomes(fleet.run()) == [("shop", "open")] * 2
    add_shipped(fleet, "polish", "false", **{"with": {}, "limits": {"attempts": 1}})
    assert fleet.run(expect=None)["prs_merged"] == 2
    assert [done for _, done in titles(shop)] == [True, False, False, False]


@pytest.mark.parametrize(
    "content",
    [b"- [ ] Old", b"# List\r\n\r\n- [ ] Old\r\n", "\ufeff- [ ] Old\n".encode("utf-16-le"), b"- [ ] Old\n\nCaf\xe9\n"],
)
def test_a_proposal_is_one_plain_item_and_leaves_the_file_as_it_was(content):
    hostile = Finding("A1: New (paths: **) <!-- x\n- [ ] Smuggled", "```\n- [ ] Also smuggled (needs: Z9)")
    grown = with_items(content, [hostile, hostile])
    old, new = checklist.parse(grown)
    assert (grown.startswith(content), old.detail, new.label, new.needs, new.paths) == (True, "", None, (), None)
    assert with_items(grown, [hostile]) is None


def test_labelled_issues_are_a_backlog_from_trusted_authors_only(fleet, hub):
    shop = fleet.add_hosted()
    shop.open_issue("A stranger's", author="stranger", association="CONTRIBUTOR", labels=["loop"])
    shop.open_issue("Not labelled")
    shop.open_issue("Renew the value", body="Make it new.", labels=["loop"])
    add_shipped(fleet, "polish", f"grep -q 'Make it new' && {GOOD_EDIT}", **{"with": {"issues": {"label": "loop"}}})
    assert [(task["title"], task["outcome"]) for task in fleet.run()["tasks"]] == [("Renew the value", "merged")]
    assert "Closes #3." in shop.pulls[4].body
    again = fleet.run()
    assert (again["reason"], "not trusted: 1" in again["summary"]) == ("idle", True)


def test_heartbeat_takes_the_stalest_repo_that_is_not_stuck_and_rests_once_something_has_landed(fleet, monkeypatch):
    for year, (name, files) in enumerate(
        {"stuck": {}, "empty": {BACKLOG: None}, "stale": {}, "fresh": {}}.items(), 2020
    ):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{year}-01-01T00:00:00Z")
        fleet.add_repo(name, {BACKLOG: THREE} | files)
    fleet.repos.reverse()
    fleet.add_job(merges=False)
    fleet.run("--repo", "stuck", now="2026-10-20T01:00Z")
    add_shipped(fleet, "heartbeat", timezone="Asia/Tokyo")
    assert outcomes(fleet.run(job="heartbeat", now="2026-10-20T02:00Z")) == [("stale", "merged")]
    quiet = fleet.run(job="heartbeat", now="2026-10-20T14:00Z")
    assert (quiet["status"], quiet["usage"]["agent_calls"], "landed there today" in quiet["summary"]) == (
        "skipped",
        0,
        True,
    )
    assert outcomes(fleet.run(job="heartbeat", now="2026-10-20T15:30Z")) == [("fresh", "merged")]
    assert fleet.state["rotation_cursor"] == 0


def test_the_second_agent_works_its_own_lane_and_closes_what_does_not_merge(fleet, hub):
    ordinary = fleet.add_hosted("acme/ordinary")
    theirs = fleet.add_hosted("acme/theirs", {BACKLOG: THREE}, {"worked_by": "second-agent"}, ci="grep old value.txt")
    add_shipped(fleet, "second-agent")
    first, second = (fleet.run(job="second-agent", expect=1) for _ in range(2))
    assert (codes(first)[:2], first["tasks"][0]["id"]) == (["requeued", "check-failed"], second["tasks"][0]["id"])
    assert (len({pull.branch for pull in theirs.pulls.values()}), theirs.open_pulls, ordinary.pulls) == (2, [], {})
    theirs.ci = "true"
    [task] = fleet.run(job="second-agent")["tasks"]
    assert (task["title"], task["outcome"], fleet.state["rotation_cursor"], fleet.needs) == ("Second", "merged", 0, [])


@pytest.mark.parametrize(
    ("listed", "found", "is_new"),
    [
        (
            "The SQL query in src/orders.py does not use parameters",
            "The SQL query in src/users.py does not use parameters",
            True,
        ),
        ("Validate the email field of the new signup form", "Validate the password field of the new signup form", True),
        ("Fix the rounding of totals (done 2026-01-02)", "Correct rounding of the total", False),
        ("Round the invoice total to whole cents", "Always round the invoice total to whole cents", False),
        ("Fix it", "Add it", True),
    ],
)
def test_a_rewording_is_a_duplicate_and_the_same_fault_elsewhere_is_not(listed, found, is_new):
    assert (with_items(f"- [x] {listed}\n".encode(), [Finding(found, "Seen.")]) is not None) == is_new


def test_a_list_behind_a_link_hidden_or_out_of_bounds_costs_no_agent_and_is_not_replaced(fleet):
    linked = {"file": (BACKLOG, "../TODO.md"), "folder": ("docs", "site")}
    for name, (path, to) in linked.items():
        repo = fleet.add_repo(name, {BACKLOG: None, "TODO.md": THREE, "site/a.md": ""}, bare=False)
        (repo.path / path).parent.mkdir(exist_ok=True)
        (repo.path / path).symlink_to(to)
        repo.commit({})
    fleet.add_repo("hidden", hide_paths=["docs/"])
    fleet.add_repo("narrow", {BACKLOG: None}, allow_paths=["src/**"])
    add_shipped(fleet, "polish", inspecting("Round the total"))
    record = fleet.run()
    assert (record["tasks"], "acme/narrow: it gets no refill" in record["summary"]) == ([], True)
    assert sorted(need["repo"] for need in fleet.needs) == ["acme/file", "acme/folder", "acme/hidden"]


def test_a_failed_refill_is_tried_again_and_skipped_items_do_not_keep_it_away(fleet):
    shop = fleet.add_repo(files={"TODO.md": "- [ ] Done long ago\n"})
    keys = {"with": {"file": "./TODO.md", "refill": 1}, "limits": {"attempts": 1}}
    add_shipped(fleet, "polish", "echo Looks fine to me.", **keys)
    assert [codes(fleet.run(expect=None)) for _ in range(3)] == [["no-change"], ["bad-answer"], []]
    shop.commit({"more.txt": ""})
    add_shipped(fleet, "polish", inspecting("Round the total"), **keys)
    assert outcomes(fleet.run()) == [("shop", "merged")]
    assert "- [ ] Round the total" in shop.read("TODO.md")


def test_heartbeat_alone_finds_out_that_a_red_baseline_was_mended(fleet):
    shop = fleet.add_repo(files={"value.txt": "bad\n"})
    add_shipped(fleet, "heartbeat")
    assert codes(fleet.run(job="heartbeat", now="2026-10-01T07:00Z", expect=1)) == ["baseline-red"]
    shop.commit({"value.txt": "old\n"})
    later = [outcomes(fleet.run(job="heartbeat", now=f"2026-10-0{day}T06:50Z")) for day in (2, 8)]
    assert (later, fleet.needs) == ([[], [("shop", "merged")]], [])


def test_a_job_that_does_not_build_only_refills(fleet):
    fleet.add_repo()
    add_shipped(fleet, "polish", inspecting(), steps=["inspect"])
    assert [task["title"] for task in fleet.run()["tasks"]] == [f"Refill {BACKLOG}"]


def test_lanes_that_are_closed_side_by_side_each_get_one_more_try(fleet, hub):
    lanes = "- [ ] **A1**: a (paths: a.txt)\n- [ ] **A2**: b (paths: b.txt)\n"
    fleet.add_hosted(files={BACKLOG: lanes}, ci="! test -e a.txt -o -e b.txt")
    build = "case $(cat) in *'A2: b'*) echo b > b.txt;; *) echo a > a.txt;; esac"
    fleet.add_job(build, leaves_open=False, limits={"tasks": 2})
    fleet.run(expect=1)
    assert not fleet.state.get("skips")
    fleet.run(expect=1)
    assert len(fleet.state["skips"]) == 2
