import re
import subprocess
from datetime import timedelta

import pytest

from loop_engine.model.times import parse_time
from rig.fleet import BACKLOG, GOOD_EDIT, codes, outcomes, write_files
from rig.tools import require

DEPENDABOT, RENOVATE = "dependabot[bot]", "renovate[bot]"
DAY_ONE = parse_time("2026-06-01")
CI = ".github/workflows/ci.yml"
WORKFLOW = "on: [pull_request]\njobs:\n  test:\n    steps:\n      - uses: actions/checkout@v7.0.0\n"


@pytest.fixture
def shop(fleet, hub):
    fleet.settings["review"] = {"wait_for_ci": False}
    fleet.add_job("false", name="upkeep", source="upkeep")
    shop = fleet.add_hosted(files={CI: WORKFLOW, "deps": "a 1.0\n"})
    fleet.save()
    return shop


def upkeep(fleet, day=5, expect=0):
    return fleet.run(job="upkeep", now=(DAY_ONE + timedelta(days=day)).isoformat(), expect=expect)


def with_agent(fleet, script, **keys):
    fleet.add_job(script, name="upkeep", source="upkeep", **keys)


def bump(shop, files=None, name="a", to="1.1", author=DEPENDABOT, **fields):
    title = f"Bump {name} from 1.0 to {to}"
    fields = {"author": author, "title": title, "message": title, "verified": True} | fields
    pull = shop.open_pull(f"bot/{name}", files or {"deps": f"a {to}\n"}, **fields)
    pull.created_at = DAY_ONE
    return pull


@pytest.mark.parametrize("author", [DEPENDABOT, RENOVATE])
def test_a_bump_merges_after_cooling_off_with_no_model(fleet, shop, author):
    pull = bump(shop, author=author)
    assert (upkeep(fleet, 2)["prs_merged"], pull.labels, fleet.needs) == (0, [], [])
    record = upkeep(fleet, 3)
    assert (pull.merged, record["status"], record["usage"]["agent_calls"]) == (True, "success", 0)


def test_a_major_is_held_until_the_job_allows_it(fleet, shop):
    pull = bump(shop, to="2.0")
    upkeep(fleet)
    assert (pull.merged, pull.labels, len(pull.comments)) == (False, ["hold"], 1)
    with_agent(fleet, "false", **{"with": {"allow_majors": True}})
    assert upkeep(fleet)["prs_merged"] == 1


@pytest.mark.parametrize("kind", ["person", "look-alike", "fork", "unsigned", "extra commit"])
def test_a_pr_that_is_not_wholly_the_bots_is_not_touched(fleet, shop, kind):
    fields = {"person": {"author": "ada"}, "look-alike": {"author": "dependabot"}, "fork": {"fork": True}}.get(kind, {})
    pull = bump(shop, verified=kind != "unsigned", **fields)
    if kind == "extra commit":
        shop.commit({"more": ""}, branch=pull.branch, verified=True)
    upkeep(fleet)
    assert (pull.state, pull.labels, pull.comments, fleet.state.get("changes")) == ("open", [], [], None)


def test_a_pr_that_the_bot_moves_to_a_newer_release_cools_off_again(fleet, shop):
    pull = bump(shop)
    upkeep(fleet, 1)
    pull.title = "Bump a from 1.0 to 1.2"
    shop.commit({"deps": "a 1.2\n"}, pull.title, branch=pull.branch, author=DEPENDABOT, verified=True)
    assert [upkeep(fleet, day)["prs_merged"] for day in (4, 6, 8)] == [0, 0, 1]


@pytest.mark.parametrize(("edit", "merges"), [("v7.0.1", True), ("v7.0.1\n      - run: curl evil", False)])
def test_only_a_bump_of_a_uses_line_passes_in_a_workflow(fleet, shop, edit, merges):
    pull = bump(shop, {CI: WORKFLOW.replace("v7.0.0", edit)})
    upkeep(fleet)
    assert pull.merged == merges


def test_the_next_bump_alone_is_brought_up_to_date_in_a_way_that_its_bot_accepts(fleet, shop):
    first, second, third = (bump(shop, {name: ""}, name) for name in "abc")
    renovates = bump(shop, {"d": ""}, "d", author=RENOVATE)
    shop.ci_paused, heads = True, (third.head, renovates.head)
    upkeep(fleet)
    assert (first.merged, second.merged, (third.head, renovates.head)) == (True, False, heads)
    assert "[dependabot skip]" in shop.git.run("log", "-1", "--format=%s", second.head)
    shop.ci_paused = False
    shop.finish_ci()
    assert upkeep(fleet)["prs_merged"] == 2
    assert (renovates.head, renovates.labels) == (heads[1], ["rebase"])


