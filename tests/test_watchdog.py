"""The watchdog, with the control repo in the stand-in and each Actions job played by the command that it runs."""

import http.server
import json
import re
import shutil
import threading
from datetime import UTC, datetime, timedelta

import pytest

from loop_engine.model.times import iso
from rig.fleet import write_files
from rig.shipped import shipped_entry

SHIPPED = shipped_entry("watchdog")
POLISH, WATCHDOG = "loop-polish.yml", "loop-watchdog.yml"


class Actions:
    def __init__(self, fleet, **watchdog):
        self.fleet, self.hub = fleet, fleet.hub
        fleet.jobs["watchdog"] = SHIPPED | watchdog
        fleet.save()
        fleet.loops("generate")
        fleet.control.commit({})
        self.repo = self.hub.add_repo("acme/control", {}, private=True)
        fleet.control.git("push", "-q", self.repo.git.path, "main")
        self.repo.sync()
        fleet.control.git("remote", "add", "origin", self.repo.clone_url)
        token = self.hub.workflow_token(self.repo).value
        fleet.env |= {"GITHUB_ACTIONS": "true", "GITHUB_TOKEN": token, "GITHUB_REPOSITORY": "acme/control"}
        fleet.env |= {"LOOPS_HANDOFF_KEY": "a key that seals it", "LOOPS_TASK": "1"}

    def start(self, job, now, event="schedule", catch_up=False, expect=0):
        """Runs plan. The Actions run stays in progress."""
        run = self.repo.add_run(self.repo.head, {"plan": None}, workflow=f"loop-{job}.yml", event=event)
        self.handoff = self.fleet.root / f"handoff-{run.id}"
        self.fleet.env |= {"GITHUB_RUN_ID": str(run.id), "GITHUB_EVENT_NAME": event, "LOOPS_JOB": job}
        self.fleet.env |= {"LOOPS_HANDOFF": str(self.handoff), "LOOPS_CATCH_UP": str(catch_up).lower()}
        run.said = self.fleet.loops("--now", now, "phase", "plan", expect=expect).stdout
        return run

    def watch(self, now):
        """The workflows that it dispatched."""
        before = len(self.repo.runs) + 1
        self.start("watchdog", now, "workflow_dispatch")
        return [(run.workflow, run.inputs) for run in self.repo.runs[before:]]

    def records(self, job):
        return [record for record in self.fleet.records if record["loop"] == job]

    @property
    def codes(self):
        return [need["code"] for need in self.fleet.needs]


CATCH_UP = [(POLISH, {"catch_up": "true"})]


def idle_fleet(fleet, **watchdog):
    fleet.add_hosted(files={"docs/IMPROVEMENTS.md": "Nothing yet\n"})
    fleet.add_job()
    return Actions(fleet, **watchdog)


def test_an_overdue_slot_is_dispatched_until_claimed_and_runs_once_however_late_cron_comes(fleet, hub):
    actions = idle_fleet(fleet)
    assert actions.watch("2026-10-20T01:50Z") == []
    assert (actions.watch("2026-10-20T04:37Z"), actions.codes) == (CATCH_UP, [])
    assert (actions.watch("2026-10-20T08:37Z"), actions.codes) == (CATCH_UP, ["slot-overdue"])
    actions.start("polish", "2026-10-20T08:40Z", "workflow_dispatch", catch_up=True)
    assert "No slot" in actions.start("polish", "2026-10-20T08:41Z", "workflow_dispatch", catch_up=True).said
    assert "No slot" in actions.start("polish", "2026-10-20T12:00Z").said
    assert (actions.watch("2026-10-20T12:37Z"), actions.codes) == ([], [])
    assert [record["slot"] for record in actions.records("polish")] == ["2026-10-20T01:45:00Z"]

    actions.start("polish", "2026-10-23T01:46Z")
    assert "watchdog-overdue" in actions.codes
    assert (actions.repo.runs[-1].workflow, actions.watch("2026-10-23T01:50Z")) == (WATCHDOG, [])
    [need] = fleet.needs
    assert "missed 2026-10-21T01:45:00Z, 2026-10-22T01:45:00Z." in need["text"]


