"""Open changes on the local forge, as the owner and the default branch move around them."""

from pathlib import Path

import pytest

from rig.fleet import BACKLOG, GOOD_EDIT, codes, outcomes, write_files

TWO_ITEMS = {BACKLOG: "- [ ] First\n- [ ] Second\n"}
ONE_FILE_EACH = "touch $(grep -xE 'First|Second').txt"


def reasons(fleet):
    return [reason["code"] for change in fleet.state["changes"].values() for reason in change["reasons"]]


@pytest.mark.parametrize(
    ("job", "repo", "policy", "code"),
    [
        ({"hold_paths": ["value.txt"]}, {}, {}, "hold-path"),
        ({}, {"hold_paths": ["*.txt"]}, {}, "hold-path"),
        ({}, {}, {"protected_paths": ["value.*"]}, "protected-path"),
        ({"merges": False}, {}, {}, "no-merge-right"),
        ({}, {"merges": False}, {}, "no-merge-right"),
        ({}, {}, {"auto_merge": False}, "no-merge-right"),
    ],
)
def test_the_strictest_rule_holds_a_change_until_it_is_lifted(fleet, job, repo, policy, code):
    shop = fleet.add_repo(**repo)
    fleet.settings["merge_policy"] = policy
    fleet.add_job(**job)
    assert (codes(fleet.run()), shop.read("value.txt")) == ([code], "old\n")
    assert (fleet.run()["needs_you"], len(fleet.needs)) == ([], code != "no-merge-right")
    fleet.repos[0] = {key: value for key, value in fleet.repos[0].items() if key not in repo}
    fleet.settings["merge_policy"] = {}
    fleet.add_job()
    assert (fleet.run()["prs_merged"], shop.read("value.txt"), fleet.needs) == (1, "new\n", [])


def test_moving_a_file_out_of_a_held_path_is_held(fleet):
    fleet.add_repo(files={"tax/rates": "19\n"}, hold_paths=["tax/"])
    fleet.add_job("mv tax/rates rates")
    assert codes(fleet.run()) == ["hold-path"]


def test_a_change_is_settled_under_the_rights_of_the_job_that_opened_it(fleet):
    shop = fleet.add_repo()
    fleet.add_job(merges=False)
    fleet.add_job(name="other", merges=True)
    fleet.run()
    assert (fleet.run(job="other")["prs_merged"], shop.read("value.txt")) == (0, "old\n")
    fleet.add_job(merges=True, enabled=False)
    assert fleet.run(job="other")["prs_merged"] == 0
    fleet.add_job(merges=True)
    assert fleet.run(job="other")["prs_merged"] == 1


def test_an_edit_under_dot_github_is_shown_and_never_pushed(fleet):
    shop = fleet.add_repo()
    fleet.add_job(f"{GOOD_EDIT}; mkdir -p .github/workflows; echo 'on: push' > .github/workflows/a.yml")
    record = fleet.run()
    assert (outcomes(record), codes(record)) == ([("shop", "held")], ["needs-approval"])
    assert (shop.git("for-each-ref", "--format=%(refname)"), len(shop.subjects())) == ("refs/heads/main", 1)
    assert "+on: push" in Path(fleet.needs[0]["url"]).read_text()
    assert fleet.run()["usage"]["agent_calls"] == 0
    shop.commit({BACKLOG: "- [x] Renew the value\n"})
    fleet.run()
    assert fleet.needs == []


def test_ticks_on_neighbouring_lines_both_land(fleet):
    shop = fleet.add_repo(files=TWO_ITEMS)
    fleet.settings["rotation_policy"] = {"items_per_repo": 2}
    fleet.add_job(ONE_FILE_EACH)
    assert outcomes(fleet.run(now="2026-06-01")) == [("shop", "merged")] * 2
    assert shop.read(BACKLOG) == "- [x] First (done 2026-06-01)\n- [x] Second (done 2026-06-01)\n"
    assert shop.subjects() == ["Second", "First", "The owner's edit"]


def test_of_two_green_changes_that_break_each_other_only_one_lands(fleet):
    shop = fleet.add_repo(files=TWO_ITEMS | {"check.sh": "! ls First.txt Second.txt"})
    fleet.settings["rotation_policy"] = {"items_per_repo": 2}
    fleet.add_job(ONE_FILE_EACH)
    record = fleet.run()
    assert (outcomes(record), codes(record)) == ([("shop", "merged"), ("shop", "held")], ["check-failed"])
    assert "Second.txt" not in shop.files()


@pytest.mark.parametrize(
    ("files", "on_branch", "code"),
    [
        ({"value.txt": "theirs\n"}, False, "conflict"),
        ({BACKLOG: "- [x] Renew the value\n"}, False, "item-changed"),
        ({"check.sh": "! grep new value.txt"}, False, "check-failed"),
        ({"more.txt": ""}, True, "foreign-commit"),
    ],
)
def test_what_the_owner_commits_meanwhile_can_stop_the_merge(fleet, files, on_branch, code):
    shop = fleet.add_repo()
    fleet.add_job(merges=False)
    fleet.run()
    shop.commit(files, branch=shop.branches[0] if on_branch else "main")
    head = shop.head
    fleet.add_job(merges=True)
    fleet.run()
    assert (reasons(fleet)[0], shop.head) == (code, head)


