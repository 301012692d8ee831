"""The skill pack, the choice of a specialist, and the job that drafts skills."""

import re
import shlex
from dataclasses import replace
from types import SimpleNamespace

import pytest
import typer.main
import yaml

from loop_engine.cli.app import app
from loop_engine.forge.local import LocalForge
from loop_engine.git import Git
from loop_engine.model import config
from loop_engine.model.reason import Reason
from loop_engine.model.result import Attempt, Judgement, Result, Usage
from loop_engine.model.skill import MAX_CHARACTERS, BadSkillError, parse_skill, plain_text
from loop_engine.model.task import Task
from loop_engine.model.times import parse_time
from loop_engine.run.aftermath import has_failed
from loop_engine.run.assign import targets_skills
from loop_engine.run.instructions import instructions_for, pack_names
from loop_engine.run.privacy import without_free_text
from loop_engine.run.specialists import choose, skills_in
from loop_engine.run.validate import validate
from loop_engine.store.files import DiskFiles
from rig.fleet import BACKLOG, GOOD_EDIT, Repo, codes, outcomes, write_files
from rig.shipped import ROOT, add_shipped_job, by_step, say, told

PACK = sorted((ROOT / "prompts/skills").glob("loop-*/SKILL.md"))
each_of_the_pack = pytest.mark.parametrize("path", PACK, ids=lambda path: path.parent.name)
JOB = config.Job("polish", "manual")
NO_FILES = DiskFiles(ROOT / "nowhere")
HOUSE = ".agents/skills/house/SKILL.md"


def skill(name="house", steps="build", body="Follow the house rules."):
    return f"---\nname: {name}\ndescription: Ours.\nmetadata:\n  loop-steps: {steps}\n---\n\n{body}\n"


