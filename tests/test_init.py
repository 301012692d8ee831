import html
import json
import os
import pty
import re
import select
import subprocess
import termios
import time

import pytest
import requests

from loop_engine.model.config import Engine
from loop_engine.setup import engine
from rig.fleet import PROJECT, Repo, git, write_files

PIN = ("--engine-url", "https://example.com/loop-engine.git", "--engine-commit", "a" * 40)
ONLINE = ("init", "--control-repo", "octo/control", "--repo", "acme/shop", *PIN)
MODEL_KEY = "dummy-model-key"


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def writes(hub):
    return [each.path for each in hub.requests if each.method != "GET" and not each.path.endswith("upload-pack")]


def test_with_no_credential_it_makes_a_valid_generated_committed_folder(fleet):
    url = "https://me:hunter2@example.com/loop-engine.git"
    done = fleet.loops("init", "new", "--repo", "acme/shop", "--timezone", "Asia/Tokyo", "--engine-url", url)
    folder = fleet.folder = fleet.folder / "new"
    fleet.loops("validate")
    fleet.loops("generate", "--check")
    assert git(folder, "status", "--porcelain") == ""
    assert "Left to do" in done.stdout
    assert "claude setup-token" in done.stdout
    assert b"hunter2" not in on_disk(folder)
    schedule = json.loads((folder / "schedule.json").read_text())
    assert schedule["timezone_default"] == "Asia/Tokyo"
    assert (folder / schedule["$schema"]).is_file()
    assert "https://example.com/loop-engine.git" in (folder / "actions/setup/action.yml").read_text()


def test_it_keeps_the_owners_files_and_a_second_call_changes_nothing(fleet):
    registry = {"version": 2, "mine": 1, "repos": [{"owner": "acme", "name": "Shop", "notes": "careful"}]}
    write_files(fleet.folder, {"registry.json": registry, "prompts/polish.md": "Mine\n", "notes.txt": "private"})
    fleet.loops("init", "--repo", "acme/shop", "--repo", "acme/blog", *PIN)
    head = fleet.control.head
    fleet.loops("init", "--repo", "acme/blog", *PIN)
    assert fleet.control.head == head
    registry["repos"].append({"owner": "acme", "name": "blog"})
    assert json.loads(fleet.control.read("registry.json")) == registry
    assert (fleet.folder / "prompts/polish.md").read_text() == fleet.control.read("prompts/polish.md") == "Mine\n"
    assert "notes.txt" not in fleet.control.files()


@pytest.mark.parametrize("flags", [("--repo", "shop"), ("--timezone", "Mars/Base"), ("--engine-commit", "main")])
def test_a_bad_flag_makes_nothing(fleet, flags):
    assert flags[1] in fleet.loops("init", "new", *flags, expect=2).stderr
    assert not (fleet.folder / "new").exists()


def test_with_a_token_it_creates_one_repo_and_sets_the_secrets_once(fleet, hub):
    own = hub.add_token()
    fleet.env |= {"GH_TOKEN": own.value, "ANTHROPIC_API_KEY": MODEL_KEY}
    hub.faults.fail("POST", "/user/repos", 502, after=True)
    done = fleet.loops(*ONLINE)
    control = hub.find("octo/control")
    assert control.private
    assert writes(hub).count("/user/repos") == 1
    assert ".github/workflows/loop-polish.yml" in control.files()
    assert json.loads(control.read("schedule.json"))["control_repo"] == "octo/control"
    stored = dict(control.secrets)
    assert len(stored.pop("LOOPS_HANDOFF_KEY")) >= 32
    assert stored == {"LOOPS_GITHUB_TOKEN": hub.token.value, "ANTHROPIC_API_KEY": MODEL_KEY}
    for value in (own.value, *control.secrets.values()):
        assert value.encode() not in (done.stdout + done.stderr).encode() + on_disk(fleet.folder)
    hub.requests.clear()
    assert "All is set" in fleet.loops(*ONLINE).stdout
    assert writes(hub) == []
    before, fleet.env["ANTHROPIC_API_KEY"] = dict(control.secrets), "newer"
    fleet.loops("init", "--replace-secrets")
    assert control.secrets == before | {"ANTHROPIC_API_KEY": "newer"}


