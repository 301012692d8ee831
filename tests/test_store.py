import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from loop_engine.git import Git, GitError
from loop_engine.store.repo import Store, StoreError
from rig.fleet import ACME, Repo, git, write_files

INCREMENT = """
import sys
from pathlib import Path
from loop_engine.store.repo import Store
store = Store(Path(sys.argv[1]))
print(flush=True)
sys.stdin.read()
store.write("count", lambda draft: draft.put("n", b"%d" % (int(draft.files.read("n") or 0) + 1)))
"""
CLAIM = """
import sys
from pathlib import Path
from loop_engine.model.times import parse_time
from loop_engine.run.claim import BusyError, start_run
from loop_engine.run.clock import Clock
from loop_engine.run.jobs import read_control
from loop_engine.run.session import open_session
with open_session(Path(sys.argv[1]), Clock.starting_at(parse_time("2026-06-01T02:00"))) as session:
    [job] = read_control(session).schedule.loops
    print(flush=True)
    sys.stdin.read()
    try:
        print("won" if start_run(session, job, scheduled=True) else "lost")
    except BusyError:
        print("lost")
"""


def clone(remote, folder):
    git(remote.path, "clone", "-q", ".", folder)
    return Repo(folder)


def race(script, folders):
    """Starts them all, waits until each is ready, then lets them go together."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script, folder], **pipes) for folder in folders]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()
    answers = [process.stdout.read().strip() for process in processes]
    assert [process.wait() for process in processes] == [0] * len(processes)
    return answers


def test_40_writers_that_make_the_same_change_all_count(tmp_path):
    remote = Repo.create(tmp_path / "remote", {"n": "0"})
    race(INCREMENT, [clone(remote, tmp_path / str(number)).path for number in range(40)])
    assert remote.read("n") == "40"


def test_writers_in_one_folder_with_no_remote_take_turns(tmp_path):
    control = Repo.create(tmp_path / "control", {"n": "0"}, bare=False)
    race(INCREMENT, [control.path] * 8)
    assert (control.read("n"), (control.path / "n").read_text(), control.git("status", "-s")) == ("8", "8", "")


def test_of_10_that_claim_one_slot_exactly_one_wins(fleet):
    fleet.add_job()
    remote = fleet.add_remote()
    answers = race(CLAIM, [clone(remote, fleet.root / str(number)).path for number in range(10)])
    assert sorted(answers) == ["lost"] * 9 + ["won"]


def hook(repo, name, script):
    path = repo.path / "hooks" / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def test_a_push_that_landed_but_reported_failure_is_not_made_again(tmp_path):
    remote = Repo.create(tmp_path / "remote", {"n": ""})
    hook(remote, "reference-transaction", '[ "$1" != committed ] || kill -9 $PPID')
    store = Store(clone(remote, tmp_path / "clone").path)
    store.write("count", lambda draft: draft.put("n", draft.files.read("n") + b"x"))
    assert remote.read("n") == "x"


def time_out(monkeypatch, command, times):
    """The command takes effect, and its answer never comes."""
    call, left = Git.call, list(range(times))

    def late(git, *args, **options):
        done = call(git, *args, **options)
        if args[0] == command and left:
            left.pop()
            raise GitError(f"git {command} gave no answer")
        return done

    monkeypatch.setattr(Git, "call", late)
    monkeypatch.setattr("time.sleep", lambda seconds: None)


@pytest.mark.parametrize("command", ["fetch", "push"])
def test_a_call_that_timed_out_is_one_failed_try(tmp_path, monkeypatch, command):
    remote = Repo.create(tmp_path / "remote", {"n": ""})
    time_out(monkeypatch, command, 1)
    Store(clone(remote, tmp_path / "clone").path).write(
        "count", lambda draft: draft.put("n", draft.files.read("n") + b"x")
    )
    assert remote.read("n") == "x"


def test_a_remote_that_never_answers_is_the_stores_error(tmp_path, monkeypatch):
    remote = Repo.create(tmp_path / "remote", {"n": ""})
    time_out(monkeypatch, "fetch", 99)
    with pytest.raises(StoreError, match="no answer"):
        Store(clone(remote, tmp_path / "clone").path).head()


def test_a_refused_push_is_not_retried(tmp_path):
    remote = Repo.create(tmp_path / "remote", {"n": ""})
    hook(remote, "pre-receive", "echo try >> tries; echo GH006: protected >&2; exit 1")
    with pytest.raises(StoreError, match="GH006"):
        Store(clone(remote, tmp_path / "clone").path).write("count", lambda draft: draft.put("n", b"1"))
    assert (remote.path / "tries").read_text() == "try\n"


def test_a_write_keeps_unknown_keys_their_order_and_their_spelling(tmp_path):
    written = json.loads((ACME / "state.json").read_text()) | {"théirs": {"z": None, "a": 1}}
    control = Repo.create(tmp_path / "control", {"state.json": written}, bare=False)
    Store(control.path).write("move", lambda draft: setattr(draft.state, "rotation_cursor", 4))
    assert (
        control.read("state.json") == json.dumps(written | {"rotation_cursor": 4}, indent=2, ensure_ascii=False) + "\n"
    )


def test_a_write_with_no_remote_keeps_uncommitted_edits_and_commits_none_of_them(tmp_path):
    control = Repo.create(tmp_path / "control", {"state.json": {"version": 2}, "a.md": "one"}, bare=False)
    write_files(control.path, {"state.json": {"version": 2, "mine": 1}, "a.md": "two", "b.md": "new"})
    control.git("add", "b.md")
    Store(control.path).write("move", lambda draft: setattr(draft.state, "rotation_cursor", 4))
    assert json.loads(control.read("state.json")) == {"version": 2, "rotation_cursor": 4}
    assert json.loads((control.path / "state.json").read_text()) == {"version": 2, "rotation_cursor": 4, "mine": 1}
    assert control.git("status", "-s").split() == ["M", "a.md", "A", "b.md", "M", "state.json"]


@pytest.fixture
def remote(fleet):
    shutil.copytree(ACME, fleet.folder, dirs_exist_ok=True)
    fleet.control.commit({})
    return fleet.add_remote()


def with_note(index, text, source=ACME):
    registry = json.loads((source / "registry.json").read_text())
    registry["repos"][index]["notes"] = text
    return {"registry.json": registry}


def commit_state(fleet, expect=0):
    done = fleet.loops("commit-state", "-m", "My edit", expect=expect)
    assert not [
        name for name in ("rebase-merge", "rebase-apply", "MERGE_HEAD") if (fleet.folder / ".git" / name).exists()
    ]
    return done


def test_edits_to_different_repos_both_survive_and_the_base_is_refreshed(fleet, remote):
    remote.commit(with_note(0, "theirs") | {"prompts/creative.md": None})
    write_files(
        fleet.folder, with_note(1, "mine") | {"prompts/new.md": "New\n", "prompts/README.md": None, ".env": "x"}
    )
    assert ".env" in commit_state(fleet).stdout
    assert [repo["notes"] for repo in json.loads(remote.read("registry.json"))["repos"][:2]] == ["theirs", "mine"]
    assert {"prompts/new.md"} == {"prompts/new.md", "prompts/README.md", ".env"} & set(remote.files())
    assert (fleet.control.head, fleet.control.git("status", "-s")) == (remote.head, "?? .env")
    write_files(fleet.folder, with_note(1, "mine again", fleet.folder))
    commit_state(fleet)
    assert json.loads(remote.read("registry.json"))["repos"][1]["notes"] == "mine again"


@pytest.mark.parametrize(
    ("theirs", "mine", "says"),
    [
        (with_note(0, "theirs"), with_note(0, "mine"), '$.repos["acme/common-lib"].notes: yours is "mine"'),
        ({"prompts/README.md": "theirs"}, {"prompts/README.md": "mine"}, "prompts/README.md"),
        ({"a": ""}, {"registry.json": '{"version": 2,}'}, "trailing comma"),
        ({"a": ""}, {"registry.json": {"version": 2, "repos": [{"name": "x"}]}}, '"owner" is missing'),
    ],
)
def test_on_a_conflict_or_an_error_nothing_is_pushed_and_the_edit_stays(fleet, remote, theirs, mine, says):
    head = remote.commit(theirs)
    write_files(fleet.folder, mine)
    before = fleet.control.git("diff", "HEAD")
    assert says in commit_state(fleet, expect=1).stderr
    assert (remote.head, fleet.control.git("diff", "HEAD")) == (head, before)


@pytest.mark.parametrize("name", ["registry.json", "schedule.json", "loop-settings.json", "state.json"])
def test_the_repair_of_a_file_that_was_committed_broken_is_pushed(fleet, remote, name):
    whole = (ACME / name).read_text()
    remote.commit({name: whole.replace("{", "{,", 1)})
    fleet.control.git("pull", "--quiet", "--ff-only", "origin", "main")
    remote.commit({"prompts/new.md": "Meanwhile"})
    write_files(fleet.folder, {name: whole})
    commit_state(fleet)
    assert (remote.read(name), remote.read("prompts/new.md")) == (whole, "Meanwhile")


def test_two_different_repairs_conflict(fleet, remote):
    whole = (ACME / "registry.json").read_text()
    remote.commit({"registry.json": whole.replace("{", "{,", 1)})
    fleet.control.git("pull", "--quiet", "--ff-only", "origin", "main")
    head = remote.commit({"registry.json": whole.replace("{", '{"a": 1,', 1)})
    write_files(fleet.folder, {"registry.json": whole})
    assert "registry.json: both sides changed" in commit_state(fleet, expect=1).stderr
    assert remote.head == head


def test_an_edit_that_has_no_effect_is_pushed_with_a_warning(fleet, remote):
    write_files(fleet.folder, {"loop-settings.json": {"version": 3, "auto_merge": False}})
    [warning] = commit_state(fleet).stderr.splitlines()
    assert '"auto_merge" has no effect here' in warning
    assert "auto_merge" in remote.read("loop-settings.json")


def test_renaming_a_paused_job_is_pushed_with_a_warning(fleet):
    fleet.add_job()
    fleet.loops("stop", "polish")
    schedule = fleet.folder / "schedule.json"
    schedule.write_text(schedule.read_text().replace('"polish"', '"tidy"'))
    assert "no longer paused" in commit_state(fleet).stderr


def test_commits_that_were_never_pushed_are_pushed_with_their_history(fleet, remote):
    remote.commit(with_note(0, "theirs"))
    fleet.control.commit(with_note(1, "mine"), message="Committed by hand")
    commit_state(fleet)
    assert "Committed by hand" in remote.subjects()
    assert [repo["notes"] for repo in json.loads(remote.read("registry.json"))["repos"][:2]] == ["theirs", "mine"]


@pytest.mark.parametrize(
    "break_it", [lambda remote: hook(remote, "pre-receive", "exit 1"), lambda r: shutil.rmtree(r.path)]
)
def test_it_never_exits_0_without_having_pushed(fleet, remote, break_it):
    break_it(remote)
    write_files(fleet.folder, with_note(1, "mine"))
    commit_state(fleet, expect=1)
    assert '"mine"' in (fleet.folder / "registry.json").read_text()


def test_the_first_commit_reaches_an_empty_remote(fleet):
    remote = Repo.create(fleet.root / "remote", {})
    fleet.control.git("remote", "add", "origin", remote.path)
    write_files(
        fleet.folder, {"schedule.json": {"version": 2, "loops": []}, "registry.json": {"version": 2, "repos": []}}
    )
    commit_state(fleet)
    assert (remote.files(), fleet.control.git("status", "-s")) == (["registry.json", "schedule.json"], "")


def test_the_script_runs_in_the_callers_folder(fleet, remote):
    write_files(fleet.folder, {"KILLSWITCH": "", "json.py": "raise SystemExit('imported from the folder')"})
    subprocess.run([Path(__file__).parents[1] / "scripts/commit-state", "-m", "Stop"], cwd=fleet.folder, check=True)
    assert "KILLSWITCH" in remote.files()


def test_a_folder_inside_another_repo_is_no_control_repo(fleet):
    fleet.add_job()
    fleet.folder = fleet.folder / "inner"
    fleet.folder.mkdir()
    assert "not the top of a git repo" in fleet.loops("run", "polish", expect=2).stderr


@pytest.mark.parametrize("has_remote", [True, False])
def test_the_state_does_not_follow_the_owner_to_another_branch(fleet, has_remote):
    fleet.add_job()
    holder = fleet.add_remote() if has_remote else fleet.control
    fleet.control.git("branch", "draft")
    fleet.loops("--now", "2026-06-01T02:00Z", "tick")
    fleet.control.git("switch", "draft")
    fleet.loops("--now", "2026-06-01T03:00Z", "tick")
    fleet.loops("--now", "2026-06-02T03:00Z", "tick")
    assert len([path for path in holder.files() if path.startswith("runs/")]) == 2
    assert (len(fleet.control.subjects("draft")), fleet.control.git("status", "-s")) == (1, "")


def test_an_untracked_file_in_the_way_stops_the_push_and_an_unstaged_one_leaves_the_remote(fleet, remote):
    head = remote.commit({"NOTES.md": "theirs"})
    write_files(fleet.folder, {"NOTES.md": "mine", ".gitignore": "prompts/README.md\n"})
    fleet.control.git("rm", "--cached", "prompts/README.md")
    assert "NOTES.md" in commit_state(fleet, expect=1).stderr
    assert remote.head == head
    (fleet.folder / "NOTES.md").unlink()
    commit_state(fleet)
    assert ("prompts/README.md" in remote.files(), (fleet.folder / "prompts/README.md").exists()) == (False, True)
