import json
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

import pytest

from loop_engine.sandbox import Room, Sandbox
from rig.fleet import GOOD_EDIT, codes, index_settings, outcomes, write_files
from rig.tools import require


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
    return tmp_path / "user"


def shell(tmp_path, script, hidden=(), timeout=60, **options):
    room = Room(tmp_path / uuid.uuid4().hex)
    room.checkout.mkdir(parents=True)
    return Sandbox(hidden, **options).run(["sh", "-c", script], room, timeout=timeout, env={})


def executables(folder, files):
    write_files(folder, files)
    for name in files:
        (folder / name).chmod(0o755)


def test_only_the_checkout_and_scratch_folders_are_writable(tmp_path, home, bwrap):
    script = 'for d in . ~ /tmp / /usr /etc /opt /sandbox; do touch "$d/x" 2>/dev/null && echo "$d"; done'
    assert shell(tmp_path, script).stdout.split() == [".", "/sandbox/home", "/tmp"]


def test_the_control_folder_the_home_the_environment_and_sockets_are_out_of_sight(fleet, bwrap):
    shop = fleet.add_repo()
    write_files(fleet.root, {"home/.ssh/id": "MARKER", "control/private": "MARKER", "home/.local/bin/a": ""})
    write_files(fleet.root, {"home/.local/share/keyring": "MARKER"})
    fleet.env |= {"GITHUB_TOKEN": "MARKER", "PATH": f"{fleet.root}/home/.local/bin:{fleet.env['PATH']}"}
    look = f"env; cat /proc/*/environ /etc/shadow; grep -r . {fleet.root}; find /run /var {fleet.root} -type s"
    fleet.add_job(f"({look}) > seen 2> /dev/null; true", merges=False)
    with socket.socket(socket.AF_UNIX) as docker:
        docker.bind(str(fleet.root / "home/docker.sock"))
        fleet.run()
    seen = shop.read("seen", shop.branches[0])
    assert "PATH=" in seen
    assert [word for word in ("MARKER", ".sock", "root:") if word in seen] == []


def test_a_hidden_folder_stays_hidden_inside_a_toolchain_and_a_toolchain_inside_it_works(
    tmp_path, home, bwrap, monkeypatch
):
    tools, control = home / "tools", home / "tools/control"
    executables(
        tools, {"pyvenv.cfg": "", "bin/a": "", "control/.venv/lib/a": "", "control/.venv/bin/fix": "echo fixed"}
    )
    write_files(control, {"state.json": "MARKER"})
    (home / "link").symlink_to(tools)
    monkeypatch.setenv("PATH", f"{home}/link/bin:{control}/.venv/bin:{control}:{home}:{os.environ['PATH']}")
    done = shell(tmp_path, f"fix; cat {control}/state.json {home}/link/control/state.json", hidden=[control])
    assert done.stdout == "fixed\n"


def test_toolchains_under_the_home_folder_work(tmp_path, home, bwrap, monkeypatch):
    pipx = home / ".local/share/pipx/venvs/tool"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", pipx], check=True)
    executables(
        home,
        {
            f"{pipx}/bin/tool": f"#!{pipx}/bin/python\nprint('pipx')",
            ".nvm/versions/v22/bin/node22": '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"',
            ".nvm/versions/v22/lib/data": "nvm\n",
            ".cargo/bin/cargo": '#!/bin/sh\ncat "$RUSTUP_HOME/data"',
            ".rustup/data": "rustup\n",
            ".cargo/credentials.toml": "MARKER",
            ".nvm/versions/v22/.env": "MARKER",
            ".local/bin/other": "",
        },
    )
    (home / ".local/bin/tool").symlink_to(pipx / "bin/tool")
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/.nvm/versions/v22/bin:{home}/.cargo/bin:{os.environ['PATH']}")
    done = shell(tmp_path, f"tool; node22; cargo; cat {home}/.cargo/credentials.toml {home}/.nvm/*/v22/.env")
    assert done.stdout.split() == ["pipx", "nvm", "rustup"]


