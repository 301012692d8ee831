import json
import os
import shutil
import signal
from itertools import count

import pytest

from loop_engine.errors import CannotStartError, LoopError
from loop_engine.setup.skills.health import check_skills
from loop_engine.setup.skills.install import apply
from loop_engine.setup.skills.pack import Content, read_pack
from loop_engine.setup.skills.plan import plan_install
from loop_engine.setup.skills.receipt import BACKUPS, RECEIPT
from loop_engine.setup.skills.rollback import roll_back
from loop_engine.setup.skills.target import Target
from rig import discovery

BUILD, JUDGE = ".claude/skills/loop-build/SKILL.md", ".claude/skills/loop-judge/SKILL.md"
OLD = {f"loop-{name}/SKILL.md": Content(name.encode(), 0o644) for name in ("build", "judge", "retired")}
NEW = {
    "loop-build/SKILL.md": Content(b"newer", 0o644),
    "loop-build/scripts/check": Content(b"#!/bin/sh", 0o755),
    "loop-judge/SKILL.md": OLD["loop-judge/SKILL.md"],
}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def tree(root):
    return {str(p.relative_to(root)): (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in root.rglob("*")}


def install(root, pack=OLD, approve=(), harness="claude"):
    plan = plan_install(Target.at(root), harness, pack, approve)
    if plan.can_apply:
        apply(Target.at(root), plan)
    return {step.path: step.action for step in plan.steps}


def rollback(root):
    return roll_back(Target.at(root))


def health(project, home):
    return [(each.level, each.text) for each in check_skills(project, {"HOME": str(home)})]


def test_a_person_plans_approves_installs_checks_and_rolls_back(fleet, project):
    put(project / BUILD, "mine")
    before = tree(project)
    command = ("skills", "install", "--harness", "claude", "--target", str(project))
    assert f"--approve {BUILD}" in fleet.loops(*command, "--apply", expect=1).stderr
    assert "Globs" in fleet.loops(*command, "--apply", "--approve", ".claude/skills/*/SKILL.md", expect=2).stderr
    assert f"replace  {BUILD}" in fleet.loops(*command, "--approve", BUILD).stdout
    assert tree(project) == before

    done = json.loads(fleet.loops(*command, "--apply", "--approve", str(project / BUILD), "--json").stdout)
    assert (project / done["backups"][BUILD]).read_text() == "mine"
    assert all((project / ".claude/skills" / path).read_bytes() == each.data for path, each in read_pack().items())
    installed = tree(project)
    assert "/loop-build fix" in fleet.loops(*command, "--apply").stdout
    assert tree(project) == installed

    assert "are as installed" in fleet.loops("-C", str(project), "doctor").stdout
    (project / JUDGE).unlink()
    assert JUDGE in fleet.loops("-C", str(project), "doctor", expect=1).stdout
    assert json.loads(fleet.loops("skills", "rollback", "--target", str(project), "--json").stdout)["restored"] == [
        BUILD
    ]
    assert tree(project) == before


def test_rollback_undoes_every_install_of_every_pack_and_harness(project):
    put(project / BUILD, "mine")
    (project / BUILD).chmod(0o600)
    put(project / JUDGE, "judge")  # equal, and so never ours
    (project / ".agents").mkdir()
    before = tree(project)
    install(project, approve=[BUILD])
    install(project, harness="codex")
    assert set(install(project, harness="qwen").values()) == {"same"}
    assert install(project, NEW)[BUILD] == "differs"
    assert (project / BUILD).read_text() == "build"
    install(project, NEW, [BUILD])
    assert not (project / ".claude/skills/loop-retired").exists()
    assert os.access(project / ".claude/skills/loop-build/scripts/check", os.X_OK)
    undone = rollback(project)
    assert (undone.installs, undone.kept, tree(project)) == (4, [], before)
    assert rollback(project).installs == 0


def test_rollback_lists_what_it_leaves_and_can_finish_later(project):
    put(project / BUILD, "mine")
    install(project, approve=[BUILD])
    put(project / BUILD, "edited")
    put(project / ".claude/skills/loop-judge/notes.md", "notes")
    undone = rollback(project)
    [kept] = undone.kept
    assert (kept.path, (project / BUILD).read_text(), (project / kept.backup).read_text()) == (BUILD, "edited", "mine")
    assert undone.kept_folders == [".claude/skills/loop-judge"]
    assert health(project, project) == []
    (project / BUILD).unlink()
    assert rollback(project).restored == [BUILD]
    assert (project / BUILD).read_text() == "mine"


def test_a_damaged_backup_is_not_restored(project):
    put(project / BUILD, "mine")
    install(project, approve=[BUILD])
    next((project / BACKUPS).iterdir()).write_text("other")
    assert "damaged" in rollback(project).kept[0].reason
    assert (project / BUILD).read_text() == "build"


LEVELS = [".claude", ".claude/skills", ".claude/skills/loop-build", BUILD, ".loop-skills", BACKUPS, RECEIPT]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("into", ["outside", "project/.git"])
def test_no_symlink_is_followed_out(tmp_path, project, level, into):
    put(project / BUILD, "mine")
    install(project, approve=[BUILD])
    (tmp_path / into).mkdir()
    (project / level).rename(tmp_path / into / "moved")
    (project / level).symlink_to(tmp_path / into / "moved")
    before, outside = tree(tmp_path), tree(tmp_path / into)
    if level in (".loop-skills", RECEIPT):
        for act in (install, rollback):
            with pytest.raises(CannotStartError, match="symlink"):
                act(project)
    else:
        assert "blocked" in install(project, NEW, [BUILD]).values()
        assert tree(tmp_path) == before
        assert "symlink" in rollback(project).kept[0].reason
    assert tree(tmp_path / into) == outside


@pytest.mark.parametrize(("link", "to"), [(".claude/skills", "../docs"), (".claude/skills/loop-build", "../../docs")])
def test_a_link_does_not_let_a_receipt_reach_the_rest_of_the_project(project, link, to):
    install(project)
    (project / link).rename(project / "docs")
    (project / link).symlink_to(to)
    before = tree(project / "docs")
    assert "symlink" in rollback(project).kept[0].reason
    assert tree(project / "docs") == before


@pytest.mark.parametrize(("link", "to"), [(".claude", ".agents"), (".claude/skills", "../.agents/skills")])
def test_two_skill_folders_may_be_one_by_a_link(project, link, to):
    (project / ".agents/skills").mkdir(parents=True)
    (project / link).parent.mkdir(exist_ok=True)
    (project / link).symlink_to(to)
    before = tree(project)
    install(project)
    install(project, NEW, [".agents/skills/loop-build/SKILL.md"], "opencode")
    assert not rollback(project).kept
    assert tree(project) == before


@pytest.mark.parametrize(
    "path",
    ["../victim", "{tmp}/victim", "README.md", ".claude/skills/a/../../../README.md", ".claude/skills/a/.git/config"],
)
@pytest.mark.parametrize("key", ["changes", "folders"])
def test_a_receipt_can_name_only_skills(tmp_path, project, path, key):
    install(project)
    put(tmp_path / "victim", "build")
    put(project / "README.md", "build")
    receipt, path = json.loads((project / RECEIPT).read_text()), path.format(tmp=tmp_path)
    [entry] = receipt["installs"]
    entry[key].append(path if key == "folders" else entry["changes"][0] | {"path": path})
    put(project / RECEIPT, json.dumps(receipt))
    before = tree(tmp_path)
    with pytest.raises(CannotStartError, match=key):
        rollback(project)
    assert tree(tmp_path) == before
    assert health(project, project)[0][0] == "problem"


def at_write(patch, number, trouble):
    """Just before that file takes its place."""
    calls, fsync = count(1), os.fsync
    patch.setattr(os, "fsync", lambda descriptor: trouble() if next(calls) == number else fsync(descriptor))


def disk_full():
    raise OSError(28, "No space left on device")


WRITES = 6  # the receipt, two backups, two files, the receipt


@pytest.mark.parametrize("number", range(1, WRITES + 1))
def test_a_failure_at_any_write_undoes_that_install_alone(project, monkeypatch, number):
    install(project)
    before = tree(project)
    at_write(monkeypatch, number, disk_full)
    with pytest.raises(LoopError, match=r"No space left.*It was undone"):
        install(project, NEW, [BUILD])
    assert tree(project) == before


def signalled(stop, number, act):
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            at_write(pytest.MonkeyPatch(), number, lambda: signal.raise_signal(stop))
            act()
            os._exit(0)
        finally:
            os._exit(130)
    assert os.waitpid(child, 0)[1] != 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_undoes_the_install(project, stop):
    put(project / BUILD, "mine")
    before = tree(project)
    signalled(stop, 4, lambda: install(project, approve=[BUILD]))
    assert tree(project) == before


@pytest.mark.parametrize("number", range(1, WRITES + 1))
@pytest.mark.parametrize("finished", [False, True])
def test_a_killed_install_can_be_finished_or_rolled_back(project, number, finished):
    put(project / BUILD, "mine")
    before = tree(project)
    signalled(signal.SIGKILL, number, lambda: install(project, approve=[BUILD]))
    assert number == 1 or "did not finish" in health(project, project)[0][1]
    if finished:
        install(project, approve=[BUILD])
        assert (project / BUILD).read_text() == "build"
        assert "did not finish" not in str(health(project, project))
    assert not rollback(project).kept
    assert tree(project) == before


@pytest.mark.parametrize("number", range(1, 5))
def test_a_killed_rollback_can_be_run_again(project, number):
    put(project / BUILD, "mine")
    before = tree(project)
    install(project, approve=[BUILD])
    install(project, NEW, [BUILD])
    signalled(signal.SIGKILL, number, lambda: rollback(project))
    assert not rollback(project).kept
    assert tree(project) == before


def test_doctor_reports_missing_edited_and_shadowed_skills(tmp_path, project):
    home = tmp_path / "home"
    put(home / ".codex/skills/loop-build/SKILL.md", "Claude Code does not read this")
    (project / ".git").mkdir()
    assert health(project, home) == []
    install(project, read_pack())
    install(home, read_pack())
    assert [level for level, _ in health(project / "src", home)] == ["ok", "ok"]

    shutil.rmtree(home / ".loop-skills")
    shutil.rmtree(home / ".claude")
    put(home / ".claude/skills/renamed/SKILL.md", "---\ndescription: Mine\nname: 'loop-frame'\n---\n")
    (project / BUILD).unlink()
    put(project / JUDGE, "edited")
    missing, edited, shadowed = (text for _, text in health(project, home))
    assert missing == f"Skills are missing from {project}/.claude/skills. ({BUILD})"
    assert edited == f"Skills were edited in {project}/.claude/skills. ({JUDGE})"
    assert shadowed.endswith(f"others of the same name. ({home}/.claude/skills/renamed/SKILL.md)")


def test_doctor_minds_each_harness_that_shares_a_folder(tmp_path, project):
    home = tmp_path / "home"
    put(project / ".qwen/skills/loop-build/SKILL.md", "mine")
    home.mkdir()
    install(home, harness="codex")
    assert [text for _, text in health(project, home)] == [f"{home}/.agents/skills has another version of the pack."]
    install(home, harness="qwen")
    assert "Qwen Code reads others" in health(project, home)[-1][1]


def test_claude_code_tells_its_model_of_the_skills_once_they_are_installed(tmp_path):
    names = {path.split("/")[0] for path in read_pack()}
    assert discovery.discovery("claude") == dict.fromkeys(discovery.SCOPES, dict.fromkeys(names, True))
    sent = discovery.sent_to_model("claude", *discovery.places(tmp_path))
    assert not any(discovery.is_offered(name, sent) for name in names)
