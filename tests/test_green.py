"""Is it green? An open PR of ours on the stand-in, with the checks and rules set by hand."""

from types import SimpleNamespace

import pytest

from rig.fleet import BACKLOG, outcomes
from rig.github import Rules


def workflow(job, on="pull_request"):
    return f"on: {on}\njobs:\n  {job}:\n    runs-on: ubuntu-24.04\n    steps: [{{run: 'true'}}]\n"


@pytest.fixture
def opened(fleet, hub):
    def open_one(files=None, keys=None, **fields):
        shop = fleet.add_hosted(files=files, keys=keys, **{"ci": None} | fields)
        fleet.settings["review"] = {"wait_for_ci": False}
        fleet.add_job()
        fleet.run(now="2026-06-01")
        pull = shop.pulls[1]

        def green(**jobs):
            return shop.add_run(pull.head, jobs or {"test": "success"})

        def settle(now="2026-06-01T00:01"):
            """The reasons why it did not merge."""
            fleet.run(now=now)
            return [reason["code"] for change in fleet.state["changes"].values() for reason in change["reasons"]]

        return SimpleNamespace(shop=shop, pull=pull, green=green, settle=settle, hub=hub, fleet=fleet)

    return open_one


def check_101_is_red(pr):
    for number in range(101):
        pr.shop.add_check(pr.pull.head, f"check {number}", "failure" if number == 0 else "success")


def unreadable(pr):
    pr.green()
    pr.fleet.env["LOOPS_GITHUB_TOKEN"] = pr.hub.add_token("fine-grained", actions=None, statuses=None).value


def head_moves_just_before_the_merge(pr):
    pr.green()
    pr.hub.faults.before("PUT", "*/merge", lambda: pr.shop.commit({"late": ""}, branch=pr.pull.branch))


def a_persons_commit(pr):
    pr.shop.commit({"more": ""}, branch=pr.pull.branch)
    pr.green()


def may_not_merge(pr):
    pr.green()
    pr.fleet.add_job(merges=False)


def green_with(**fields):
    def arrange(pr):
        pr.green()
        vars(pr.pull).update(fields)

    return arrange


@pytest.mark.parametrize(
    ("arrange", "code"),
    [
        (lambda pr: None, "no-checks"),
        (lambda pr: pr.green(lint="success", test=None), "check-pending"),
        (lambda pr: pr.green(lint="skipped", test="neutral"), "no-checks"),
        (lambda pr: (pr.green(), pr.shop.add_status(pr.pull.head, "scan", "error")), "check-failed"),
        (
            lambda pr: (pr.green(), pr.shop.add_run(pr.pull.head, {"test": "cancelled"}, workflow="b.yml")),
            "check-failed",
        ),
        (
            lambda pr: (pr.green(), pr.shop.add_run(pr.pull.head, {}, outcome="action_required", workflow="b.yml")),
            "check-failed",
        ),
        (lambda pr: (pr.green(), pr.shop.review(pr.pull, state="CHANGES_REQUESTED")), "changes-requested"),
        (check_101_is_red, "check-failed"),
        (unreadable, "checks-unreadable"),
        (head_moves_just_before_the_merge, "foreign-commit"),
        (a_persons_commit, "foreign-commit"),
        (may_not_merge, "no-merge-right"),
        (green_with(computing=True), "not-mergeable-yet"),
        (green_with(draft=True), "draft"),
        (green_with(labels=["hold"]), "hold-label"),
        (green_with(labels=["do-not-merge"]), "hold-label"),
    ],
)
def test_none_of_these_merges(opened, arrange, code):
    pr = opened(private=True)
    arrange(pr)
    assert (pr.settle()[0], pr.pull.merged) == (code, False)


def test_a_forks_pr_that_copies_our_branch_and_labels_is_left_alone(opened):
    pr = opened()
    copy = pr.shop.open_pull(pr.pull.branch, {"value.txt": "evil\n"}, fork=True, title=pr.pull.title, author="stranger")
    pr.shop.add_run(copy.head, {"test": "success"})
    pr.fleet.add_job(name="upkeep", source="upkeep")
    pr.fleet.run(job="upkeep")
    assert (copy.state, copy.comments, pr.shop.read("value.txt")) == ("open", [], "old\n")


