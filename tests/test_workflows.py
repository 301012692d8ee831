"""The generated workflows, really run by act against the stand-in."""

import json
import re
from datetime import UTC, datetime

from loop_engine.model.pins import PINS
from rig.act import run_workflow
from rig.fleet import BACKLOG, GOOD_EDIT, Repo, git, index_settings, write_files
from rig.missions import add_mission, paper
from rig.tools import ROOT, TOOLS

POLISH = "loop-polish.yml"
ENGINE = ("src", "scripts", "prompts", "requirements.txt")


class Control:
    """A fork in the stand-in."""

    def __init__(self, fleet, private=True, engine_inside=True):
        self.fleet, self.hub = fleet, fleet.hub
        self.secrets = {"LOOPS_GITHUB_TOKEN": self.hub.token.value}
        if engine_inside:
            copy_engine(fleet.folder)
        fleet.loops("generate")
        fleet.control.commit({})
        self.repo = self.hub.add_repo("acme/control", {}, private=private)
        fleet.control.git("push", "-q", self.repo.git.path, "main")
        self.repo.sync()

    def run(self, file=POLISH, event="workflow_dispatch", env=None, **options):
        env = installs() | (env or {})
        return run_workflow(self.hub, self.repo, file, event, secrets=self.secrets, env=env, timeout=600, **options)

    @property
    def records(self):
        return [json.loads(self.repo.read(path)) for path in sorted(self.repo.files()) if path.startswith("runs/")]


def installs():
    """They are real, but share one cache."""
    settings = {name: value for name, value in index_settings().items() if name != "HOME"}
    return settings | {"UV_CACHE_DIR": str(TOOLS / "uv-cache")}


def copy_engine(folder):
    for name in (
        git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard", *ENGINE).strip("\0").split("\0")
    ):
        if (ROOT / name).exists():
            write_files(folder, {name: (ROOT / name).read_bytes()})
            (folder / name).chmod((ROOT / name).stat().st_mode)


def results(outcome):
    assert outcome.ok == all(job.result != "failure" for job in outcome.jobs), outcome.log
    return [(job.id, job.result) for job in outcome.jobs]


def ran(*names):
    return [(name, "success") for name in names]


ONLY_PLAN = [("plan", "success"), ("work", "skipped"), ("publish", "skipped")]


def test_by_schedule_from_plan_to_merged_prs_and_a_record_and_a_rerun_does_no_harm(fleet, hub, bwrap):
    shop = fleet.add_hosted(files={".nvmrc": "22\n", ".python-version": "3.12\n"})
    private = fleet.add_hosted("acme/private", private=True)
    hour = (datetime.now(UTC).hour + 21) % 24  # just past, so that no new slot comes before the re-run
    fleet.add_job(f"env > env.txt; {GOOD_EDIT}", schedule=f"45 {hour} * * *")
    control = Control(fleet)
    outcome = control.run(event="schedule")
    assert results(outcome) == ran("plan", "work", "work", "publish"), outcome.log
    assert [repo.read("value.txt") for repo in (shop, private)] == ["new\n"] * 2
    [record] = control.records
    assert (record["prs_merged"], record["slot"][10:]) == (2, f"T{hour:02}:45:00Z")
    assert record["run_url"] == f"{hub.url}/acme/control/actions/runs/{outcome.run.id}"
    assert record["run_url"] in shop.pulls[1].body
    assert "acme/shop: merged" in outcome.job("publish").summary
    asked = {action: next(iter(inputs.values())) for leg in outcome.legs("work") for action, inputs in leg.asked}
    assert {"setup-node", "setup-python"} <= asked.keys()
    assert "TOKEN" not in shop.read("env.txt")

    head = control.repo.head
    again = control.run(event="schedule", run_id=outcome.run.id, attempt=2)
    assert (results(again), control.repo.head) == (ONLY_PLAN, head), again.log


