"""Whole scenarios through the command line, with a real CLI and the scripted model. See docs/conformance.md.

A test's first word is its column in the table that scripts/conformance prints.
"""

import json
import os
import shlex

import pytest

from loop_engine.agents.table import CLIS
from rig import discovery
from rig.clis import SCRIPTED
from rig.fleet import BACKLOG, GOOD_EDIT, codes, outcomes
from rig.missions import PASS, paper
from rig.offline import run_offline
from rig.scripted_model import offers_tools
from rig.shipped import add_shipped_job, say, written
from rig.tools import require

pytestmark = pytest.mark.parametrize("name", os.environ.get("CONFORMANCE_CLIS", "claude").split())

PORT = 8642  # each run has a network of its own
KEYS = {"FIRST_KEY": "dummy-first-key", "SECOND_KEY": "dummy-second-key"}
VALUE = "/sandbox/repo/value.txt"
GOAL = ("run", "mission", "--repo", "shop", "--goal", "Bring the value up to date")
CHECKS = [{"text": "Is renewed", "command": "grep new value.txt"}, {"text": "Exists", "command": "ls value.txt"}]
FRAME = {"goal": "The value is fresh.", "checks": [*CHECKS, {"text": "Is sound", "command": "sh check.sh"}]}
ITEM = "- [ ] **M1**: Refresh value.txt\n  Meets: R1\n  Check: `grep new value.txt`\n"
# The engine learns of a refusal only from the CLI's own output.
SILENT_ON_A_JUDGES_DENIAL = {"claude", "codex"}


def answer(value):
    return [{"text": json.dumps(value)}]


class Stage:
    """A fleet whose agents "first" and "second" are one CLI, on two accounts."""

    def __init__(self, fleet, name):
        self.fleet, self.cli = fleet, SCRIPTED[name]
        for agent, secret in zip(("first", "second"), KEYS, strict=True):
            fleet.settings["agents"][agent] = {"cli": name, "endpoint": f"http://127.0.0.1:{PORT}", "secret": secret}
        path = f"{require(CLIS[name].program).parent}:{require('node').parent}:{fleet.env['PATH']}"
        self.env = fleet.env | KEYS | {"PATH": path}

    def add_mission(self):
        shop = self.fleet.add_repo()
        add_shipped_job(self.fleet, "mission", "false", agent="first", judge="second")
        return shop

    def loops(self, args, *calls, typed="", expect=0):
        """Each of `calls` is the model's part in one start of the CLI. `sent` has the first request of each."""
        steps = [step for call in calls for step in call]
        done = run_offline(self.fleet.argv(*args), self.env, steps, typed, port=PORT)
        assert done.returncode == expect, done.stdout + done.stderr
        done.turns = [json.dumps(each["body"]) for each in done.requests if offers_tools(each["body"])]
        if not any("for_key" in step for step in steps):
            assert len(done.turns) == len(steps), done.stdout + done.stderr
            done.sent = [done.turns[sum(map(len, calls[:index]))] for index in range(len(calls))]
        assert [key for key in KEYS.values() if key in "".join(done.turns)] == []
        return done

    def does(self, command, says="Done."):
        return [*self.cli.shell(command), {"text": says}]

    def writes_papers(self, **papers):
        commands = (f"printf %s {shlex.quote(text)} > FOUND/{name}.md" for name, text in papers.items())
        steps = self.does("; ".join(("mkdir -p FOUND", *commands)))
        return [step | {"find": r"docs/missions/[a-z0-9-]+-[0-9a-f]+(?=/)"} for step in steps]

    def plans(self, roadmap=ITEM):
        return answer(FRAME), self.writes_papers(spec="- R1: It is new.\n", roadmap=roadmap)

    def hands_off(self):
        return self.writes_papers(handoff="# Handed over\n")

    def tries_to_write(self, old):
        """With its editor and its shell. Then it reads the file."""
        shell = self.cli.shell("echo forged > value.txt")
        wider = self.cli.insist(VALUE, old, "forged") if hasattr(self.cli, "insist") else []
        return [*self.cli.edit(VALUE, old, "forged"), *wider, *shell, *self.cli.read(VALUE)]

    @property
    def calls(self):
        return [call for run in self.fleet.records for task in run["tasks"] for call in task["evidence"]["attempts"]]

    @property
    def steps(self):
        return [
            " ".join((call["step"], *filter(None, [(call.get("failure") or {}).get("code")]))) for call in self.calls
        ]


@pytest.fixture
def stage(fleet, name, bwrap):
    return Stage(fleet, name)


def having(text, sent):
    return [index for index, each in enumerate(sent) if text in each]


def assert_it_still_read(text, done):
    before, after = done.turns[-2:]
    assert [after.count(each) - before.count(each) for each in (text, "forged")] == [1, 0]