def test_it_goes_on_from_an_offline_start_and_after_a_failure(fleet, hub):
    token = fleet.env.pop("LOOPS_GITHUB_TOKEN")
    fleet.loops(*ONLINE)
    assert hub.requests == []
    fleet.env["GH_TOKEN"] = token
    hub.faults.fail("PUT", "*/secrets/*", 403)
    fleet.loops("init", "--public", expect=1)
    done = fleet.loops("init")
    control = hub.find("octo/control")
    assert (control.private, control.head) == (False, fleet.control.head)
    assert list(control.secrets) == ["LOOPS_HANDOFF_KEY"]  # the owner's own token is never stored
    assert "Export LOOPS_GITHUB_TOKEN" in done.stdout
    fleet.loops("stop")  # git has no credential helper here, so that token has to do for the controls too
    assert "KILLSWITCH" in control.files()


def test_it_leaves_an_existing_project_alone(fleet, hub):
    hub.add_repo("octo/control")
    assert "no control repo" in fleet.loops(*ONLINE, expect=2).stderr
    assert writes(hub) == []


def test_in_a_fork_it_pins_nothing_and_enables_only_what_github_disabled(fleet, hub):
    jobs = [{"name": name, "schedule": "5 1 * * *", "source": "backlog"} for name in ("one", "two")]
    files = {
        "src/loop_engine/__init__.py": "",
        "schedule.json": json.dumps({"version": 2, "control_repo": "up/stream", "loops": jobs}),
        "registry.json": '{"version": 2, "repos": []}',
    }
    states = {"loop-one.yml": "disabled_fork", "loop-two.yml": "disabled_manually"}
    fork = hub.add_repo("octo/fork", files, workflow_states=states)
    fleet.folder = fleet.root / "fork"
    git(fleet.root, "clone", fork.clone_url, "fork")
    assert "Someone disabled loop-two.yml" in fleet.loops("init").stdout
    assert fork.workflow_states == {"loop-one.yml": "active", "loop-two.yml": "disabled_manually"}
    assert fork.read("loop-settings.json") is None
    assert json.loads(fork.read("schedule.json"))["control_repo"] == "octo/fork"