def test_index_settings_come_along_and_publishing_tokens_do_not(tmp_path, home, bwrap, monkeypatch):
    npmrc = "@acme:registry=https://own.test/\n//own.test/:_authToken=READ\n//default.test/:_authToken=MARKER\n"
    write_files(home, {".npmrc": npmrc, ".config/pip/pip.conf": f"[global]\ncert = {home}/ca.pem\n", "ca.pem": "CERT"})
    write_files(home, {".m2/settings.xml": "<server><id>deploy</id><password>MARKER</password></server>"})
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://own.test/simple")
    monkeypatch.setenv("UV_PUBLISH_TOKEN", "MARKER")
    seen = shell(tmp_path, f"env; cat ~/.m2/* ~/.npmrc ~/.config/pip/pip.conf {home}/ca.pem").stdout
    assert [word for word in ("own.test/simple", "READ", "CERT", "MARKER") if word not in seen] == ["MARKER"]


def running(mark):
    def has_mark(path):
        try:
            return mark.encode() in path.read_bytes()
        except OSError:
            return False

    return any(map(has_mark, Path("/proc").glob("[0-9]*/cmdline")))


def soon(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize("confined", [True, False])
@pytest.mark.parametrize(("ending", "exit_code"), [("sleep 600", None), ("true", 0)])
def test_no_child_outlives_a_program_or_its_timeout(tmp_path, bwrap, confined, ending, exit_code):
    mark = f"600.{uuid.uuid4().int % 10**9}"
    script = (
        f"(setsid sh -c 'trap \"\" TERM; touch up; sleep {mark}' &); until test -e up; do :; done; echo up; {ending}"
    )
    done = shell(tmp_path, script, timeout=60 if exit_code == 0 else 6, wanted=confined)
    assert (done.exit_code, done.stdout) == (exit_code, "up\n")
    assert soon(lambda: not running(mark))


def test_without_a_sandbox_a_child_that_is_born_during_the_sweep_is_ended_too(tmp_path, monkeypatch):
    mark, glob, born = f"600.{uuid.uuid4().int % 10**9}", Path.glob, tmp_path / "born"

    def listed_just_before_a_fork(folder, pattern):
        listed = list(glob(folder, pattern))
        if (folder, pattern) == (Path("/proc"), "[0-9]*"):
            (tmp_path / "listed").touch()
            assert soon(born.exists)
        return listed

    monkeypatch.setattr(Path, "glob", listed_just_before_a_fork)
    child = f"touch up; until test -e {tmp_path}/listed; do :; done; sleep {mark} & touch {born}; wait"
    shell(tmp_path, f"(setsid sh -c '{child}' > /dev/null 2>&1 &); until test -e up; do :; done", wanted=False)
    assert soon(lambda: not running(mark))


@pytest.fixture
def room(tmp_path):
    (tmp_path / "room/repo").mkdir(parents=True)
    return Room(tmp_path / "room")


@pytest.mark.parametrize("confined", [True, False])
def test_cancelling_ends_the_running_program_and_starts_no_other(room, bwrap, confined):
    sandbox = Sandbox(wanted=confined)
    os.mkfifo(room.checkout / "up")

    def cancel_once_up():
        (room.checkout / "up").read_text()
        sandbox.cancel()

    threading.Thread(target=cancel_once_up, daemon=True).start()
    assert not sandbox.cancelled
    running = sandbox.run(["sh", "-c", ": > up; sleep 30"], room, timeout=600, env={})
    later = sandbox.run(["touch", "later"], room, timeout=600, env={})
    assert (running.exit_code, later.exit_code, sandbox.cancelled) == (None, None, True)
    assert not (room.checkout / "later").exists()


def test_a_read_only_run_can_write_to_its_home_and_not_to_the_checkout(room, bwrap):
    write_files(room.checkout, {"a": "kept"})
    done = Sandbox().run(["sh", "-c", "cat a; rm a; touch b ~/c"], room, timeout=60, env={}, read_only=True)
    assert (done.stdout, [path.name for path in room.checkout.iterdir()]) == ("kept", ["a"])
    assert (room.home / "c").exists()


def test_a_missing_program_exits_with_127(room, bwrap):
    assert Sandbox().run(["no-such-program"], room, timeout=60, env={}).exit_code == 127


@pytest.mark.parametrize(
    "plant",
    [
        "ln -s {outside} .cli",
        "mkdir .cli; ln -s {outside}/config .cli/config",
        "mkdir .cli; ln -s {outside}/new .cli/config",
        "mkdir -p .cli/config/inner; chmod 0 .cli/config .cli",
        "mkdir .cli; mkfifo .cli/config",
        "touch .cli",
    ],
)
def test_home_files_replace_what_was_planted_and_last_one_run(room, tmp_path, home, bwrap, plant):
    outside, sandbox = tmp_path / "outside", Sandbox()
    write_files(outside, {"config": "owner's"})
    assert sandbox.run(["sh", "-ec", f"cd; {plant.format(outside=outside)}"], room, timeout=60, env={}).exit_code == 0
    done = sandbox.run(["sh", "-c", "cat ~/.cli/config"], room, timeout=60, env={}, home_files={".cli/config": "ours"})
    assert (done.stdout, (room.home / ".cli/config").exists()) == ("ours", False)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"config": "owner's"}


