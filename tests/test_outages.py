"""Work that is paid for, while GitHub will not take it."""

import signal
import zipfile
from dataclasses import replace
from datetime import datetime
from functools import partial

import pytest

from loop_engine.forge.github import home
from loop_engine.model.reason import Reason
from loop_engine.model.result import Attempt, Usage
from loop_engine.run.clock import Clock
from loop_engine.run.handoff import Handoff
from loop_engine.run.laptop.daemon import Daemon
from loop_engine.run.session import open_session
from rig.breaking.hosts import Actions
from rig.breaking.outcome import Outcome
from rig.breaking.worlds import build_world
from rig.fleet import GOOD_EDIT, codes, outcomes
from rig.github.messages import Response
from rig.shipped import add_shipped_job, shipped_entry

PUSH = ("POST", "/acme/shop.git/git-receive-pack")


def tick(fleet, at, expect=0):
    return fleet.loops("--now", f"2026-06-{at}Z", "tick", expect=expect).stderr


def daemon_at(fleet, monkeypatch, at):
    for name in "PATH", "GITHUB_API_URL", "GITHUB_SERVER_URL", "LOOPS_GITHUB_TOKEN":
        monkeypatch.setenv(name, fleet.env[name])
    clock = Clock.starting_at(datetime.fromisoformat(f"2026-06-{at}Z"))
    return Daemon(partial(open_session, fleet.folder, clock), clock)


def put_aside(fleet, hub):
    shop = fleet.add_hosted()
    fleet.add_job(schedule="45 1 1 * *")
    hub.faults.fail(*PUSH, 503, times=None)
    assert "kept for 2 days" in tick(fleet, "01T02:00", expect=1)
    assert (fleet.records, fleet.needs, shop.pulls) == ([], [], {})
    return shop


def test_it_is_tried_at_growing_pauses_told_once_and_published_without_being_paid_for_again(fleet, hub):
    shop = put_aside(fleet, hub)
    assert "NEEDS YOU" in tick(fleet, "01T02:30", expect=1)
    assert [need["code"] for need in fleet.needs] == ["unpublished"]
    head = fleet.control.head
    assert (tick(fleet, "01T02:50"), fleet.control.head) == ("", head)
    # The owner's own run does not wait for the pause to end.
    refused = fleet.loops("--now", "2026-06-01T02:55Z", "run", "polish", expect=2).stderr
    assert ("starts no new work" in refused, "NEEDS YOU" in refused, fleet.control.head == head) == (True, False, False)

    hub.faults.clear()
    assert "cleared" in tick(fleet, "01T04:00")
    [record], [pull] = fleet.records, shop.pulls.values()
    assert (record["status"], record["usage"]["agent_calls"], pull.merged, fleet.needs) == ("success", 1, True, [])


def test_after_two_days_it_is_recorded_as_lost_with_what_it_cost(fleet, hub):
    put_aside(fleet, hub)
    tick(fleet, "03T02:30", expect=1)
    lost = fleet.records[0]
    assert (lost["reason"], lost["usage"]["agent_calls"]) == ("lost", 1)


def test_it_is_shown_as_waiting_and_outlasts_a_shell_with_no_token(fleet, hub):
    shop = put_aside(fleet, hub)
    now = "--now", "2026-06-01T02:10Z"
    assert "waiting to publish" in fleet.loops(*now, "status").stdout
    assert "missed" not in fleet.loops(*now, "slots", "--from", "2026-06-01", "--until", "2026-06-02").stdout
    hub.faults.clear()
    token = fleet.env.pop("LOOPS_GITHUB_TOKEN")
    assert "no credential" in tick(fleet, "01T02:20", expect=1)
    fleet.env["LOOPS_GITHUB_TOKEN"] = token
    tick(fleet, "01T03:00")
    assert ([record["status"] for record in fleet.records], shop.pulls[1].merged) == (["success"], True)


def test_what_it_spent_counts_against_the_fleet(fleet, hub):
    fleet.settings["limits"] = {"day": {"calls": 1}}
    fleet.add_repo("disk")
    fleet.add_hosted()
    fleet.add_job(repos=["shop"])
    fleet.add_job(name="other", repos=["disk"])
    hub.faults.fail(*PUSH, 503, times=None)
    tick(fleet, "01T02:00", expect=1)
    assert [outcomes(record) for record in fleet.records] == [[("disk", "deferred")]]


