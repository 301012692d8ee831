"""The shipped mission job, in each way of working."""

import io
import json
import subprocess

import pytest

from loop_engine.cli.attending import ask_the_owner
from loop_engine.model import mission
from loop_engine.model.paths import inside
from loop_engine.model.result import Criterion, Frame
from loop_engine.model.task import fingerprint
from rig.fleet import BACKLOG, GOOD_EDIT, Repo, codes, outcomes
from rig.missions import FOLDER, PASS, ROADMAP, SPEC, add_mission, paper, specifying
from rig.shipped import say, told, written

GOAL = ("--repo", "shop", "--goal", "Greet and part @everyone")
PAPERS, THEN = "docs/missions/greet-0a", "2026-10-19T00:00:00Z"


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
    done = fleet.loops("run", "mission", *GOAL, expect=1)
    assert ("checks were not run" in done.stdout + done.stderr, fleet.state["loops"]["mission"].get("seen") or {}) == (
        True,
        {},
    )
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


def test_an_attended_stop_starts_no_further_task(fleet):
    shop = fleet.add_repo(files={BACKLOG: "- [ ] **A1**: a (paths: a.txt)\n- [ ] **A2**: b (paths: b.txt)\n"})
    fleet.add_job("case $(cat) in *'A2: b'*) echo b > b.txt;; *) echo a > a.txt;; esac", limits={"tasks": 2})
    before, argv = shop.head, fleet.argv("run", "polish", "--attended")
    subprocess.run(argv, env=fleet.env, input="s\ng\n", text=True, capture_output=True)
    [record] = fleet.records
    assert (outcomes(record), record["usage"]["agent_calls"], shop.head) == ([("shop", "deferred")] * 2, 1, before)


@pytest.mark.parametrize(("flags", "keys"), [(["--plan-only"], {}), ([], {"writes_prs": False})])
def test_plan_only_writes_its_papers_at_home_and_sends_nothing(fleet, hub, flags, keys):
    shop = fleet.add_hosted()
    shop.roles["octo"] = "read"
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
    fleet.run("--once")  # which does not use up the run that is owed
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
    checks = (Criterion("Ticks", 'test "`date`"'), Criterion("Says ## Done when"), Criterion("Two", "a && b"))
    text = mission.goal_text("## Done when\n- [ ] Smuggled", Frame("Goal", checks), prose=False)
    assert mission.frame_in(text).checks == mission.frame_in(text.replace("\n", "\r\n")).checks == checks


@pytest.mark.parametrize(
    ("rules", "allowed"),
    [
        (mission.only_papers("m", "*.md"), {"m/spec.md", "m/handoff.md", "m/goal.md", "m/essay.md"}),
        (mission.only_papers("m", "handoff.md"), {"m/handoff.md"}),
        (mission.but_papers("m", ("m/*.md",)), {"m/essay.md", "m/x.md/a/conftest.py"}),
        (mission.but_papers("m", None), {"m/essay.md", "m/x.md/a/conftest.py", ".env", "src/goal.md"}),
    ],
)
def test_papers_hold_no_code_and_items_leave_the_papers_alone(rules, allowed):
    paths = ["m/spec.md", "m/goal.md", "m/handoff.md", "m/handoff.md/test_a.py", "m/essay.md", "m/x.md/a/conftest.py"]
    assert set(inside([*paths, ".env", "src/goal.md"], rules)) == allowed


@pytest.mark.parametrize(("typed", "means"), [("Go on\n", None), ("go back\nyes but less\nr\tLess\n", "Less")])
def test_only_a_plain_yes_is_consent(monkeypatch, typed, means):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert ask_the_owner("build", "A diff") == means


def under_way(fleet, *names, roadmap=ROADMAP, marks=(), **state):
    """As if each repo's plan had merged."""
    seen = {f"{kind}:acme/{name}": {"revision": PAPERS, "at": THEN} for name in names for kind in ("mission", *marks)}
    for name in names:
        Repo(fleet.root / "targets" / name).commit({f"{PAPERS}/roadmap.md": roadmap})
    fleet.control.commit({"state.json": {"version": 2, "loops": {"mission": {"seen": seen}}} | state})


def next_run(fleet):
    return fleet.state["loops"]["mission"].get("next_run", "")[:13]


def test_a_plan_that_merges_after_an_error_is_worked_and_a_deleted_roadmap_closes_what_is_open(fleet, hub):
    shop = fleet.add_hosted()
    fleet.settings["review"] = {"wait_for_ci": False}
    hides_code = "mkdir $folder/x.md; echo 1 > $folder/x.md/conftest.py"
    ends_it = (
        f"{FOLDER}; echo hello > a.txt; case $prompt in *'last attempt failed'*) ;; *) echo > $folder/handoff.md;; esac"
    )
    anywhere = specifying(ROADMAP.replace(" (paths: a.txt)", ""))
    spec = f"{anywhere}; case $prompt in *'last attempt failed'*) ;; *) {hides_code};; esac"
    add_mission(fleet, spec=spec, build=ends_it)
    fleet.add_job("true", "upkeep", source="upkeep", schedule="manual")
    hub.faults.fail("POST", "*/pulls", 422)
    assert codes(fleet.run(*GOAL, job="mission", expect=1)) == ["forge-error"]
    fleet.run(job="upkeep")
    assert "under way there" in fleet.run(*GOAL, job="mission", expect=1)["errors"][0]
    shop.ci_paused = True
    assert outcomes(fleet.run(job="mission")) == [("shop", "waiting")]
    assert steps(fleet) == ["frame", "spec", "spec", "build", "build", "judge"]
    papers = [path for path in shop.files() if path.startswith("docs/missions")]
    shop.commit(dict.fromkeys(papers))
    assert "is dropped" in fleet.run(job="mission")["summary"]
    assert (len(papers), shop.open_pulls, fleet.state["loops"]["mission"].get("seen") or {}) == (3, [], {})