def test_finished_work_is_published_from_its_artifacts_and_a_live_run_is_left_alone(fleet, hub, bwrap):
    shop = fleet.add_hosted(private=True)
    fleet.add_job()
    actions = Actions(fleet)
    run = actions.start("polish", "2026-10-20T01:46Z")
    artifacts, name = hub.folder / "artifacts" / str(run.id), fleet.state["loops"]["polish"]["claim"]["run"]
    shutil.copytree(actions.handoff, artifacts / f"{name}-plan")
    fleet.loops("--now", "2026-10-20T01:47Z", "phase", "work")
    shutil.copytree(actions.handoff / "results", artifacts / f"{name}-result-1")
    write_files(artifacts / f"{name}-result-1", {"plan.json": "forged"})
    assert (actions.watch("2026-10-20T02:00Z"), actions.records("polish")) == ([], [])
    run.outcome = "failure"
    hub.faults.fail("GET", "*/artifacts", 502, times=None)
    assert (actions.watch("2026-10-20T02:10Z"), actions.records("polish")) == ([], [])
    hub.faults.clear()
    assert actions.watch("2026-10-20T02:20Z") == []
    [record] = actions.records("polish")
    assert (record["id"], record["prs_merged"], record["usage"]["agent_calls"]) == (name, 1, 1)
    assert shop.read("value.txt") == "new\n"


def test_a_run_that_died_is_recorded_as_lost_and_its_slot_tried_once_more(fleet, hub):
    fleet.add_hosted()
    fleet.add_job()
    actions = Actions(fleet)
    actions.start("polish", "2026-10-20T01:46Z").outcome = "cancelled"
    assert actions.watch("2026-10-20T02:37Z") == CATCH_UP
    actions.start("polish", "2026-10-20T02:40Z", "workflow_dispatch", catch_up=True).outcome = "failure"
    assert actions.watch("2026-10-20T04:37Z") == []
    assert [(each["status"], each["reason"]) for each in actions.records("polish")] == [("failed", "lost")] * 2


def test_it_enables_what_github_disabled_and_never_what_a_person_did(fleet, hub):
    fleet.add_job(name="other")
    actions = idle_fleet(fleet)
    states = actions.repo.workflow_states
    states |= {POLISH: "disabled_inactivity", "loop-other.yml": "disabled_manually"}
    assert (actions.watch("2026-10-20T04:37Z"), actions.codes) == (CATCH_UP, [])
    assert (states[POLISH], states["loop-other.yml"]) == ("active", "disabled_manually")


def test_it_warns_of_a_token_a_grant_and_the_minutes_and_counts_only_our_own_ci(fleet, hub):
    now = datetime.now(UTC).replace(microsecond=0)
    shop = fleet.add_hosted(private=True, ci=None)
    fleet.add_job(schedule="manual", merges=False)
    fleet.settings["review"] = {"wait_for_ci": False}
    fleet.save()
    fleet.run(now=iso(now - timedelta(minutes=9)))
    fleet.loops("--now", iso(now - timedelta(days=3)), "grant", "polish", "write", "--repo", "shop", "--for", "80h")
    fleet.env["LOOPS_GITHUB_TOKEN"] = hub.add_token(expires_at=now + timedelta(days=5)).value
    actions = Actions(fleet, **{"with": {"minutes_a_month": 10}})
    for repo, sha, seconds in (
        (actions.repo, actions.repo.head, 241),
        (shop, shop.pulls[1].head, 130),
        (shop, shop.head, 60),
    ):
        [job] = repo.add_run(sha, {"job": "success"}).checks
        job.started_at, job.seconds = now - timedelta(minutes=8), seconds
    actions.watch(iso(now - timedelta(minutes=1)))
    assert sorted(actions.codes) == ["grant-expiring", "minutes-low", "token-expiring"]
    actions.watch(iso(now))
    counted = [record["actions_minutes"] for record in actions.records("watchdog")]
    assert counted == [{"own": 5, "targets": 3, "billed": 8}, {"own": 0, "targets": 0, "billed": 0}]


