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