def test_a_replay_keeps_the_branch_that_may_have_a_pull_request_already(fleet, hub):
    shop = fleet.add_hosted()
    fleet.add_job(merges=False)
    hub.faults.each(
        lambda request, serve: [serve(), Response(502, {})][bool(shop.pulls) and request.path.endswith("/pulls")]
    )
    tick(fleet, "01T02:00", expect=1)
    hub.faults.clear()
    fleet.settings["pull_requests"] = {"branch": "other/{id}", "title": "chore: {title}"}
    fleet.save()
    tick(fleet, "01T02:10")
    [change] = fleet.state["changes"].values()
    assert (list(shop.pulls), change["number"], len(shop.branches)) == ([1], 1, 2)


def test_a_replay_does_not_lengthen_an_accounts_rest(fleet, hub, monkeypatch):
    fleet.add_hosted()
    fleet.add_job(agent=["polish", "claude"], schedule="45 1 1 * *")
    quota, write = Attempt("claude", Usage(), 0, Reason("agent-quota", "Spent.")), Handoff.write_result

    def with_the_quota_met(handoff, result, patch):
        write(handoff, replace(result, attempts=(quota, *result.attempts)), patch)

    monkeypatch.setattr(Handoff, "write_result", with_the_quota_met)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    hub.faults.fail(*PUSH, 503, times=None)
    daemon_at(fleet, monkeypatch, "01T02:00").round()
    rests = fleet.state["rests"]
    hub.faults.clear()
    tick(fleet, "01T02:30")
    assert (list(rests), fleet.state["rests"], fleet.records[0]["prs_merged"]) == (["ANTHROPIC_API_KEY"], rests, 1)


def test_a_repair_whose_change_was_deleted_meanwhile_is_dropped_and_blames_no_one(fleet, hub):
    shop = fleet.add_hosted()
    fleet.add_job(merges=False, schedule="manual")
    fleet.run(now="2026-06-01T01:00Z")
    shop.commit({"value.txt": "theirs\n"})
    fleet.add_job("echo both > value.txt", name="mend", source="upkeep", schedule="45 1 1 * *")
    hub.faults.fail(*PUSH, 503, times=None)
    assert "kept for 2 days" in tick(fleet, "01T02:00", expect=1)
    hub.faults.clear()
    shop.delete_branch(shop.pulls[1].branch)
    tick(fleet, "01T02:30")
    [record] = (each for each in fleet.records if each["loop"] == "mend")
    assert (outcomes(record), codes(record), record["errors"]) == ([("shop", "deferred")], ["change-moved"], [])
    assert (list(shop.branches), shop.read("value.txt")) == (["main"], "theirs\n")


def test_the_daemon_runs_other_jobs_meanwhile_and_does_not_try_it_every_round(fleet, hub, caplog, monkeypatch):
    shop, _ = fleet.add_hosted(), fleet.add_repo("disk")
    fleet.add_job(repos=["shop"])
    fleet.add_job(name="other", repos=["disk"])
    hub.faults.fail(*PUSH, 503, times=None)
    daemon = daemon_at(fleet, monkeypatch, "01T02:00")
    daemon.round()
    asked = len(hub.requests)
    daemon.round()
    assert ([outcomes(record) for record in fleet.records], shop.pulls) == ([[("disk", "merged")]], {})
    assert (len(hub.requests), [each.message for each in caplog.records if each.name.endswith("daemon")]) == (asked, [])


def test_a_green_change_is_not_closed_because_the_merge_got_no_answer(fleet, hub):
    shop = fleet.add_hosted(keys={"worked_by": "second-agent"})
    add_shipped_job(fleet, "second-agent", GOOD_EDIT)
    hub.faults.fail("PUT", "*/merge", 502, times=None)
    fleet.loops("run", "second-agent", expect=1)
    hub.faults.clear()
    fleet.loops("run", "second-agent")
    assert ([pull.merged for pull in shop.pulls.values()], fleet.records[0]["status"]) == ([True], "success")


