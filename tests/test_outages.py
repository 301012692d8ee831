"""Work that is paid for, while GitHub will not take it."""

import signal

import pytest

PUSH = ("POST", "/acme/shop.git/git-receive-pack")


def tick(fleet, at, expect=0):
    return fleet.loops("--now", f"2026-06-{at}Z", "tick", expect=expect).stderr


def put_aside(fleet, hub):
    shop = fleet.add_hosted()
    fleet.add_job(schedule="45 1 1 * *")
    hub.faults.fail(*PUSH, 503, times=None)
    assert "kept for 2 days" in tick(fleet, "01T02:00", expect=1)
    assert (fleet.records, fleet.needs, shop.pulls) == ([], [], {})
    return shop


def test_it_is_tried_at_growing_pauses_told_once_and_published_without_being_paid_for_again(fleet, hub):
    shop = put_aside(fleet, hub)
    assert "NEEDS YOU" in tick(fleet, "01T02:30")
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
