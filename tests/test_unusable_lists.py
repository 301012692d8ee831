"""A checklist that cannot be worked costs its own repo, and the owner is told until it is mended."""

from loop_engine.model import mission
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