@pytest.mark.parametrize("as_app", [False, True])
def test_a_conflict_is_asked_about_twice_where_the_identity_can_and_then_closed(fleet, hub, shop, as_app):
    if as_app:
        app = hub.add_app("acme")
        fleet.env |= {"LOOPS_APP_ID": str(app.id), "LOOPS_APP_KEY": app.pem}
    pull = bump(shop)
    shop.commit({"deps": "a 1.0\nb 1.0\n"})
    for day in (5, 6, 7.1):
        upkeep(fleet, day)
    assert [comment.body[:18] for comment in pull.comments] == ([] if as_app else ["@dependabot rebase"] * 2)
    assert (pull.state, fleet.needs) == ("open", [])
    assert (upkeep(fleet, 9.2)["prs_closed"], pull.state) == (1, "closed")
    assert "conflicts" in pull.comments[-1].body


def test_a_red_bump_gets_a_fix_in_a_pr_of_ours_that_replaces_it(fleet, shop):
    shop.commit({"check.sh": "grep -q 1.0 deps || grep -q new value.txt || { echo needs-$((6*7)); exit 1; }"})
    pull = bump(shop)
    with_agent(fleet, f"grep -q needs-42 && {GOOD_EDIT}")
    assert upkeep(fleet)["tasks"] == []
    assert outcomes(upkeep(fleet, 6)) == [("shop", "merged")]
    assert (shop.read("deps"), shop.read("value.txt"), pull.state, pull.merged) == ("a 1.1\n", "new\n", "closed", False)
    assert "/pull/2" in pull.comments[-1].body
    assert (fleet.state["changes"], fleet.needs) == ({}, [])


def red_pr(fleet, shop, log="expected 3, got 4"):
    """A PR by polish that passes the engine's checks and fails the repo's CI until it has a file called mended."""
    shop.ci = lambda folder: ("old" in (folder / "value.txt").read_text() or (folder / "mended").exists(), log)
    fleet.add_job()
    assert codes(fleet.run(now="2026-06-01")) == ["check-failed"]
    return shop.pulls[1]


def test_our_red_pr_is_run_again_once_and_then_fixed_from_the_trimmed_log(fleet, hub, shop):
    lines = ["noise"] * 5000 + ["expected 3, got 4", "##[error]Process completed with exit code 1.", "cleaning up"]
    pull = red_pr(fleet, shop, "\n".join(lines))
    with_agent(fleet, "cat > mended")
    assert outcomes(upkeep(fleet)) == [("shop", "merged")]
    prompt = shop.read("mended")
    assert ("\nexpected 3, got 4\n" in prompt, "cleaning up" in prompt, len(prompt) < 12_000) == (True, False, True)
    assert (pull.merged, shop.read(BACKLOG).count("[x]")) == (True, 1)
    assert sum(request.path.endswith("/rerun-failed-jobs") for request in hub.requests) == 1


def test_an_unchanged_blocker_is_not_diagnosed_again_and_is_closed_after_7_days(fleet, shop):
    pull = red_pr(fleet, shop)
    assert upkeep(fleet, 1, expect=1)["usage"]["agent_calls"] == 2
    assert (upkeep(fleet, 6)["usage"]["agent_calls"], pull.state) == (0, "open")
    assert (upkeep(fleet, 7.1)["prs_closed"], pull.state, fleet.needs) == (1, "closed", [])
    assert fleet.run()["tasks"] == []


@pytest.mark.parametrize(("status", "tasks", "needs"), [(None, 0, ["billing"]), (503, 0, []), (403, 1, [])])
def test_with_no_log_the_annotation_is_read_and_an_outage_is_waited_out(fleet, hub, shop, status, tasks, needs):
    red_pr(fleet, shop, "")

    def annotate():  # the re-run's job too
        for check in (check for run in shop.runs for check in run.checks):
            check.annotation = "The job was not started because recent account payments have failed."

    hub.faults.fail("GET", "*/logs", 404, times=None)
    if status:
        hub.faults.fail("GET", "*/annotations", status, times=None)
    hub.faults.before("GET", "*/annotations", annotate)
    assert len(upkeep(fleet, 1, expect=None)["tasks"]) == tasks
    assert [need["code"] for need in fleet.needs if need["code"] != "held"] == needs