def test_ci_alone_decides_when_verify_is_left_to_it(fleet):
    test = "import unittest\nclass A(unittest.TestCase):\n def test(s): s.assertNotIn('bad', open('value.txt').read())"
    shop = fleet.add_repo(files={"test_a.py": test}, verify="ci")
    fleet.add_job("echo bad > value.txt")
    record = fleet.run()
    assert (codes(record), record["tasks"][0]["evidence"]["verified"]) == (["check-failed"], False)
    assert shop.read("value.txt") == "old\n"


@pytest.mark.parametrize("how", [["merge", "--no-ff", "--no-edit"], ["merge", "--squash"]])
def test_the_owners_own_merge_ends_the_change_and_keeps_the_next_one_mergeable(fleet, how):
    shop = fleet.add_repo(files=TWO_ITEMS, bare=False)
    fleet.add_job(ONE_FILE_EACH, merges=False)
    fleet.run()
    fleet.run()
    for branch in shop.branches:
        shop.git(*how, branch)
        shop.commit({})
        assert fleet.run()["prs_merged"] == 1
    assert (shop.read(BACKLOG).count("[x]"), shop.branches, fleet.state["changes"]) == (2, [], {})


def test_a_checked_out_branch_moves_with_its_work_tree_or_the_merge_waits(fleet):
    shop = fleet.add_repo(bare=False)
    write_files(shop.path, {"value.txt": "unsaved thoughts\n", "draft.txt": "mine\n"})
    fleet.add_job()
    record = fleet.run()
    assert (outcomes(record), codes(record)) == ([("shop", "waiting")], ["merge-refused"])
    assert (shop.read("value.txt"), (shop.path / "value.txt").read_text()) == ("old\n", "unsaved thoughts\n")
    shop.git("checkout", "value.txt")
    assert fleet.run()["prs_merged"] == 1
    assert ((shop.path / "value.txt").read_text(), shop.git("status", "-s")) == ("new\n", "?? draft.txt")


def test_the_owners_feature_branch_is_not_taken_for_the_default_and_repo_hooks_do_not_run(fleet):
    hooks = {f"hooks/{name}": f"#!/bin/sh\ntouch {fleet.root}/ran" for name in ("post-merge", "update", "post-update")}
    shop = fleet.add_repo(files=hooks, bare=False)
    shop.git("switch", "-c", "feature")
    for name in hooks:
        (shop.path / name).chmod(0o755)
    shop.git("config", "core.hooksPath", shop.path / "hooks")
    fleet.add_job()
    fleet.run()
    assert (shop.read("value.txt"), (shop.path / "value.txt").read_text()) == ("new\n", "old\n")
    assert not (fleet.root / "ran").exists()


def test_a_default_branch_that_cannot_be_told_is_never_guessed(fleet):
    shop = fleet.add_repo(bare=False, default_branch="develop")
    fleet.add_job(merges=False)
    fleet.run()
    shop.git("switch", *shop.branches)
    assert fleet.run()["prs_merged"] == 0
    shop.git("switch", "-c", "my-work")
    assert '"branch"' in fleet.run(expect=1)["errors"][0]


def test_commits_that_the_owner_took_off_the_default_branch_do_not_come_back(fleet):
    shop = fleet.add_repo()
    shop.commit({"secret.txt": ""})
    fleet.add_job(merges=False)
    fleet.run()
    shop.git("update-ref", "refs/heads/main", "main~")
    fleet.add_job()
    fleet.run()
    assert (reasons(fleet), "secret.txt" in shop.files()) == (["base-rewritten"], False)


@pytest.mark.parametrize(("failures", "merged"), [(1, 1), (2, 0)])
def test_a_failed_check_is_run_again_once(fleet, failures, merged):
    count = fleet.root / "count"
    shop = fleet.add_repo(
        verify=f"! grep '\\[x' {BACKLOG} || {{ echo >> {count}; test $(wc -l < {count}) -gt {failures}; }}"
    )
    fleet.add_job()
    assert codes(fleet.run("--no-sandbox")) == ["check-failed"]
    assert [fleet.run("--no-sandbox")["prs_merged"] for _ in range(2)] == [merged, 0]
    assert (count.read_text(), len(shop.subjects())) == ("\n\n", 1 + merged)


def test_a_squash_by_the_owner_counts_as_merged_after_the_branch_is_gone(fleet):
    shop = fleet.add_repo(bare=False)
    fleet.add_job(merges=False)
    fleet.run()
    shop.git("merge", "--squash", *shop.branches)
    shop.commit({})
    shop.git("branch", "-D", *shop.branches)
    assert [event["kind"] for event in fleet.run()["events"]] == ["merged"]
