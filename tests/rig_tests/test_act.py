from pathlib import Path

import pytest
import yaml

from rig.act import run_workflow

SAMPLE = Path(__file__).with_name("sample_workflow.yml")
PLAN = """
name: Plan
inputs: {tasks: {}}
outputs: {tasks: {value: "${{ steps.plan.outputs.tasks }}"}}
runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d
      with: {version: 0.13.15}
    - id: plan
      shell: bash
      env: {TASKS: "${{ inputs.tasks }}", CRON: "${{ github.event.schedule }}"}
      run: |
        echo "tasks=$TASKS" >> "$GITHUB_OUTPUT"
        echo "$GITHUB_REPOSITORY at $CRON" >> "$GITHUB_STEP_SUMMARY"
"""
CHECKOUT = {"uses": "actions/checkout@v7"}


@pytest.fixture
def control(hub):
    return hub.add_repo(
        "acme/control", {".github/workflows/sample.yml": SAMPLE, "actions/plan/action.yml": PLAN}, private=True
    )


@pytest.fixture
def run_steps(hub, shop):
    def run(*steps, job=None, **options):
        jobs = {"only": {"runs-on": "ubuntu-24.04", "steps": list(steps), **(job or {})}}
        shop.commit({".github/workflows/x.yml": yaml.safe_dump({"on": "workflow_dispatch", "jobs": jobs})})
        return run_workflow(hub, shop, "x.yml", **options)

    return run


def test_a_schedule_goes_from_plan_through_a_matrix_to_publish(hub, control):
    outcome = run_workflow(hub, control, "sample.yml", "schedule", secrets={"KEY": "s3cret"}, run_id=77, attempt=2)
    assert outcome.results == {
        "plan": "success",
        "work (a)": "success",
        "work (bad)": "failure",
        "work (c)": "success",
        "publish": "success",
    }, outcome.log
    assert outcome.job("plan").summary == "acme/control at 17 3 * * 1\n"
    assert outcome.job("plan").asked == [("setup-uv", {"version": "0.13.15"})]
    assert "key ***" in outcome.legs("work")[0].log
    assert outcome.artifacts == {"result-a": {"result.txt": b"a\n"}, "result-c": {"result.txt": b"c\n"}}
    assert (control.read("results/result-c/result.txt"), control.log()[-1].message) == ("c\n", "Run 77.2")
    assert (outcome.ok, outcome.run.conclusion) == (False, "failure")


def test_a_lone_artifact_gets_no_folder(hub, control):
    outcome = run_workflow(hub, control, "sample.yml")
    assert outcome.ok, outcome.log
    assert control.read("results/result.txt") == "a\n"


def test_skipped_jobs_are_reported(hub, control):
    outcome = run_workflow(hub, control, "sample.yml", inputs={"tasks": "[]", "dry": True})
    assert outcome.results == {"plan": "success", "work": "skipped", "publish": "skipped"}, outcome.log


def test_a_failure_inside_a_composite_action_fails_its_job(hub, control):
    control.commit({"actions/plan/action.yml": PLAN.replace('echo "tasks=', 'exit 3; echo "')})
    outcome = run_workflow(hub, control, "sample.yml")
    assert outcome.results == {"plan": "failure", "work": "skipped", "publish": "skipped"}, outcome.log


def test_a_sparse_checkout_and_a_repeated_artifact_name(shop, run_steps):
    shop.commit({"runs/01/a.json": "{}", "runs/02/b.json": "{}"})
    upload = {"uses": "actions/upload-artifact@v7", "with": {"path": "runs/*/*.json\na.txt"}}
    outcome = run_steps(CHECKOUT | {"with": {"sparse-checkout": "runs/02"}}, upload, upload)
    assert sorted(outcome.artifacts["artifact"]) == ["a.txt", "runs/02/b.json"]
    assert "already exists" in outcome.job("only").log


def test_an_empty_matrix_fails(run_steps):
    outcome = run_steps({"run": "true"}, job={"strategy": {"matrix": {"task": "${{ fromJSON('[]') }}"}}})
    assert not outcome.ok
    assert "does not contain any values" in outcome.job("only").log


def test_the_token_has_only_the_jobs_permissions(run_steps):
    outcome = run_steps(CHECKOUT, {"run": "git push origin HEAD:side"}, job={"permissions": {"contents": "read"}})
    assert "denied to github-actions[bot]" in outcome.job("only").log


def test_a_job_sees_nothing_of_the_callers_environment(run_steps, monkeypatch):
    monkeypatch.setenv("CANARY", "x")
    outcome = run_steps({"run": 'test -z "$CANARY" -a "$GIVEN" = "a=b c"; sudo false'}, env={"GIVEN": "a=b c"})
    assert outcome.ok, outcome.log


def test_a_rerun_checks_out_its_old_commit_unless_given_a_ref(hub, shop, run_steps):
    options = {"ref": "main", "path": "new", "fetch-depth": 0, "persist-credentials": False}
    script = "echo $(cat a.txt new/a.txt; git rev-list --count HEAD; git -C new rev-list --count HEAD)"
    no_credentials = 'test -z "$(git -C new config --get-regexp extraheader)"'
    first = run_steps(CHECKOUT, CHECKOUT | {"with": options}, {"run": script}, {"run": no_credentials})
    shop.commit({"a.txt": "two\n"})
    again = run_workflow(hub, shop, "x.yml", run_id=first.run.id, attempt=2)
    assert again.ok, again.log
    assert "\none two 1 3\n" in again.job("only").log


def test_an_action_may_come_from_the_stand_in(hub, run_steps):
    engine = hub.add_repo("acme/engine", {"actions/plan/action.yml": PLAN})
    outcome = run_steps({"uses": f"acme/engine/actions/plan@{engine.head}", "with": {"tasks": "[]"}})
    assert outcome.job("only").asked, outcome.log


@pytest.mark.parametrize("step", [{"uses": "acme/unknown@v1"}, CHECKOUT | {"with": {"fetch_depth": 0}}])
def test_an_unknown_action_or_input_is_an_error(run_steps, step):
    with pytest.raises(LookupError):
        run_steps(step)


def test_a_run_that_takes_too_long_is_ended(run_steps):
    with pytest.raises(TimeoutError):
        run_steps({"run": "sleep 20"}, timeout=0.5)