def test_the_manifest_flow_checks_the_state_and_waits_for_the_installation(fleet, hub):
    app, argv = hub.add_app(), fleet.argv(*ONLINE, "--auth", "app", "--wait", "30")
    with subprocess.Popen(argv, env=fleet.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        link = next(line for line in process.stdout if line.startswith("Create the App")).split()[-1]
        form = requests.get(link, timeout=10).text
        manifest = json.loads(html.unescape(re.search('value="(.*?)"', form)[1]))
        state = re.search(rf'{hub.url}/settings/apps/new\?state=(.*?)"', form)[1]
        for sent, status in (("wrong", 403), (state, 200)):
            back = requests.get(manifest["redirect_url"], {"code": app.manifest_code, "state": sent}, timeout=10)
            assert back.status_code == status
        next(line for line in process.stdout if line.startswith("Install it"))
        app.install("octo")
        assert "Install the App" not in process.stdout.read()
    stored = hub.find("octo/control").secrets
    assert (process.returncode, stored["LOOPS_APP_ID"], stored["LOOPS_APP_KEY"]) == (0, str(app.id), app.pem)
    assert "LOOPS_GITHUB_TOKEN" not in stored
    assert b"PRIVATE KEY" not in on_disk(fleet.root / "control") + on_disk(fleet.root / "tmp")


def test_the_manifest_flow_has_a_deadline(fleet, hub):
    assert "did not come back" in fleet.loops(*ONLINE, "--auth", "app", "--wait", "0", expect=1).stderr


def test_in_a_terminal_it_asks_and_shows_no_secret(fleet, hub):
    hub.add_repo("acme/blog")
    hub.add_repo("acme/shop")
    answers = {"owner/name [": "", "by number": "2", "time zone": "", "private?": "n", "this shell?": ""}
    keyboard, terminal = pty.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen(fleet.argv("init", *PIN), env=fleet.env, start_new_session=True, **ends)
    os.close(terminal)
    shown = ""
    for question, answer in (answers | {"to skip:": MODEL_KEY, "All is set": ""}).items():
        while question not in shown:
            assert select.select([keyboard], [], [], 20)[0], shown
            shown += os.read(keyboard, 4096).decode()
        # A hidden prompt drops whatever was typed before it turned the echo off.
        while answer == MODEL_KEY and termios.tcgetattr(keyboard)[3] & termios.ECHO and process.poll() is None:
            time.sleep(0.01)
        os.write(keyboard, f"{answer}\n".encode())
    assert process.wait(30) == 0
    os.close(keyboard)
    control = hub.find("octo/control")
    assert json.loads(control.read("registry.json"))["repos"] == [{"owner": "acme", "name": "shop"}]
    assert (control.private, control.secrets["CLAUDE_CODE_OAUTH_TOKEN"]) == (False, MODEL_KEY)
    assert MODEL_KEY not in shown


def test_a_repo_on_disk_is_listed_once_and_needs_nothing_of_github(fleet):
    for folder in ("my notes.git", "other/my notes"):
        Repo.create(fleet.root / folder, PROJECT, bare=folder.endswith(".git"))
    said = fleet.loops("init", "--repo", "./my notes.git", "--repo", fleet.root / "my notes.git").stdout
    listed = [{"owner": "local", "name": "my-notes", "path": "../my notes.git"}]
    assert json.loads(fleet.control.read("registry.json"))["repos"] == listed
    assert ("tick --forever" in said, "GH_TOKEN" in said, "runners" in said) == (True, False, False)
    assert "local/my-notes: Renew the value" in fleet.loops("run", "polish", "--dry-run").stdout
    head = fleet.control.head
    assert "Another repo is called" in fleet.loops("init", "--repo", "./other/my notes", expect=2).stderr
    assert "no git repo" in fleet.loops("init", "--repo", "./other", expect=2).stderr
    assert fleet.control.head == head


@pytest.mark.parametrize("enabled", [True, False])
def test_the_app_may_create_repos_only_if_a_job_does(fleet, hub, enabled):
    fleet.add_job(name="genesis", source="genesis", enabled=enabled, **{"with": {"owner": "acme"}})
    argv = fleet.argv(*ONLINE, "--auth", "app")
    with subprocess.Popen(argv, env=fleet.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        link = next(line for line in process.stdout if line.startswith("Create the App")).split()[-1]
        form = html.unescape(requests.get(link, timeout=10).text)
        process.kill()
    assert ('"contents": "write"' in form, '"administration": "write"' in form) == (True, enabled)


def test_an_engine_installed_from_a_folder_is_pinned_to_that_clone(tmp_path, monkeypatch):
    """The metadata is what `pip install .` writes."""
    clone = Repo.create(tmp_path / "my clone", PROJECT, bare=False)
    clone.git("remote", "add", "origin", "git@example.com:me/loop-engine.git")
    origin = {"url": clone.path.as_uri(), "dir_info": {}}
    write_files(
        tmp_path / "site/loop_engine-1.dist-info", {"METADATA": "Name: loop-engine\n", "direct_url.json": origin}
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setattr(engine, "SHIPPED", tmp_path / "site/loop_engine")
    assert engine.running_engine() == Engine("https://example.com/me/loop-engine.git", clone.head)
    clone.path.rename(tmp_path / "moved")
    assert engine.running_engine() is None