@pytest.fixture
def monitor():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.pings.append(self.path)
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pings = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_off_github_it_settles_pings_even_while_stopped_and_is_missed_by_other_jobs(fleet, monitor):
    shop = fleet.add_repo()
    fleet.jobs["watchdog"] = SHIPPED
    fleet.env["LOOPS_PING_URL"] = f"http://127.0.0.1:{monitor.server_port}/secret-path"
    fleet.add_job(merges=False, schedule="manual")
    fleet.run(now="2026-10-20T01:00Z")
    assert [need["code"] for need in fleet.run(now="2026-10-20T10:00Z")["needs_you"]] == ["watchdog-overdue"]
    fleet.add_job(schedule="manual")
    record = fleet.run(job="watchdog", now="2026-10-20T12:40Z")
    assert (record["prs_merged"], record["usage"]["agent_calls"], shop.read("value.txt"), fleet.needs) == (
        1,
        0,
        "new\n",
        [],
    )
    fleet.loops("stop")
    assert (fleet.run(job="watchdog")["reason"], monitor.pings) == ("halted", ["/secret-path"] * 2)
    assert "secret-path" not in fleet.control.git("log", "-p")


def on_disk(fleet, **job):
    fleet.add_repo(files={"docs/IMPROVEMENTS.md": "Nothing yet\n"})
    fleet.add_job(**job)
    fleet.jobs["watchdog"] = SHIPPED
    fleet.save()


def told(fleet, now, *command, expect=0):
    """With no channel, a message is printed."""
    log = fleet.loops("--now", f"2026-10-{now}Z", *(command or ["tick"]), expect=expect).stderr
    return re.findall(r"(?:OK|NEEDS YOU|FAILED): .*", log)


def test_a_laptop_that_sleeps_each_night_hears_of_it_once(fleet):
    on_disk(fleet, schedule="0 */6 * * *")
    said = [told(fleet, now) for now in ("20T18:10", "21T08:00", "21T12:40", "21T18:10", "22T08:00")]
    assert said == [[], ["NEEDS YOU: a job is not running on time"], [], [], []]
    fleet.add_job(schedule="0 6 * * *")
    assert [told(fleet, now) for now in ("22T12:40", "23T12:40")] == [[], ["OK: cleared: a job is not running on time"]]


def test_a_miss_clears_though_a_slot_is_due_at_every_look_and_a_record_is_from_the_year_1(fleet):
    fleet.jobs["watchdog"] = SHIPPED  # first in each tick
    on_disk(fleet)
    odd = {"loop": "polish", "started": "0001-01-01T00:00:00Z", "status": "failed"}
    fleet.control.commit({"runs/odd.json": odd})
    kinds = [[line.partition(":")[0] for line in told(fleet, f"{day}T08:40")] for day in (20, 22, 23)]
    assert kinds == [[], ["NEEDS YOU"], ["OK"]]
    assert "Wed 21 Oct" in fleet.loops("--now", "2026-10-23T09:00Z", "digest").stdout


def test_a_changed_schedule_has_missed_nothing_and_a_deleted_job_leaves_no_item(fleet):
    on_disk(fleet, schedule="0 3 * * *")
    assert told(fleet, "20T04:40") == []
    fleet.add_job(schedule="45 1 * * *")
    assert told(fleet, "21T04:40") == []
    keys = ("paused:polish", "stall:polish", "agent:polish", "open-prs:acme/shop:polish", "unfit:acme/shop")
    needs = {key: {"key": key, "code": "stalled", "text": "x"} for key in keys}
    fleet.control.commit({"state.json": fleet.state | {"needs_you": needs}})
    del fleet.jobs["polish"]
    fleet.save()
    told(fleet, "21T08:40")
    assert [need["key"] for need in fleet.needs] == ["unfit:acme/shop"]
    assert list(fleet.state["loops"]["watchdog"]["seen"]) == ["slots"]


def test_a_forgotten_stop_is_told_once_and_what_it_let_pass_is_no_miss(fleet):
    on_disk(fleet)
    told(fleet, "20T04:40")
    fleet.loops("--now", "2026-10-20T05:00Z", "stop")
    said = [told(fleet, f"{day}T08:40", "run", "watchdog") for day in (20, 23, 24)]
    assert said[1:] == [["NEEDS YOU: everything is still stopped"], []]
    fleet.loops("--now", "2026-10-24T09:00Z", "resume")
    assert (said[0], told(fleet, "24T12:40"), fleet.needs) == ([], [], [])


