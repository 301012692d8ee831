"""The shipped mission job, in each way of working."""

import json
import subprocess

import pytest

from loop_engine.model import mission
from loop_engine.model.result import Criterion, Frame
from rig.fleet import BACKLOG, GOOD_EDIT, outcomes
from rig.missions import FOLDER, PASS, ROADMAP, SPEC, add_mission, paper, specifying
from rig.shipped import say, told, written

GOAL = ("--repo", "shop", "--goal", "Greet and part @everyone")


def steps(fleet):
    return [call["step"] for each in fleet.records for task in each["tasks"] for call in task["evidence"]["attempts"]]


def test_one_command_takes_a_goal_to_landed_work_and_a_hand_off_and_picks_nothing_else(fleet):
    shop = fleet.add_repo()
    no_check = specifying(ROADMAP.replace("Check: it says goodbye", ""))
    spec = f"""case $prompt in *'line 4 needs'*) {specifying()};; *) {no_check};; esac; echo forged > $folder/goal.md"""
    build = """case $prompt in *'M2: Write'*'Chose hello'*) echo bye > b.txt;;
        *'hello a.txt` exited'*) echo hello > a.txt; echo Chose hello;; *) echo hi > a.txt;; esac"""
    add_mission(
        fleet, spec=spec, build=build, handoff=f"{told('Chose hello')}; {FOLDER}; echo '# Mine' > $folder/handoff.md"
    )
    record = fleet.run(*GOAL, job="mission")
    assert steps(fleet) == ["frame", "spec", "spec", "build", "build", "judge", "build", "judge", "handoff"]
    assert (outcomes(record), shop.read("b.txt"), shop.read(BACKLOG)) == (
        [("shop", "merged")],
        "bye\n",
        "- [ ] Renew the value\n",
    )
    assert ("Assumed: English will do." in paper(shop, "goal.md"), paper(shop, "roadmap.md").count("[x]")) == (True, 2)
    assert [each in paper(shop, "handoff.md") for each in ("# Mine", "`M2 Write b.txt`: ticked", "`Parts`: holds")] == [
        True
    ] * 3
    entry = fleet.state["loops"]["mission"]
    assert (entry.get("seen") or {}, entry.get("next_run"), "is over" in fleet.records[-1]["summary"]) == (
        {},
        None,
        True,
    )


def test_a_failure_blocks_its_dependants_and_the_hand_off_says_so_even_if_no_agent_can_write_it(fleet):
    shop = fleet.add_repo()
    add_mission(fleet, build="echo hi > a.txt", handoff="echo Nothing to say")
    fleet.run(*GOAL, job="mission", expect=1)
    assert (
        "given up on (verify-failed)" in paper(shop, "handoff.md"),
        "`M2 Write b.txt`: open" in paper(shop, "handoff.md"),
    ) == (True, True)
    assert "a.txt" not in shop.files()


def test_halted_it_waits_and_then_goes_on_from_tick_and_can_be_closed(fleet):
    shop = fleet.add_repo()
    add_mission(fleet)
    fleet.run(*GOAL, "--once", job="mission", now="2026-10-20T01:00Z")
    assert "Nothing was run" in fleet.loops("--now", "2026-10-20T03:00Z", "tick").stdout
    assert "under way there" in fleet.loops("run", "mission", *GOAL, expect=2).stderr
    fleet.loops("stop")
    assert fleet.run(job="mission", now="2026-10-20T04:00Z")["reason"] == "halted"
    fleet.loops("resume")
    fleet.loops("--now", "2026-10-20T05:01Z", "tick")
    assert ("a.txt" in shop.files(), "b.txt" in shop.files()) == (True, False)
    closed = fleet.loops("run", "mission", "--repo", "shop", "--close")
    assert ("`Parts`: FAILS" in paper(shop, "handoff.md"), "b.txt" in shop.files()) == (True, False)
    assert "1 of 2 items are done, and 1 of its final checks fail" in closed.stderr + closed.stdout


def test_attended_it_asks_after_each_step_revises_and_stops_for_good(fleet):
    shop = fleet.add_repo()
    build = """case $prompt in *'M2: Write'*) echo bye > b.txt;;
        *'Be warmer'*) echo hello, dear > a.txt;; *) echo hello > a.txt;; esac"""
    add_mission(fleet, build=build)
    answers = "g\nwhat?\ngo\nr\nBe warmer\ng\ng\nstop\n"
    done = subprocess.run(
        fleet.argv("run", "mission", *GOAL, "--attended", "--json"),
        env=fleet.env,
        input=answers,
        text=True,
        capture_output=True,
    )
    assert (done.returncode, shop.read("a.txt"), json.loads(done.stdout)["reason"]) == (0, "hello, dear\n", "halted")
    assert [each in done.stderr for each in ("It greets and parts.", "+- [ ] **M1**", "+hello, dear", "Pass.")] == [
        True
    ] * 4
    assert (fleet.state.get("skips"), fleet.state["loops"]["mission"].get("next_run")) == (None, None)