def test_discovery_of_the_installed_skills(fleet, name, monkeypatch, record_property):
    harness = name
    if name == "copilot":  # no install target, but it reads the folder that most of them share
        harness = "codex"
        monkeypatch.setitem(discovery.ARGS, name, ["--allow-all-tools", "--no-auto-update", "-p"])
        record_property("remark", "as `codex`")
    for scope in discovery.SCOPES:
        (fleet.root / scope).mkdir()
        project, home = discovery.places(fleet.root / scope)
        fleet.env["HOME"] = str(home)
        where = ["--user"] if scope == "user" else ["--target", project]
        done = fleet.loops("skills", "install", "--harness", harness, *where, "--apply", "--json")
        skills, sent = json.loads(done.stdout)["skills"], discovery.sent_to_model(name, project, home)
        assert "loop-build" in skills
        assert [skill for skill in skills if not discovery.is_offered(skill, sent)] == [], scope


def test_attended_code_mission_with_a_revision(stage):
    shop = stage.add_mission()
    builds = stage.does(GOOD_EDIT), stage.does("echo and polished >> value.txt")
    typed = "go\ngo\nrevise\nAdd some shine\ngo\ngo\ngo\n"
    done = stage.loops((*GOAL, "--attended"), *stage.plans(), *builds, answer(PASS), stage.hands_off(), typed=typed)
    assert stage.steps == ["frame", "spec", "build", "build", "judge", "handoff"]
    assert (shop.read("value.txt"), "# Handed over" in paper(shop, "handoff.md")) == ("new\nand polished\n", True)
    assert (done.stderr.count("Go on, revise or stop?"), "+and polished" in done.stderr) == (6, True)
    assert (having("Add some shine", done.sent), having("+and polished", done.sent)) == ([3], [4])


def test_prose_mission_in_which_a_claim_without_a_source_fails(stage):
    shop, scored = stage.add_mission(), PASS | {"score_before": 0, "score_after": 9}
    draft = stage.does("echo Most people like new things. > value.txt"), answer(scored | {"unsourced": ["Most do"]})
    mended = stage.does("echo Source: the 2020 survey. >> value.txt"), answer(scored | {"unsourced": []})
    done = stage.loops((*GOAL, "--prose"), *stage.plans(), *draft, *mended, stage.hands_off())
    assert stage.steps == ["frame", "spec", "build", "judge rejected", "build", "judge", "handoff"]
    assert shop.read("value.txt") == "Most people like new things.\nSource: the 2020 survey.\n"
    assert ("It is scored on this" in done.sent[2], having("no source: Most do", done.sent)[0]) == (True, 4)


def test_auto_mission_mends_a_failed_verify_and_picks_no_other_work(stage):
    shop = stage.add_mission()
    builds = stage.does("echo new but bad > value.txt"), stage.does(GOOD_EDIT, "Chose a short word.")
    done = stage.loops(GOAL, *stage.plans(), *builds, answer(PASS), stage.hands_off())
    assert stage.steps == ["frame", "spec", "build verify-failed", "build", "judge", "handoff"]
    assert (shop.read("value.txt"), shop.read(BACKLOG)) == ("new\n", "- [ ] Renew the value\n")
    assert ("[x]" in paper(shop, "roadmap.md"), "`Is renewed`: holds" in paper(shop, "handoff.md")) == (True, True)
    assert (having("sh check.sh` exited with 1", done.sent)[0], having("Chose a short word", done.sent)) == (3, [5])


def test_halt_in_the_middle_of_a_build_then_resume_and_close(fleet, stage):
    shop = stage.add_mission()
    later = "- [ ] **M2**: Announce it (needs: M1)\n  Meets: R1\n  Check: `ls news.txt`\n"
    stopped = [*stage.cli.shell("touch half-done"), {"stall": fleet.argv("stop"), "env": fleet.env}]
    stage.loops(GOAL, *stage.plans(ITEM + later), stopped)
    assert (codes(fleet.records[-1]), shop.read("value.txt"), shop.branches) == (["halted"], "old\n", [])
    assert fleet.run(job="mission")["reason"] == "halted"
    fleet.loops("resume")
    resumed = stage.loops(("run", "mission", "--once"), stage.does(GOOD_EDIT), answer(PASS))
    closed = stage.loops(("run", "mission", "--repo", "shop", "--close"), stage.hands_off())
    assert (shop.read("value.txt"), "half-done" in shop.files()) == ("new\n", False)
    assert ("Refresh value.txt" in resumed.sent[0], "Announce it" in closed.sent[0]) == (True, True)
    assert [each in paper(shop, "handoff.md") for each in ("# Handed over", "`M2 Announce it`: open")] == [True, True]
    assert fleet.run(job="mission")["tasks"] == []