def test_by_button_with_the_engine_pinned_elsewhere(fleet, hub, bwrap):
    engine = Repo.create(fleet.root / "engine", {}, bare=False)
    copy_engine(engine.path)
    fleet.settings["engine"] = {"url": f"file://{engine.path}", "commit": engine.commit({})}
    other, shop = fleet.add_hosted("acme/other"), fleet.add_hosted(files={BACKLOG: "- [ ] One\n- [ ] Two\n"})
    fleet.add_job()
    control = Control(fleet, engine_inside=False)
    head = control.repo.head
    dry = control.run(inputs={"repo": "Acme/Shop", "dry_run": "true"})
    assert (results(dry), control.repo.head) == (ONLY_PLAN, head), dry.log
    assert "task: acme/shop: One" in dry.job("plan").summary

    outcome = control.run(inputs={"repo": "shop"})
    assert results(outcome) == ran("plan", "work", "publish"), outcome.log
    again = control.run(inputs={"repo": "shop"}, run_id=outcome.run.id, attempt=2)
    assert results(again) == ONLY_PLAN, again.log
    assert ([record["slot"] for record in control.records], len(shop.pulls), other.pulls) == ([None], 1, {})


def test_a_toolchain_that_cannot_be_installed_is_reported(fleet, hub, bwrap):
    shop = fleet.add_hosted(files={".nvmrc": "22\n"})
    fleet.add_job()
    control = Control(fleet)
    inputs = {"node-version": {"description": ""}, "package-manager-cache": {"description": ""}}
    steps = [{"shell": "bash", "run": "exit 1"}]
    stub = {"name": "broken", "description": "", "inputs": inputs, "runs": {"using": "composite", "steps": steps}}
    write_files(fleet.root / "broken", {"action.yml": stub})
    outcome = control.run(actions={"actions/setup-node": fleet.root / "broken"})
    assert ([record["reason"] for record in control.records], shop.pulls) == (["tools-failed"], {}), outcome.log


def test_publish_records_a_leg_that_died_and_a_second_loss_needs_the_owner(fleet, hub):
    shop = fleet.add_hosted()
    fleet.add_job()
    write_files(fleet.root, {"bin/bwrap": "#!/bin/sh\nkill -9 $PPID\n"})
    (fleet.root / "bin/bwrap").chmod(0o755)
    control = Control(fleet)
    for _ in range(2):
        outcome = control.run(path=[fleet.root / "bin"])
        assert results(outcome) == [("plan", "success"), ("work", "failure"), ("publish", "failure")], outcome.log
    assert ([record["reason"] for record in control.records], shop.pulls) == (["lost", "lost-again"], {})
    assert len(control.records[1]["needs_you"]) == 1


def test_nothing_from_a_private_target_reaches_a_public_control_repo(fleet, hub, bwrap):
    def private(name, check, **keys):
        files = {BACKLOG: "- [ ] MARKER item\n  MARKER detail\n", "MARKER.txt": "MARKER code\n", "check.sh": check}
        return fleet.add_hosted(f"acme/{name}", files, keys, private=True)

    held = private("held", "echo MARKER output", hold_paths=["*.txt"])
    private("failing", "echo MARKER output; ! grep new MARKER.txt")
    private("red", "echo MARKER output; false")
    fleet.add_job("cat MARKER.txt; echo new >> MARKER.txt", limits={"tasks": 3, "attempts": 1})
    control = Control(fleet, private=False)

    without_key = control.run()
    assert results(without_key) == ONLY_PLAN, without_key.log
    assert "LOOPS_HANDOFF_KEY" in without_key.job("plan").summary
    control.secrets["LOOPS_HANDOFF_KEY"] = "a long random string, as the manual asks"
    outcome = control.run()
    assert results(outcome) == ran("plan", "work", "work", "work", "publish"), outcome.log
    assert [task["outcome"] for task in control.records[-1]["tasks"]] == ["held", "failed", "blocked"]
    assert "MARKER.txt" in held.pulls[1].comments[0].body
    dry = control.run(inputs={"dry_run": "true"})
    assert "task: acme/red" in dry.job("plan").summary

    public = [git(control.repo.git.path, "log", "-p", f"{fleet.control.head}..main")]
    for each in (without_key, outcome, dry):
        public += [each.log, *(job.summary for job in each.jobs)]
    artifacts = [content for files in outcome.artifacts.values() for content in files.values()]
    assert [line for text in public for line in text.splitlines() if "marker" in line.lower()] == []
    assert len(artifacts) >= 10
    assert not [content for content in artifacts if b"MARKER" in content or b"git bundle" in content]