def test_a_rerun_that_went_green_supersedes_its_red_run_and_an_empty_suite_is_not_waited_for(opened):
    pr = opened()
    pr.green(test="failure")
    pr.shop.add_suite(pr.pull.head, "idle-app")
    assert pr.settle() == ["check-failed"]
    pr.green()
    assert (pr.settle(), pr.pull.merged) == ([], True)


def test_tests_that_appear_late_are_waited_for_but_not_workflows_that_would_not_start(opened):
    files = {
        "lint.yml": workflow("lint"),
        "tests.yml": workflow("tests", "{pull_request: {paths: ['*.txt']}}"),
        "docs.yml": workflow("docs", "{pull_request: {paths: ['site/**']}}"),
        "off.yml": workflow("off"),
    }
    pr = opened({f".github/workflows/{name}": text for name, text in files.items()})
    pr.shop.workflow_states["off.yml"] = "disabled_manually"
    pr.shop.add_run(pr.shop.head, {"old": "success"}, workflow="removed.yml", event="push")
    pr.shop.add_run(pr.pull.head, {"lint": "success"}, workflow="lint.yml")
    assert pr.settle() == ["check-missing"]
    pr.shop.add_run(pr.pull.head, {"tests": "success"}, workflow="tests.yml")
    assert (pr.settle(), pr.pull.merged) == ([], True)


def test_another_apps_usual_check_is_waited_for(fleet, hub):
    shop = fleet.add_hosted()
    earlier = shop.open_pull("earlier", {"a": ""})
    shop.merge(earlier)
    for commit in (earlier.head, shop.head):
        shop.add_status(commit, "circle/tests")
    shop.add_status(shop.head, "deploy")
    fleet.settings["review"] = {"wait_for_ci": False}
    fleet.add_job()
    assert [reason["text"].split('"')[1] for reason in fleet.run()["tasks"][0]["reasons"]] == ["circle/tests"]


def test_the_registry_overrides_what_is_expected_and_what_counts(opened):
    pr = opened(
        {".github/workflows/never.yml": workflow("never")}, {"checks": {"require": ["e2e"], "ignore": ["flaky"]}}
    )
    pr.green(test="success", flaky="failure")
    assert pr.settle() == ["check-missing"]
    pr.shop.add_status(pr.pull.head, "e2e")
    assert (pr.settle(), pr.pull.merged) == ([], True)


def test_of_two_green_prs_that_break_each_other_only_one_lands(fleet, hub):
    files = {BACKLOG: "- [ ] First\n- [ ] Second\n", "check.sh": "! ls First.txt Second.txt"}
    shop = fleet.add_hosted(files=files)
    fleet.settings["rotation_policy"] = {"items_per_repo": 2}
    fleet.add_job("touch $(grep -xE 'First|Second').txt", merges=False)
    fleet.run()
    fleet.add_job()
    assert (fleet.run()["prs_merged"], "Second.txt" in shop.files()) == (1, False)


def test_a_required_review_is_asked_for_once_and_waited_on_quietly(opened):
    pr = opened(keys={"reviewers": ["ada"]}, ci="true", rules=Rules(approvals=1, merge_methods=("merge",)))
    assert pr.settle("2026-06-09") == pr.settle("2026-06-12") == ["review-required"]
    assert (pr.pull.requested_reviewers, len(pr.pull.comments), pr.pull.labels, pr.fleet.needs) == (["ada"], 1, [], [])
    pr.shop.review(pr.pull, "ada")
    assert (pr.settle("2026-06-13"), pr.pull.merged) == ([], True)
    assert [each.body["merge_method"] for each in pr.hub.requests if each.method == "PUT"] == ["merge"]


@pytest.mark.parametrize("dismisses", [True, False])
def test_no_update_dismisses_an_approval(opened, dismisses):
    pr = opened(ci="true", rules=Rules(approvals=1, dismiss_stale_reviews=dismisses))
    pr.shop.review(pr.pull)
    approved = pr.pull.head
    pr.shop.commit({"other": ""})
    assert pr.settle()[:1] == ["approval-at-stake"] * dismisses
    assert (pr.pull.head == approved, pr.pull.merged) == (dismisses, not dismisses)


