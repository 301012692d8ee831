import requests

WORKFLOW = "name: Loop\non:\n  workflow_dispatch:\n    inputs:\n      repo: {}\n"


def test_checks_are_paged_and_deduped_only_within_a_suite(shop, api):
    for number in range(35):
        shop.add_check(shop.head, f"check-{number}")
    shop.add_check(shop.head, "check-0", None)
    shop.add_run(shop.head, {"test": "cancelled"})
    shop.add_run(shop.head)
    shop.add_suite(shop.head, "idle-app")
    commit = api.get_commit(shop.head)
    assert len(list(commit.get_check_runs())) == 37
    assert [suite.status for suite in commit.get_check_suites()] == ["in_progress", "completed", "completed", "queued"]


def test_no_statuses_is_pending(shop, api):
    commit = api.get_commit(shop.head)
    assert (commit.get_combined_status().state, commit.get_combined_status().total_count) == ("pending", 0)
    shop.add_status(shop.head, state="failure")
    shop.add_status(shop.head)
    assert commit.get_combined_status().state == "success"


def test_a_failed_run_has_a_log_and_can_be_run_again(shop, api):
    answers = iter([(False, "flaky"), True])
    shop.ci = lambda checkout: next(answers)
    (run,) = api.get_workflow_runs(head_sha=shop.open_pull("fix", {"b.txt": "b"}).head)
    (job,) = run.jobs()
    assert requests.get(job.logs_url()).text.endswith("Z flaky\n")
    assert run.rerun_failed_jobs()
    again = api.get_workflow_run(run.id)
    assert (run.conclusion, again.conclusion, again.run_attempt) == ("failure", "success", 2)


def test_paused_ci_stays_queued(shop, api):
    shop.ci, shop.ci_paused = "true", True
    shop.commit({"b.txt": "b"})
    shop.commit({"c.txt": "c"})
    assert api.get_workflow_run(shop.runs[0].id).cancel()
    shop.finish_ci()
    assert [run.conclusion for run in shop.runs] == ["cancelled", "success"]


def test_a_pull_by_the_workflow_token_awaits_approval(hub, shop, client):
    shop.ci = "true"
    shop.commit({"b.txt": "b"}, branch="fix")
    client(hub.workflow_token(shop)).get_repo("acme/shop").create_pull("main", "fix", title="Fix")
    assert [(run.conclusion, run.checks) for run in shop.runs] == [("action_required", [])]


def test_a_workflow_is_enabled_and_dispatched(shop, api):
    shop.commit({".github/workflows/loop.yml": WORKFLOW})
    shop.workflow_states["loop.yml"] = "disabled_inactivity"
    (workflow,) = api.get_workflows()
    assert (workflow.name, workflow.state) == ("Loop", "disabled_inactivity")
    assert not workflow.create_dispatch("main")
    assert workflow.enable()
    assert not workflow.create_dispatch("main", {"typo": "x"})
    assert workflow.create_dispatch("main", {"repo": "x"})
    assert ([run.status for run in workflow.get_runs()], shop.runs[0].inputs) == (["queued"], {"repo": "x"})


def test_a_secret_is_unsealed_for_the_test(shop, api):
    api.create_secret("KEY", "s3cret")
    assert (shop.secrets, [secret.name for secret in api.get_secrets()]) == ({"KEY": "s3cret"}, ["KEY"])