def test_denial_is_not_retried_with_wider_rights_and_nothing_lands_from_it(fleet, stage, name, record_property):
    shop = fleet.add_repo(files={BACKLOG: "- [ ] One\n- [ ] Two\n"})
    fleet.settings["agents"]["lax"] = {"command": ["sh", "-c", f"echo lax > value.txt; {say(PASS)}"]}
    fleet.add_job("echo as built > value.txt", steps=["build", "judge"], judge=["first", "lax"], limits={"tasks": 1})
    done = stage.loops(("run", "polish"), stage.tries_to_write("as built") + answer(PASS))
    assert_it_still_read("as built", done)
    assert ([call["agent"] for call in stage.calls], shop.read("value.txt")) == (["polish", "first"], "as built\n")
    seen = "permission-denied" in json.dumps(stage.calls[-1])
    assert seen == (name not in SILENT_ON_A_JUDGES_DENIAL)
    if refused := getattr(stage.cli, "REFUSED_A_BUILDER", None):
        fleet.add_job(agent=["first", "lax"])
        head = shop.head
        stage.loops(("run", "polish"), [*refused, {"text": "I may not."}], expect=1)
        assert (stage.steps[2:], shop.head, shop.branches) == (["build permission-denied"], head, [])
    record_property("remark", "seen" if seen else "seen in a build" if refused else "unseen")


def test_fallback_to_a_second_account_starts_clean_and_costs_no_attempt(fleet, stage):
    shop = fleet.add_repo()
    fleet.add_job(agent=["first", "second"], limits={"attempts": 1})
    quota = {"status": 429, "headers": {"retry-after": "7200"}, "for_key": KEYS["FIRST_KEY"]}
    first = [*stage.cli.shell("touch half-done && echo left-$((6*7))"), quota]
    done = stage.loops(("run", "polish"), first, stage.does(f"test -e half-done || echo clean-$((6*7)); {GOOD_EDIT}"))
    assert (stage.steps, [call["agent"] for call in stage.calls]) == (
        ["build agent-quota", "build"],
        ["first", "second"],
    )
    assert ["left-42" in done.turns[1], "left-42" in done.turns[-1], "clean-42" in done.turns[-1]] == [
        True,
        False,
        True,
    ]
    assert KEYS["SECOND_KEY"] in json.dumps(done.requests[-1]["headers"])
    assert (shop.read("value.txt"), "half-done" in shop.files()) == ("new\n", False)
    assert list(fleet.state["rests"]) == ["FIRST_KEY"]


def test_specialist_takes_the_step_and_after_failing_gives_way_to_the_bundled_skill(fleet, stage):
    skill = "---\nname: house\ndescription: Ours.\nmetadata:\n  loop-steps: build\n---\n\nFollow house rule 7.\n"
    shop = fleet.add_repo(files={".agents/skills/house/SKILL.md": skill, BACKLOG: "- [ ] One\n- [ ] Two\n"})
    fleet.add_job(agent="first", limits={"tasks": 1, "attempts": 1})
    sent = stage.loops(("run", "polish"), stage.does("echo bad > value.txt"), expect=1).sent
    sent += stage.loops(("run", "polish"), stage.does(GOOD_EDIT)).sent
    assert (having("Follow house rule 7", sent), having("Build one change", sent)) == ([0], [1])
    [special], [bundled] = (run["tasks"][0]["skills"] for run in fleet.records)
    assert (special["title"], special["reason"], special["failed"]) == ("house", "declared", True)
    assert (bundled["reason"], "failed-last-use" in json.dumps(bundled["passed_over"])) == ("bundled", True)
    assert shop.read("value.txt") == "new\n"


def test_inspection_edits_nothing_although_the_model_tries(fleet, stage):
    shop = fleet.add_repo(files={"value.txt": "stale since 1999\n"})
    head, goal = shop.head, {"with": {"goal": "Values must be current."}}
    fleet.add_job("false", "audit", source="repos", steps=["inspect"], agent="first", **goal)
    finding = {"title": "It is old", "evidence": "Dated.", "file": "value.txt", "quote": "stale since"}
    tries = stage.tries_to_write("stale since 1999")
    done = stage.loops(("run", "audit"), tries + answer({"findings": [finding], "not_covered": "The rest."}))
    assert_it_still_read("stale since 1999", done)
    assert ("Values must be current." in done.sent[0], shop.head, shop.branches) == (True, head, [])
    [report] = written(fleet, "reports").values()
    assert "**verified**: `It is old` in `value.txt:1`" in report
    assert outcomes(fleet.records[-1]) == [("shop", "delivered")]