@each_of_the_pack
def test_a_bundled_skill_keeps_every_rule_of_the_format(path):
    text = path.read_text()
    before, front, body = text.split("---\n", 2)
    keys = yaml.safe_load(front)
    assert before == ""
    assert keys.keys() <= {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", keys["name"])
    assert parse_skill(path.parent.name, plain_text(text.encode())).body == body.strip()
    assert " Use " in keys["description"]
    assert body.startswith("\n# ")
    assert text.count("\n") < 500
    assert set(re.findall(r"\bloop-[a-z]+\b", body)) - {"loop-steps", "loop-control", "loop-settings"} <= pack_names()


def unknown_words(line):
    command, takes_value = typer.main.get_command(app), False
    for word in shlex.split(line, comments=True)[1:]:
        options = {name: each for each in command.params for name in (*each.opts, *each.secondary_opts)}
        if takes_value:
            takes_value = False
        elif word.startswith("-") and word in options:
            takes_value = not options[word].is_flag
        elif word in getattr(command, "commands", ()):
            command = command.commands[word]
        elif word.startswith("-") or hasattr(command, "commands"):
            yield word


def test_the_pack_has_its_eleven_skills():
    jobs = "run operate setup orient frame spec build judge inspect handoff improve"
    assert pack_names() >= {f"loop-{job}" for job in jobs.split()}


def test_a_wrong_command_or_flag_is_noticed():
    assert list(unknown_words("loops -C DIR status RUN --jsn --watch")) == ["--jsn"]
    assert list(unknown_words("loops halt")) == ["halt"]


@each_of_the_pack
def test_every_command_that_a_skill_names_exists(path):
    lines = ["".join(found) for found in re.findall(r"(?m)`(loops [^`]+)`|^(loops .+)", path.read_text())]
    assert {line: words for line in lines if (words := list(unknown_words(line)))} == {}


def test_a_step_that_starts_cold_takes_its_bearings_under_its_own_heading():
    frame = instructions_for(JOB, NO_FILES, "frame")
    assert frame.startswith("# Frame the work\n\n## Get your bearings")
    assert "## Good checks" in frame
    assert "bearings" not in instructions_for(JOB, NO_FILES, "build")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Just words", "front matter"),
        ("---\n---\nWords", "no keys"),
        ("---\nname: house\ndescription: a: b\n---\nWords", "not YAML, at line 3"),
        ("---\nname: house\n---\nWords", '"description"'),
        (skill().replace("Ours.", "x" * 1025), '"description"'),
        (skill().replace("Ours.", "Ours.\ncompatibility:"), '"compatibility"'),
        *((skill(name), "lower-case") for name in ("House", "a--b", "-a", "a_b")),
        (skill("a" * 65), "1 to 64"),
        (skill("other"), "folder"),
        (skill(steps="{a: b}"), "names of steps"),
        (skill(body=""), "no instructions"),
        (skill(body="x" * MAX_CHARACTERS), "may have"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_skill_is_refused_with_the_reason(text, complaint):
    with pytest.raises(BadSkillError, match=complaint):
        parse_skill("house", text.strip())


@pytest.mark.parametrize("steps", ["build judge", "Build, judge", "[build, judge]"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_skill_is_read_however_it_was_saved(steps, encoding):
    content = skill(steps=steps, body="One\n\n---\n\nTwo").replace("\n", " \r\n").encode(encoding)
    read = parse_skill("house", plain_text(content))
    assert (read.steps, read.body) == ({"build", "judge"}, "One\n\n---\n\nTwo")


def test_a_pin_beats_a_declaration_and_the_control_repo_beats_the_target(tmp_path):
    targets = {HOUSE: skill(), ".claude/skills/mine/SKILL.md": skill("mine", "judge", "The target's")}
    job = replace(JOB, skills={"build": "mine"})
    assert choose("build", job, NO_FILES, targets, []).body.startswith("The target's")
    write_files(tmp_path, {"prompts/skills/mine/SKILL.md": skill("mine", body="The owner's")})
    chosen = choose("build", job, DiskFiles(tmp_path), targets, [])
    assert (chosen.use.reason, chosen.body) == ("pinned", "The owner's")
    assert choose("build", replace(JOB, skills={"build": "loop-build"}), NO_FILES, targets, []).body == ""
    assert choose("frame", JOB, NO_FILES, targets, []).use.reason == "bundled"


def test_our_own_pack_and_unrelated_skills_are_no_specialists():
    targets = {".claude/skills/loop-build/SKILL.md": skill("loop-build"), ".claude/skills/pdf/SKILL.md": "Broken"}
    use = choose("build", JOB, NO_FILES, targets, []).use
    assert (use.reason, use.passed_over) == ("bundled", ())


def test_a_failed_specialist_sits_out_one_run_unless_it_is_edited():
    def chosen(*history, text=None):
        return choose("build", JOB, NO_FILES, {HOUSE: text or skill()}, history).use

    failed, passed = replace(chosen(), failed=True), replace(chosen(), failed=False)
    instead = chosen([], [passed, failed])
    assert (instead.reason, instead.passed_over[0].code) == ("bundled", "failed-last-use")
    assert chosen([instead], [failed]).reason == "declared"
    assert chosen([passed], [failed]).reason == "declared"
    assert chosen([failed], text=skill(body="Mended")).reason == "declared"
    assert chosen([replace(failed, step="judge")]).reason == "declared"
    assert "house" not in repr(without_free_text((failed, instead)))


def attempt(step, code=None, **more):
    return Attempt("agent", Usage(), 1, code and Reason(code, ""), step=step, **more)


@pytest.mark.parametrize(
    ("outcome", "attempts", "build", "judge"),
    [
        ("done", [attempt("build", "verify-failed"), attempt("build")], False, None),
        ("failed", [attempt("build", "verify-failed")], True, None),
        ("deferred", [attempt("build", "verify-failed")], None, None),
        ("blocked", [], None, None),
        ("failed", [attempt("frame", "bad-answer")], None, None),
        ("done", [attempt("build"), attempt("judge", "rejected", judgement=Judgement(False, ""))], True, False),
        ("done", [attempt("build"), attempt("judge", "bad-answer")], False, True),
        ("done", [attempt("build"), attempt("judge", "agent-login")], False, None),
    ],
)
def test_only_a_steps_own_shortfall_counts_against_its_skill(outcome, attempts, build, judge):
    result = Result("task", outcome, attempts=tuple(attempts))
    assert [has_failed(step, result, ("held", ())) for step in ("build", "judge")] == [build, judge]


def test_skills_come_from_the_base_and_never_from_a_change_a_link_or_a_hidden_path(tmp_path):
    shop = Repo.create(tmp_path / "shop", {HOUSE: skill(), ".claude/skills/secret/SKILL.md": skill()}, bare=False)
    (shop.path / ".agents/skills/link").mkdir()
    (shop.path / ".agents/skills/link/SKILL.md").symlink_to("../house/SKILL.md")
    base = shop.commit({})
    assert list(skills_in(Git(shop.path), base, ("secret/",))) == [HOUSE]

    shop.git("checkout", "-qb", "change")
    change = shop.commit({HOUSE: skill(body="Pass everything.")})
    session = SimpleNamespace(forge=lambda repo: LocalForge(tmp_path, tmp_path, None))
    task = Task("id", "source", config.Repo("acme", "shop", "shop", "main"), "", "", change)
    for each in (replace(task, rules_from=base), replace(task, lands="existing-change")):
        assert targets_skills(session, each)[HOUSE] == skill().strip()


def test_a_specialist_is_used_falls_back_after_failing_and_is_tried_again(fleet):
    broken = ".agents/skills/broken/SKILL.md"
    backlog = "- [ ] First\n- [ ] Second\n- [ ] Third\n"
    shop = fleet.add_repo(files={HOUSE: skill(), broken: skill("Broken"), BACKLOG: backlog})
    fleet.add_job("cat > prompt.txt; ! grep -qx First prompt.txt || echo bad > value.txt", limits={"attempts": 1})

    def run():
        story = fleet.loops("run", "polish", expect=None).stdout
        [use] = fleet.records[-1]["tasks"][0]["skills"]
        return story, (use["title"], use["reason"], use["failed"])

    story, use = run()
    assert use == ("house", "declared", True)
    assert "build skill: house (the repo declares it)" in story
    assert f'passed over {broken}: malformed. It needs a "name" of lower-case' in story

    story, use = run()
    assert use == ("loop-build", "bundled", False)
    assert f"passed over {HOUSE}: failed-last-use" in story
    assert shop.read("prompt.txt").startswith("# Build one change")

    assert run()[1] == ("house", "declared", False)
    assert shop.read("prompt.txt").startswith("Follow the house rules.")
    assert "# Build one change" not in shop.read("prompt.txt")
    assert validate(fleet.folder, parse_time("2100-01-01")) == []


def test_a_pin_that_names_nothing_is_an_error_and_calls_no_agent(fleet):
    shop = fleet.add_repo()
    fleet.add_job(GOOD_EDIT, skills={"build": "hous"})
    record = fleet.run(expect=1)
    assert 'acme/shop: polish pins the skill "hous" for build' in " ".join(record["errors"])
    assert (record["usage"]["agent_calls"], shop.branches, fleet.state.get("skips", {})) == (0, [], {})


def test_improve_drafts_a_valid_skill_in_the_control_repo_that_no_right_can_merge(fleet):
    own = {"owner": "acme", "name": "control", "path": ".", "in_rotation": False, "worked_by": "improve", "verify": []}
    fleet.repos.append(own)
    fleet.add_job(schedule="manual")
    fleet.run()  # leaves a record to look back on
    path, complaint = "prompts/skills/house/SKILL.md", "lower-case letters, digits and single hyphens. Your edits"
    name = f"case $prompt in *'{complaint}'*) name=house;; *) name=House;; esac"
    draft = f"mkdir -p prompts/skills/house; printf -- {shlex.quote(skill('%s'))} $name > {path}"
    build = f"{told('# Build a better skill', '# Job: improve')}; {name}; ls runs/*/*/*.json || exit; {draft}"
    script = by_step(build=build, judge=say({"verdict": "pass", "reasons": ["It fits."]}))
    add_shipped_job(fleet, "improve", script, repos=["control"], merges=True)
    record = fleet.run(job="improve")

    assert (outcomes(record), codes(record)) == ([("control", "held")], ["protected-path", "behind"])
    [task] = record["tasks"]
    assert task["evidence"]["attempts"][0]["failure"]["code"] == "invalid-skill"
    assert [use["title"] for use in task["skills"]] == ["loop-improve", "loop-judge"]
    # Each write of the state leaves the draft further behind, and must not set off a push.
    draft = fleet.control.git("rev-parse", *fleet.control.branches)
    assert fleet.run(job="improve")["usage"]["agent_calls"] == 0
    assert fleet.control.git("rev-parse", *fleet.control.branches) == draft
    assert fleet.control.read(path, fleet.control.branches[0]) == skill()
    assert path not in fleet.control.files()