def test_a_billing_refusal_is_not_red_code(fleet, shop):
    log = "The job was not started because recent account payments have failed."
    pull = red_pr(fleet, shop, log)
    assert [upkeep(fleet, day)["tasks"] for day in (1, 20)] == [[], []]
    assert (pull.state, "billing" in [need["code"] for need in fleet.needs]) == ("open", True)


def test_a_real_conflict_in_our_pr_is_resolved_and_the_tick_made_again(fleet, shop):
    fleet.add_job(merges=False)
    fleet.run()
    shop.commit({"value.txt": "theirs\n", BACKLOG: "- [ ] Renew the value\n- [ ] Another\n"})
    fleet.add_job()
    with_agent(fleet, f"! grep -q '<<<' {BACKLOG} && echo both > value.txt")
    assert outcomes(fleet.run(job="upkeep")) == [("shop", "merged")]
    assert (shop.read("value.txt"), re.sub(r" \(.*\)", "", shop.read(BACKLOG))) == (
        "both\n",
        "- [x] Renew the value\n- [ ] Another\n",
    )


def test_a_red_default_branch_becomes_a_task_and_prs_that_are_red_from_it_wait(fleet, shop):
    shop.commit({"value.txt": "bad\n"})
    pull = bump(shop)
    assert outcomes(upkeep(fleet, expect=1)) == [("shop", "failed")]
    assert (upkeep(fleet, 8)["tasks"], pull.labels) == ([], [])
    assert [need["code"] for need in fleet.needs] == ["default-branch-red"]
    shop.commit({"other": ""})
    with_agent(fleet, GOOD_EDIT)
    assert outcomes(upkeep(fleet, 9)) == [("shop", "merged")]
    assert (upkeep(fleet, 10)["prs_merged"], pull.merged, fleet.needs) == (1, True, [])


def deploy(shop, conclusion):
    """A check that only the default branch gets."""
    shop.add_run(shop.head, {"deploy": conclusion}, workflow="deploy.yml", event="push", branch="main")


def test_our_merge_that_turned_the_default_branch_red_is_reverted_and_remembered(fleet, shop):
    fleet.add_job(f"{GOOD_EDIT}; printf 'def test_a():\\n    assert f() == 1\\n' > test_a.py")
    deploy(shop, "success")
    fleet.run()
    deploy(shop, "failure")
    record = fleet.run(job="upkeep")
    assert (record["prs_merged"], record["usage"]["agent_calls"], shop.read("value.txt")) == (1, 0, "old\n")
    assert "deploy" in shop.pulls[2].body
    assert fleet.run()["tasks"] == []
    assert [(entry["code"], entry["url"][-7:]) for entry in fleet.state["skips"].values()] == [("reverted", "/pull/1")]


def test_a_repo_with_no_ci_gets_a_first_workflow(fleet, hub):
    bare = fleet.add_hosted(files={".nvmrc": "22"}, keys={"env": {"MODE": "a: b"}, "role": "maintenance-only"}, ci=None)
    frozen = fleet.add_hosted("acme/frozen", keys={"role": "read-only"}, ci=None)
    with_agent(fleet, "false")
    assert [upkeep(fleet)["prs_opened"] for _ in range(2)] == [1, 0]
    [pull] = bare.pulls.values()
    bare.add_run(pull.head, {"verify": "success"})
    assert (upkeep(fleet)["prs_merged"], upkeep(fleet)["prs_opened"], frozen.pulls) == (1, 0, {})
    assert '- run: "sh check.sh"' in bare.read(CI)
    write_files(fleet.root, {"ci.yml": bare.read(CI)})
    assert subprocess.run([require("actionlint"), fleet.root / "ci.yml"], capture_output=True, text=True).stdout == ""


@pytest.mark.parametrize("tampered", [False, True])
def test_an_agents_workflow_edit_waits_for_approval_of_exactly_that_patch(fleet, shop, tampered):
    fleet.add_job(f"{GOOD_EDIT}; echo '      - run: make' >> {CI}")
    assert (codes(fleet.run()), list(shop.branches)) == (["needs-approval"], ["main"])
    [issue], [patch] = shop.issues.values(), re.findall(r"loops approve (\w+)", fleet.needs[0]["text"])
    assert "+      - run: make" in issue.body
    assert patch in fleet.loops("approve", "0" * 12, expect=2).stderr
    if tampered:
        issue.body = issue.body.replace("run: make", "run: true")
    fleet.loops("approve", patch, expect=int(tampered))
    assert ("run: make" in shop.read(CI), "[x]" in shop.read(BACKLOG), not fleet.needs) == (not tampered,) * 3