def test_status_sees_a_scheduler_that_has_died_and_a_failure_that_stands(fleet, bwrap):
    fleet.add_repo()
    fleet.jobs["watchdog"] = SHIPPED
    fleet.add_job("echo 'Out of <b>memory' >&2; exit 1")
    assert told(fleet, "20T04:40", expect=1)[0].startswith("FAILED:")
    text = fleet.loops("--now", "2026-10-20T20:00Z", "status").stdout
    assert ("polish in acme/shop [agent-failed" in text, "Nothing needs you" in text) == (True, False)
    found = json.loads(fleet.loops("--now", "2026-10-22T09:00Z", "status", "--json").stdout)
    assert [(need["code"], need["command"]) for need in found["needs_you"]] == [
        ("watchdog-overdue", "loops run watchdog")
    ]
    fleet.loops("--now", "2026-10-20T20:00Z", "dashboard", "--public")
    page = (fleet.folder / "dashboard.html").read_text()
    assert ("1 thing needs you" in page, "memory" in page) == (True, False)


def test_a_dead_run_that_a_live_watchdog_is_finishing_is_left_to_it(fleet, hub):
    fleet.add_hosted()
    fleet.add_job()
    actions = Actions(fleet)
    actions.start("polish", "2026-10-20T01:46Z").outcome = "cancelled"
    finisher = actions.repo.add_run(actions.repo.head, {"plan": None}, workflow=WATCHDOG, event="schedule")
    state = fleet.state
    state["loops"]["polish"]["claim"]["holder"] = f"actions-{finisher.id}-1"
    fleet.control.commit({"state.json": state})
    fleet.control.git("push", "-q", actions.repo.git.path, "main")
    assert "already running" in actions.start("polish", "2026-10-20T02:00Z").said
    finisher.outcome = "failure"
    actions.start("polish", "2026-10-20T02:10Z")
    assert [record["reason"] for record in actions.records("polish")] == ["lost"]


def test_the_monitor_is_not_reassured_while_an_alarm_reaches_no_one(fleet, monitor):
    on_disk(fleet)
    at = f"127.0.0.1:{monitor.server_port}"
    fleet.env |= {"LOOPS_PING_URL": f"http://{at}/ping", "LOOPS_NOTIFY": f"json://{at}/takes-no-post"}
    for now in ("20T04:40", "22T04:40"):
        told(fleet, now)
    assert ([need["code"] for need in fleet.needs], monitor.pings) == (["slot-missed"], ["/ping"])


def test_an_invalid_file_is_told_once_though_no_job_can_start(fleet):
    on_disk(fleet)
    told(fleet, "20T04:40")
    fleet.control.commit({"schedule.json": "{oops"})
    assert told(fleet, "20T08:40", expect=2) == ["NEEDS YOU: no job can start"]
    head = fleet.control.head
    assert (told(fleet, "20T12:40", expect=2), fleet.control.head) == ([], head)
    fleet.save()
    assert told(fleet, "20T16:40") == ["OK: cleared: no job can start"]
    fleet.control.commit({"state.json": "{oops"})
    assert [told(fleet, now, expect=2) for now in ("20T20:40", "20T20:45")] == [["NEEDS YOU: no job can start"], []]


def test_a_secret_that_is_deleted_is_told_in_the_issue_though_the_run_stays_green(fleet, hub):
    actions = idle_fleet(fleet)
    actions.watch("2026-10-20T01:50Z")
    del fleet.env["LOOPS_GITHUB_TOKEN"]
    for now in ("2026-10-20T04:37Z", "2026-10-20T08:37Z"):
        actions.start("watchdog", now)
    fleet.control.commit({"state.json": "{oops"})
    fleet.control.git("push", "-q", actions.repo.git.path, "main")
    actions.start("watchdog", "2026-10-20T12:37Z", expect=2)
    [issue] = actions.repo.issues.values()
    assert [("no longer set up" in each.body, "state.json" in each.body) for each in issue.comments] == [
        (True, False),
        (False, True),
    ]
    assert len(fleet.records) == 1
