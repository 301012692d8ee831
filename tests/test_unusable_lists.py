"""A checklist that cannot be worked costs its own repo, and the owner is told until it is mended."""

from loop_engine.model import mission
from loop_engine.model.reason import Reason
from loop_engine.model.result import Result
from loop_engine.run.handoff import Handoff, Plan
from rig.fleet import BACKLOG, PROJECT, outcomes

BAD = "- [ ] M1: Renew the value (paths: [z-a])\n  Meets: R1\n  Check: it is new\n"


def test_a_backlog_with_a_bad_glob_is_passed_over_until_it_is_mended(fleet):
    shop = fleet.add_repo(files={BACKLOG: BAD})
    fleet.add_repo("site")
    fleet.add_job()
    assert outcomes(fleet.run()) == [("site", "merged")]
    [need] = fleet.needs
    assert (need["code"], need["repo"], "line 1" in need["text"]) == ("backlog-invalid", "acme/shop", True)
    shop.commit({BACKLOG: PROJECT[BACKLOG]})
    assert (outcomes(fleet.run()), fleet.needs) == ([("shop", "merged")], [])


def test_a_roadmap_with_a_bad_glob_is_refused():
    [fault] = mission.faults({"m/spec.md": b"R1: It is new\n", "m/roadmap.md": BAD.encode()}, "m")
    assert "line 1" in fault


def test_a_no_break_space_in_a_windows_1252_box_is_ticked(fleet):
    shop = fleet.add_repo(files={BACKLOG: b"- [\xa0] Caf\xe9\r\n"})
    fleet.add_job()
    assert outcomes(fleet.run()) == [("shop", "merged")]
    assert shop.git("grep", "-c", "^- .x. Caf", "main", "--", BACKLOG).endswith(":1")


def test_a_stray_byte_in_a_plan_or_a_result_is_no_crash(tmp_path):
    handoff = Handoff(tmp_path)
    digest = handoff.write_plan(Plan("run", "polish", "backlog", remarks=("Café \udca0",)))
    handoff.write_result(Result("task", "failed", Reason("odd", "Café \udca0")), b"")
    assert (handoff.read_plan(digest).remarks, handoff.read_result("task")[0].reason.text) == (("Café ?",), "Café ?")


def test_a_list_whose_items_are_all_hidden_names_the_line(fleet):
    fleet.add_repo(files={BACKLOG: "# Ideas\n```\n- [ ] Renew the value\n"})
    fleet.add_job()
    assert "Line 3 is none" in fleet.run()["summary"]