@pytest.mark.parametrize(("status", "goes_on"), [(503, "2026-10-20T03"), (403, "2026-10-21T02")])
def test_an_outage_in_the_middle_of_a_visit_costs_an_hour_and_a_refusal_a_day(fleet, hub, status, goes_on):
    fleet.add_hosted(files={f"{PAPERS}/roadmap.md": ROADMAP})
    add_mission(fleet)
    seen = {"mission:acme/shop": {"revision": PAPERS, "at": THEN}}
    fleet.control.commit({"state.json": {"version": 2, "loops": {"mission": {"seen": seen}}}})
    hub.faults.fail("GET", "*/goal.md", status, times=None)
    assert fleet.run(job="mission", now="2026-10-20T02:00Z")["status"] == "partial"
    assert next_run(fleet) == goes_on


def test_a_plan_that_was_put_off_blocks_no_new_goal_and_is_reported(fleet):
    fleet.add_repo()
    add_mission(fleet)
    under_way(fleet, "shop", marks=["unsure"])
    Repo(fleet.root / "targets/shop").commit({f"{PAPERS}/roadmap.md": None})
    assert len(fleet.run(*GOAL, "--dry-run", job="mission")["tasks"]) == 1
    done = fleet.loops("run", "mission")
    assert ("Give the goal again" in done.stdout + done.stderr, next_run(fleet)) == (True, "")


def test_a_mission_is_looked_at_again_whatever_it_waits_for(fleet):
    fleet.add_repo(), fleet.add_repo("site")
    add_mission(fleet)
    under_way(fleet, "shop", "site", roadmap="- [ ] **M1**: Loop (needs: M1)\n")
    fleet.run("--repo", "shop", job="mission", now="2026-10-20T01:00Z")
    assert next_run(fleet) == "2026-10-20T01"
    fleet.loops("--now", "2026-10-20T02:00Z", "tick")
    assert next_run(fleet) == "2026-10-21T02"
    (fleet.root / "targets").rename(fleet.root / "away")
    fleet.run(job="mission", now="2026-10-20T03:00Z", expect=1)
    assert next_run(fleet) == "2026-10-20T04"


def test_an_attended_mission_takes_one_item_at_a_time_and_no_other_run_takes_it_up(fleet):
    fleet.add_repo()
    add_mission(fleet)
    under_way(fleet, "shop", roadmap=ROADMAP.replace("(needs: M1) ", ""), marks=["attended"])
    ways = ((), ("--attended",), ("--repo", "shop"))
    assert [len(fleet.run(*way, "--dry-run", job="mission")["tasks"]) for way in ways] == [0, 1, 2]


def test_it_waits_for_a_patch_that_needs_approval_and_goes_on_after_it(fleet):
    fleet.add_repo()
    add_mission(fleet, build="mkdir .github; echo '* @acme' > .github/CODEOWNERS")
    under_way(fleet, "shop", roadmap="- [ ] **M1**: Name the owners\n")
    assert codes(fleet.run(job="mission")) == ["needs-approval"]
    assert fleet.run("--dry-run", job="mission")["tasks"] == []
    [approval] = fleet.state["approvals"].values()
    fleet.loops("approve", approval["patch"])
    assert "Hand off" in fleet.run("--dry-run", job="mission")["tasks"][0]["title"]
    assert next_run(fleet) <= fleet.records[-1]["ended"]


def test_a_hand_off_that_cannot_land_is_not_offered_for_ever(fleet):
    fleet.add_repo()
    add_mission(fleet)
    skip = {"repo": "acme/shop", "source": "goal:mission", "code": "could-not-be-mended", "since": THEN}
    skips = {fingerprint("acme/shop", PAPERS, "handoff"): skip | {"revision": "by-the-engine"}}
    under_way(fleet, "shop", roadmap="- [x] Done\n", skips=skips)
    assert ("is over" in fleet.run(job="mission")["summary"], fleet.state.get("skips") or {}) == (True, {})


def test_a_plan_that_fails_starts_no_run_with_wider_rights(fleet):
    fleet.add_repo()
    add_mission(fleet, spec="true")
    fleet.run(*GOAL, "--plan-only", job="mission", expect=1)
    assert (len(fleet.records), next_run(fleet)) == (1, "")


def test_no_plan_is_paid_for_that_a_public_control_repo_could_not_keep(fleet, hub):
    fleet.add_hosted(private=True)
    add_mission(fleet)
    control = hub.add_repo("acme/control", {}, private=False)
    fleet.control.git("push", "-q", control.git.path, "main")
    control.sync()
    fleet.control.git("remote", "add", "origin", control.clone_url)
    record = fleet.run(*GOAL, "--plan-only", job="mission", expect=1)
    assert (record["tasks"], "public_records" in record["errors"][0]) == ([], True)