@pytest.mark.parametrize(("flags", "keys"), [(["--plan-only"], {}), ([], {"writes_prs": False})])
def test_plan_only_writes_its_papers_at_home_and_sends_nothing(fleet, hub, flags, keys):
    shop = fleet.add_hosted()
    add_mission(fleet, **keys)
    assert outcomes(fleet.run(*GOAL, *flags, job="mission")) == [("shop", "delivered")]
    [folder] = (fleet.folder / "reports/missions").iterdir()
    assert sorted(written(fleet, folder)) == ["goal.md", "handoff.md", "roadmap.md", "spec.md"]
    sent = [
        each.path
        for each in hub.requests
        if each.method != "GET" and not each.path.endswith(("graphql", "upload-pack"))
    ]
    assert (sent, list(shop.branches), fleet.state["loops"]["mission"].get("seen") or {}) == ([], ["main"], {})


def test_prose_with_a_claim_that_has_no_source_fails_in_a_repo_with_no_tests(fleet):
    shop = fleet.add_repo(verify=None)
    scored = PASS | {"score_before": 0, "score_after": 9}
    sourced, unsourced = (say(scored | {"unsourced": claims}) for claims in ([], ["All greet"]))
    judge = f"if grep -q Source a.txt; then {sourced}; else {unsourced}; fi"
    build = "case $prompt in *'no source: All greet'*) echo hello. Source: a book;; *) echo hello;; esac > a.txt"
    add_mission(
        fleet, spec=specifying(ROADMAP.partition("- [ ] **M2")[0].replace("R1", "R1, R2")), build=build, judge=judge
    )
    fleet.run(*GOAL, "--prose", job="mission")
    assert (steps(fleet).count("judge"), shop.read("a.txt"), paper(shop, "handoff.md")[:6]) == (
        2,
        "hello. Source: a book\n",
        "# Mine",
    )


def test_endless_works_its_queue_run_by_run_and_invents_nothing(fleet):
    shop = fleet.add_repo(files={BACKLOG: "- [ ] One\n- [ ] Two\n"})
    fleet.add_job("echo more >> value.txt", continues=True)
    fleet.run()
    assert ([len(each["tasks"]) for each in fleet.records], shop.read("value.txt")) == ([1, 1, 0], "old\nmore\nmore\n")


def test_a_change_that_the_owner_merges_later_lets_the_job_go_on(fleet):
    shop = fleet.add_repo()
    fleet.add_job(GOOD_EDIT, continues=True, merges=False, schedule="manual")
    fleet.add_job("true", "upkeep", source="upkeep", schedule="manual")
    fleet.run()
    assert fleet.state["loops"]["polish"].get("next_run") is None
    shop.git("branch", "-f", "main", *shop.branches)
    fleet.run(job="upkeep")
    assert "polish: 0/0" in fleet.loops("tick").stdout


@pytest.mark.parametrize(
    ("job", "flags", "says"),
    [
        ("polish", GOAL, "takes no goal"),
        ("mission", GOAL[2:], "--repo"),
        ("mission", (*GOAL[:2], "--close"), "no mission"),
        ("mission", ("--repo", "narrow", *GOAL[2:]), "path rules"),
    ],
)
def test_a_wish_that_cannot_be_met_claims_nothing(fleet, job, flags, says):
    fleet.add_repo()
    fleet.add_repo("narrow", allow_paths=["src/"])
    fleet.add_job()
    add_mission(fleet)
    assert (says in fleet.loops("run", job, *flags, expect=2).stderr, fleet.records) == (True, [])


@pytest.mark.parametrize(
    ("spec", "roadmap", "says"),
    [
        (SPEC + "R3. It waves.", ROADMAP, "No item meets R3"),
        (SPEC, ROADMAP.replace("Meets: R2", "Meets: R2, R9"), "line 4"),
        (SPEC, ROADMAP.replace("a.txt (", "a.txt (needs: M2) ("), "M1 -> M2"),
        ("It greets.", ROADMAP, "must list the requirements"),
        (SPEC, "", "1 to 30 open items"),
    ],
)
def test_a_roadmap_must_tie_each_requirement_to_an_item_and_a_check(spec, roadmap, says):
    assert says in " ".join(mission.faults({"m/spec.md": spec.encode(), "m/roadmap.md": roadmap.encode()}, "m"))


def test_the_goals_checks_are_read_back_as_they_were_written():
    checks = (Criterion("Ticks", 'test "`date`"'), Criterion("Plain"), Criterion("Two", "a && b"))
    text = mission.goal_text("## Done when\n- [ ] Smuggled", Frame("Goal", checks), prose=False)
    assert mission.frame_in(text).checks == mission.frame_in(text.replace("\n", "\r\n")).checks == checks