def test_an_unconfigured_copy_exits_green_commits_nothing_and_says_what_to_do(fleet, hub):
    fleet.add_job()
    control = Control(fleet)
    control.secrets, head = {}, control.repo.head
    outcome = control.run(event="schedule")
    assert (outcome.ok, results(outcome), control.repo.head) == (True, ONLY_PLAN, head), outcome.log
    assert all(word in outcome.job("plan").summary for word in ("registry.json", "LOOPS_GITHUB_TOKEN"))


def edit_schedule(control, **keys):
    schedule = {"version": 2, "loops": [control.fleet.jobs["polish"] | keys]}
    return control.repo.commit({"schedule.json": json.dumps(schedule, indent=2)})


def test_editing_the_schedule_in_the_browser_is_enough(fleet, hub):
    fleet.add_job()
    control = Control(fleet)
    head = edit_schedule(control, schedule="10 4 * * *")
    control.secrets = {"LOOPS_GITHUB_TOKEN": hub.add_token("fine-grained", workflows=None).value}
    refused = control.run("configure.yml")
    assert (refused.ok, control.repo.head) == (False, head), refused.log
    assert '"Workflows: write"' in refused.job("configure").summary
    control.secrets = {"LOOPS_GITHUB_TOKEN": hub.token.value}
    assert results(outcome := control.run("configure.yml")) == ran("configure"), outcome.log
    assert '"10 4 * * *"' in control.repo.read(f".github/workflows/{POLISH}")


def test_validate_annotates_the_faulty_line_or_shows_times_and_minutes(fleet, hub):
    fleet.add_job()
    control = Control(fleet)
    summary = control.run("validate.yml").job("validate").summary
    assert "01:45 UTC<br>" in summary
    assert "**30 to 667 Actions minutes a month**" in summary
    edit_schedule(control, schedule="61 4 * * *")
    outcome = control.run("validate.yml")
    assert results(outcome) == [("validate", "failure")]
    assert "file=schedule.json,line=6" in outcome.log


def test_the_doctor_button_rehearses_each_repo_in_a_work_leg(fleet, hub, bwrap):
    fleet.add_hosted()
    fleet.add_hosted("acme/red", {"value.txt": "bad\n"}, private=True)
    fleet.add_job()
    control = Control(fleet)
    head = control.repo.head
    outcome = control.run("doctor.yml", inputs={"repos": "true"})
    summaries = "".join(leg.summary for leg in outcome.legs("work"))
    assert re.search(r"acme/shop: ready, 0\.\d minutes\n    verify: sh check.sh: ok", summaries), outcome.log
    assert "acme/red: not ready (baseline-red)" in summaries
    assert (outcome.job("check").ran, control.repo.head) == (True, head)


def test_the_control_button_stops_a_run_and_keeps_a_private_backlog_to_itself(fleet, hub):
    fleet.add_hosted(files={BACKLOG: "- [ ] A1: MARKER\n"}, private=True)
    fleet.add_job()
    control = Control(fleet, private=False)
    control.secrets["LOOPS_HANDOFF_KEY"] = "a long random string, as the manual asks"
    running = control.repo.add_run(control.repo.head, {"work": None})
    claim = {"run": "20260601T020000Z-polish", "holder": f"actions-{running.id}-1"}
    claim |= {"started": "2026-06-01T02:00:00Z", "expires": "2099-01-01T00:00:00Z"}
    claim |= {"run_url": f"{hub.url}/acme/control/actions/runs/{running.id}"}
    entry = {"last_run": None, "status": "running", "consecutive_failures": 0, "claim": claim}
    control.repo.commit({"state.json": json.dumps({"version": 2, "rotation_cursor": 0, "loops": {"polish": entry}})})

    reason = '"; echo $(id) `id`'
    stop = control.run("control.yml", inputs={"reason": reason})
    assert stop.results == {"stop": "success", "other": "skipped"}, stop.log
    assert (running.conclusion, "is cancelled" in stop.job("stop").summary) == ("cancelled", True)
    note = control.repo.read("KILLSWITCH")
    assert (note.split()[2], note.endswith(f": {reason}\n")) == ("octo", True)

    skip = control.run("control.yml", inputs={"action": "skip", "target": "A1", "repo": "shop"})
    assert "Skipped until" in skip.job("other").summary, skip.log
    history = git(control.repo.git.path, "log", "-p", f"{fleet.control.head}..main")
    assert "skipped-by-owner" in history
    assert "MARKER" not in skip.log + skip.job("other").summary + history