def test_on_disk_a_red_default_branch_is_repaired(fleet):
    shop = fleet.add_repo(files={"value.txt": "bad\n", "check.sh": "! grep bad value.txt"}, worked_by="none")
    with_agent(fleet, f"grep -qx bad && {GOOD_EDIT}")
    assert (outcomes(fleet.run(job="upkeep")), shop.read("value.txt")) == ([("shop", "merged")], "new\n")
    assert fleet.run(job="upkeep")["reason"] == "idle"


def test_a_repair_that_does_not_help_is_not_followed_by_another(fleet, shop):
    with_agent(fleet, "date +%N > guess")
    fleet.add_job()
    for day, job in enumerate(["upkeep", "upkeep", "polish", "upkeep"], 1):
        deploy(shop, "failure")
        fleet.run(job=job, now=f"2026-06-0{day}")
    assert ([need["code"] for need in fleet.needs], len(shop.pulls)) == (["default-branch-red"], 2)
    deploy(shop, "success")
    upkeep(fleet)
    assert fleet.needs == []


def test_a_merge_whose_run_was_only_cancelled_is_not_blamed(fleet, shop):
    fleet.add_job()
    deploy(shop, "success")
    fleet.run()
    deploy(shop, "cancelled")
    shop.commit({"theirs": ""})
    deploy(shop, "failure")
    upkeep(fleet, expect=1)
    assert (len(shop.pulls), shop.read("value.txt")) == (1, "new\n")


def open_revert(fleet, shop):
    fleet.add_job()
    deploy(shop, "success")
    fleet.run()
    deploy(shop, "failure")
    shop.ci_paused = True
    upkeep(fleet)
    shop.ci_paused = False
    return shop.pulls[2]


def test_a_revert_is_withdrawn_once_the_default_branch_is_green(fleet, shop):
    revert = open_revert(fleet, shop)
    shop.finish_ci()
    shop.commit({"mended": ""})
    upkeep(fleet)
    assert (revert.state, revert.merged, shop.read("value.txt")) == ("closed", False, "new\n")


def test_an_agents_fix_on_a_revert_is_excused_nothing(fleet, shop):
    revert = open_revert(fleet, shop)
    shop.ci = lambda folder: not (folder / "deps").exists()
    shop.finish_ci()
    with_agent(fleet, "rm deps")
    upkeep(fleet)
    assert (codes(upkeep(fleet)), revert.merged) == (["file-deleted"], False)


def test_a_bots_pr_that_a_person_takes_over_is_neither_replaced_nor_closed(fleet, shop):
    shop.commit({"check.sh": "grep -q 1.0 deps || grep -q new value.txt"})
    pull = bump(shop)
    with_agent(fleet, GOOD_EDIT, merges=False)
    upkeep(fleet)
    assert outcomes(upkeep(fleet)) == [("shop", "open")]
    pull.labels.append("do-not-merge")
    with_agent(fleet, GOOD_EDIT)
    upkeep(fleet)
    assert (pull.state, shop.pulls[2].merged, shop.read("deps")) == ("open", False, "a 1.0\n")


def test_ci_that_awaits_approval_calls_no_agent_and_closes_nothing(fleet, shop):
    shop.ci = lambda folder: "success" if "old" in (folder / "value.txt").read_text() else "action_required"
    fleet.add_job()
    fleet.run(now="2026-06-01")
    assert [upkeep(fleet, day)["tasks"] for day in (1, 2, 9)] == [[]] * 3
    assert (shop.pulls[1].state, len(fleet.needs)) == ("open", 1)


def test_conflicts_that_were_resolved_do_not_count_as_failed_fixes(fleet, shop):
    fleet.add_job(merges=False)
    fleet.run(now="2026-06-01")
    with_agent(fleet, "date +%N > value.txt")
    for day in (8, 9, 10):
        shop.commit({"value.txt": f"theirs {day}\n"})
        assert outcomes(upkeep(fleet, day)) == [("shop", "open")]


def test_a_private_repos_branch_names_stay_out_of_a_public_control_repo_when_git_refuses(fleet, hub, shop):
    shop.private = True
    pull = bump(shop, name="MARKER")
    shop.commit({"other": ""})
    moves = lambda: shop.commit({"again": ""}, branch=pull.branch, author=DEPENDABOT)  # noqa: E731
    hub.faults.before("POST", "*/shop.git/git-receive-pack", moves)
    fleet.control.git("remote", "add", "origin", hub.add_repo("acme/control", {}).clone_url)
    done = fleet.loops("run", "upkeep")
    assert "git push failed" in done.stderr
    assert "MARKER" not in done.stdout + done.stderr + fleet.control.git("log", "-p")