def test_on_actions_it_outlasts_a_laptop_with_no_key_or_token_and_a_re_run_pays_for_nothing(fleet, hub, bwrap):
    host = Actions(build_world(fleet, "lab", on_actions=True))
    working, control = host.saboteur, host.world.control
    fleet.env["LOOPS_HANDOFF_KEY"] = "a long key that seals it"
    host.saboteur = lambda request, serve: Response(503, b"") if request.path == PUSH[1] else serve()
    host.press()
    host.saboteur = working
    for _ in range(3):
        host.later()
    host.loops(fleet.folder, "run", "watchdog", LOOPS_HANDOFF_KEY="")
    # Nor is what that run downloaded taken over by one that git lets in, but that has no token.
    fleet.control.git("config", "credential.helper", f"!echo username=x; echo password={hub.token.value}; :")
    host.loops(fleet.folder, "run", "watchdog", LOOPS_GITHUB_TOKEN="", LOOPS_APP_KEY="", LOOPS_APP_ID="")
    assert [record["loop"] for record in Outcome.of(host).records] == ["watchdog"] * 2

    pressed = next(run for run in control.runs if run.workflow == "loop-lab.yml")
    assert host.play(pressed, GITHUB_RUN_ATTEMPT="2")
    found = Outcome.of(host)
    assert (found.total("prs_merged"), found.agent_calls, len(found.records)) == (1, 3, 3)


def test_a_stop_ends_it_unpublished(fleet, hub):
    shop = put_aside(fleet, hub)
    hub.faults.clear()
    fleet.loops("stop")
    fleet.loops("resume")
    tick(fleet, "01T02:30")
    assert ([record["reason"] for record in fleet.records], shop.pulls) == (["halted"], {})


def test_a_slot_that_an_outage_used_up_before_any_task_is_owed_once_more(fleet, hub):
    fleet.add_hosted()
    fleet.add_job(schedule="45 1 1 * *")
    hub.faults.fail("POST", "/graphql", 503, times=None)
    for at, expect in ("01T02:00", 1), ("01T03:00", 1), ("01T04:00", 0):
        tick(fleet, at, expect)
    assert [record["slot"] for record in fleet.records] == ["2026-06-01T01:45:00Z"] * 2


@pytest.mark.parametrize("point", ["2", "3", "4"], ids=["noted", "pushed", "opened"])
def test_an_approval_that_was_killed_and_given_again_opens_one_pull_request(fleet, hub, point):
    shop = fleet.add_hosted()
    fleet.add_job("mkdir .github; echo '* @octo' > .github/CODEOWNERS", merges=False)
    patch = fleet.run()["tasks"][0]["evidence"]["patch"]
    fleet.env["DIE_AFTER"] = point
    fleet.loops("approve", patch, module="rig.dying", expect=-signal.SIGKILL)
    fleet.loops("approve", patch)
    assert (len(shop.pulls), len(shop.branches), fleet.state.get("approvals") or {}) == (1, 2, {})


def test_a_damaged_artifact_is_lost_and_only_plain_names_leave_a_sound_one(tmp_path):
    with zipfile.ZipFile(archive := tmp_path / "artifact.zip", "w") as packed:
        for name in "a.json", "../b.json", "c.sh":
            packed.writestr(name, "{}")
    home._unpack(archive, tmp_path / "sound")
    archive.write_bytes(archive.read_bytes()[:-30])
    home._unpack(archive, tmp_path / "damaged")
    assert [path.relative_to(tmp_path).as_posix() for path in sorted(tmp_path.rglob("*.*"))] == [
        "artifact.zip",
        "sound/a.json",
    ]


def test_a_malformed_ping_url_costs_only_a_warning_that_does_not_quote_it(fleet):
    fleet.jobs["watchdog"] = shipped_entry("watchdog")
    fleet.save()
    fleet.env["LOOPS_PING_URL"] = "hc-ping/secret-uuid"
    said = fleet.loops("run", "watchdog").stderr
    assert ("did not answer" in said, "secret-uuid" in said) == (True, False)