@pytest.mark.parametrize("passes", [True, False])
def test_a_merge_queue_is_entered_and_followed(opened, passes):
    pr = opened(rules=Rules(merge_queue=True))
    pr.green()
    head = pr.pull.head
    pr.shop.commit({"other": ""})
    assert (pr.settle(), pr.pull.queued, pr.pull.head) == (["in-queue"], True, head)
    pr.shop.ci = "true" if passes else "false"
    pr.shop.run_merge_queue()
    assert (pr.settle(), pr.pull.merged, pr.pull.queued) == ([] if passes else ["queue-dropped"], passes, False)


def test_a_held_pr_gets_the_label_and_one_comment_and_an_unchanged_one_costs_one_request(fleet, hub):
    shop = fleet.add_hosted(keys={"hold_paths": ["*.txt"]})
    fleet.add_job()
    assert outcomes(fleet.run()) == [("shop", "held")]
    fleet.settings["merge_policy"] = {"protected_paths": ["value.*"]}
    fleet.add_job(name="upkeep", source="upkeep")
    for _ in range(3):
        hub.requests.clear()
        fleet.run(job="upkeep")
    [comment] = shop.pulls[1].comments
    assert (shop.pulls[1].labels, comment.body.count("value.txt"), len(fleet.needs)) == (["hold"], 2, 1)
    assert [request.path for request in hub.requests] == ["/graphql"]


def test_ci_that_never_starts_is_dispatched_once_and_then_raised_once(opened):
    pr = opened({".github/workflows/ci.yml": workflow("test", "[pull_request, workflow_dispatch]")})
    hub = pr.hub
    pr.settle("2026-06-01T00:05")
    assert pr.shop.runs == []
    pr.settle("2026-06-01T01:00")
    [run] = pr.shop.runs
    assert (run.event, run.branch, pr.fleet.needs) == ("workflow_dispatch", pr.pull.branch, [])
    pr.shop.suites.clear()
    for day in (2, 3):
        pr.settle(f"2026-06-0{day}")
    assert [need["code"] for need in pr.fleet.needs] == ["ci-never-starts"]
    assert sum(request.path.endswith("/dispatches") for request in hub.requests) == 1


@pytest.mark.parametrize("may_wait", [True, False])
def test_a_base_that_moves_between_any_two_runs_does_not_starve_a_change_in_silence(opened, may_wait):
    pr = opened(ci="true", ci_paused=True)
    for night in range(1 if may_wait else 4):
        pr.shop.commit({f"night {night}": ""})
        pr.settle()
    if may_wait:
        pr.fleet.settings["review"] = {}
        pr.fleet.save()
        pr.shop.commit({"again": ""})
        faults = pr.hub.faults
        faults.before("GET", "*/check-runs", lambda: None, times=2)
        faults.before("GET", "*/check-runs", pr.shop.finish_ci, times=None)
        pr.settle()
    assert (pr.pull.merged, [need["code"] for need in pr.fleet.needs]) == (may_wait, [] if may_wait else ["outrun"])


def test_a_review_request_that_github_refuses_is_not_repeated(opened):
    pr = opened(keys={"reviewers": ["octo"]}, rules=Rules(approvals=1))
    pr.green()
    pr.settle()
    assert [need["code"] for need in pr.fleet.needs] == ["repo-unwritable"]
    assert pr.settle() == ["review-required"]
    assert sum(each.method == "POST" and each.path.endswith("/requested_reviewers") for each in pr.hub.requests) == 1


def test_a_red_base_is_raised_even_with_no_upkeep_job_and_cleared_by_the_merge(opened):
    pr = opened()
    pr.shop.add_run(pr.shop.head, {"test": "failure"}, event="schedule")
    pr.green(test="failure")
    assert pr.settle() == ["check-failed"]
    pr.shop.add_run(pr.shop.head, {"test": "failure"}, event="push")
    assert pr.settle() == pr.settle("2026-06-03") == ["base-red"]
    assert "default-branch-red" in [need["code"] for need in pr.fleet.needs]
    pr.green()
    assert (pr.settle("2026-06-04"), pr.fleet.needs) == ([], [])


def test_our_own_push_is_not_taken_for_a_strangers_while_github_still_shows_the_old_head(opened):
    pr = opened(ci="true", ci_paused=True)
    old = pr.pull.head
    pr.shop.commit({"other": ""})
    pr.settle()
    pr.pull.head = old
    assert pr.settle() == ["check-pending", "check-pending", "not-mergeable-yet"]