def test_the_gate_action_judges_anyones_pull_request(fleet, hub):
    engine = Repo.create(
        fleet.root / "engine", {"actions/gate/action.yml": (ROOT / "actions/gate/action.yml").read_text()}, bare=False
    )
    copy_engine(engine.path)
    pin = engine.commit({})
    hosted = hub.add_repo("loops/engine", {})
    engine.git("push", "-q", hosted.git.path, "main")
    hosted.sync()
    steps = [
        {"uses": PINS["actions/checkout"].split()[0], "with": {"fetch-depth": 0}},
        {"uses": f"loops/engine/actions/gate@{pin}", "with": {"base": "HEAD~", "head": "HEAD"}},
    ]
    workflow = {"on": "workflow_dispatch", "jobs": {"gate": {"runs-on": "ubuntu-24.04", "steps": steps}}}
    files = {".github/workflows/gate.yml": json.dumps(workflow), "test_a.py": "def test_a():\n    assert f() == 1\n"}
    theirs = hub.add_repo("someone/else", files)
    theirs.commit({"test_a.py": "def test_a():\n    assert f()\n"})
    outcome = run_workflow(hub, theirs, "gate.yml", env=installs(), timeout=600)
    assert results(outcome) == [("gate", "failure")]
    assert "file=test_a.py,line=2" in outcome.log


def test_work_fails_closed_where_no_sandbox_can_start(fleet, hub):
    shop = fleet.add_hosted(keys={"setup": [f"touch {fleet.root}/ran"]})
    fleet.add_job()
    write_files(fleet.root, {"bin/bwrap": "#!/bin/sh\nexit 1\n"})
    (fleet.root / "bin/bwrap").chmod(0o755)
    control = Control(fleet)
    outcome = control.run(path=[fleet.root / "bin"])
    assert [need["code"] for need in control.records[0]["needs_you"]] == ["no-sandbox"], outcome.log
    assert ((fleet.root / "ran").exists(), shop.pulls) == (False, {})


def test_a_missions_button_takes_a_goal_and_publish_starts_the_next_run(fleet, hub, bwrap):
    shop = fleet.add_hosted()
    add_mission(fleet)
    control = Control(fleet)
    outcome = control.run("loop-mission.yml", inputs={"repo": "acme/shop", "goal": "Greet $(id) `id`", "way": "auto"})
    assert results(outcome) == ran("plan", "work", "publish"), outcome.log
    assert "Greet $(id) `id`" in paper(shop, "goal.md")
    assert (control.repo.runs[-1].workflow, control.repo.runs[-1].inputs) == ("loop-mission.yml", {"catch_up": "true"})


def test_plan_learns_which_keys_are_set_without_holding_one(fleet, hub):
    fleet.add_hosted()
    write_files(fleet.folder, {"state.json": {"rests": {"GEMINI_API_KEY": "2099-01-01T00:00:00Z"}}})
    fleet.add_job()
    del fleet.jobs["polish"]["agent"]
    fleet.save()
    control = Control(fleet)
    control.secrets["GEMINI_API_KEY"] = "dummy-key-for-the-test"
    dry = control.run(inputs={"dry_run": "true"})
    assert "The quota of GEMINI_API_KEY is used up" in dry.job("plan").summary, dry.log