def test_a_timeout_fails_the_task(fleet):
    shop = fleet.add_repo()
    fleet.add_job(f"{GOOD_EDIT}; sleep 600", limits={"minutes": 0.15})
    assert (codes(fleet.run(expect=1)), shop.branches) == (["timeout"], [])


def test_where_no_sandbox_starts_a_command_agent_runs_with_a_warning_and_a_model_is_refused(fleet):
    fleet.add_repo()
    fake = {
        "bwrap": "#!/bin/sh\necho setting up uid map: denied >&2; exit 1",
        "claude": f"#!/bin/sh\ntouch {fleet.root}/ran",
    }
    executables(fleet.root / "bin", fake)
    fleet.env |= {"PATH": f"{fleet.root}/bin:{fleet.env['PATH']}", "ANTHROPIC_API_KEY": "dummy"}
    fleet.add_job(name="model", agent="claude", limits={"attempts": 1})
    record = fleet.run(job="model", expect=1)
    assert (codes(record), (fleet.root / "ran").exists()) == (["no-sandbox"], False)
    assert "--no-sandbox" in record["needs_you"][0]["text"]
    fleet.run("--no-sandbox", job="model", expect=1)
    assert (fleet.root / "ran").exists()

    fleet.add_repo("other")
    fleet.add_job()
    done = fleet.loops("run", "polish", "--json")
    assert outcomes(json.loads(done.stdout)) == [("other", "merged")]
    assert "warning: There is no sandbox" in done.stderr
    assert "uid map: denied" in done.stderr


def test_a_real_pip_install_succeeds_inside(fleet, bwrap):
    test = "import unittest, six\nclass A(unittest.TestCase):\n  def test(self): self.assertTrue(six.PY3)"
    fleet.add_repo(files={"requirements.txt": "six==1.16.0\n", "test_a.py": test}, verify=None)
    fleet.env |= index_settings() | {"PATH": os.environ["PATH"]}
    fleet.add_job()
    assert outcomes(fleet.run()) == [("shop", "merged")]


def test_a_real_npm_ci_succeeds_inside(fleet, bwrap):
    package = {"scripts": {"test": "node -e \"require('is-number')\""}, "dependencies": {"is-number": "7.0.0"}}
    write_files(fleet.root, {"package.json": package})
    subprocess.run([require("npm"), "install", "--package-lock-only"], cwd=fleet.root, check=True, capture_output=True)
    lock = (fleet.root / "package-lock.json").read_text()
    shop = fleet.add_repo(files={"package.json": package, "package-lock.json": lock}, verify=None)
    fleet.env |= index_settings() | {"PATH": os.environ["PATH"]}
    fleet.add_job()
    [task] = fleet.run()["tasks"]
    assert (task["outcome"], task["evidence"]["baseline"][0]["command"][:6]) == ("merged", "npm ci")
    assert not [path for path in shop.files() if "node_modules" in path]
