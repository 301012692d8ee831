"""`loops tick --forever`, and what keeps it up. Nothing here installs a crontab or a unit."""

import logging
import re
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

from loop_engine.cli import output
from loop_engine.errors import CannotStartError
from loop_engine.run import jobs, logbook
from loop_engine.run.clock import Clock
from loop_engine.run.laptop.autostart import Autostart
from loop_engine.run.laptop.daemon import Daemon, seconds_to_sleep
from loop_engine.run.session import open_session
from rig.fleet import GOOD_EDIT, Fleet, outcomes

SLOT = "2026-06-01T01:45:00Z"
FOREVER = ("tick", "--forever", "--every", "1", "--no-sandbox")
STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d{4} "


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def started(fleet, argv):
    """Yields the process, and a function that reads what it has printed."""
    log = fleet.root / "printed"
    with log.open("w") as file, subprocess.Popen(argv, env=fleet.env, stdout=file, stderr=file) as process:
        try:
            yield process, log.read_text
        finally:
            process.kill()


def add_hanging_job(fleet):
    """Its agent hangs in a repo that has the file `slow`, until the file `go` exists."""
    pid = fleet.root / "pid"
    fleet.add_job(f"if [ -f slow -a ! -f {fleet.root}/go ]; then echo $$ > {pid}; exec sleep 600; fi; {GOOD_EDIT}")
    return pid


def test_a_signal_keeps_finished_work_and_owes_the_slot_and_a_stop_outlasts_the_restart(fleet):
    done, cut = fleet.add_repo("a"), fleet.add_repo("b", {"slow": ""})
    pid = add_hanging_job(fleet)
    fleet.jobs["polish"]["limits"] = {"tasks": 2}
    fleet.save()
    with started(fleet, fleet.argv("--now", "2026-06-01T02:00Z", *FOREVER)) as (daemon, printed):
        until(lambda: pid.exists() and list(fleet.folder.glob(".git/loop-engine/handoff/*/results/*.json")))
        assert f"process {daemon.pid} " in fleet.loops(*FOREVER, expect=2).stderr
        assert fleet.loops(*FOREVER, "--quiet", expect=2).stderr == ""
        assert fleet.loops("--now", "2026-06-01T02:01Z", "tick").stdout == "Nothing was run.\n"
        daemon.terminate()
        assert daemon.wait() == 0
    [record], entry = fleet.records, fleet.state["loops"]["polish"]
    assert (outcomes(record), record["errors"]) == ([("a", "merged"), ("b", "deferred")], [])
    assert (entry["retry_slot"], "claim" in entry, fleet.state.get("skips", {})) == (SLOT, False, {})
    assert (done.read("value.txt"), cut.read("value.txt")) == ("new\n", "old\n")
    assert (Path("/proc", pid.read_text().strip()).exists(), list(fleet.root.glob("tmp/*"))) == (False, [])
    first, *middle, last = printed().splitlines()
    assert all(re.match(f"{STAMP}polish {record['id']}", line) for line in middle), printed()
    assert (bool(re.match(STAMP, first) and re.match(STAMP, last)), "[2/2] acme/b" in printed()) == (True, True)

    (fleet.root / "go").touch()
    fleet.loops("stop")
    with started(fleet, fleet.argv("--now", "2026-06-01T03:00Z", *FOREVER)) as (daemon, printed):
        until(lambda: "Nothing runs until" in printed())
        assert len(fleet.records) == 1
        fleet.loops("resume")
        until(lambda: "acme/b: merged" in printed() or len(list(fleet.folder.glob("runs/*/*/*.json"))) == 2)
        daemon.send_signal(signal.SIGINT)
        assert daemon.wait() == 0
    assert ([each["slot"] for each in fleet.records], cut.read("value.txt")) == ([SLOT, SLOT], "new\n")
    assert "retry_slot" not in fleet.state["loops"]["polish"]


def test_a_plain_run_winds_up_at_a_signal_too(fleet):
    fleet.add_repo(files={"slow": ""})
    pid = add_hanging_job(fleet)
    with started(fleet, fleet.argv("run", "polish", "--no-sandbox")) as (process, _):
        until(pid.exists)
        process.terminate()
        assert process.wait() == 130
    [record], entry = fleet.records, fleet.state["loops"]["polish"]
    assert (record["status"], record["reason"], {"claim", "retry_slot"} & entry.keys()) == ("skipped", "halted", set())


def test_each_trouble_is_told_once_and_an_idle_round_leaves_nothing(fleet, caplog, monkeypatch):
    fleet.add_job(schedule="manual")
    remote, clock = fleet.add_remote(), Clock()
    daemon = Daemon(partial(open_session, fleet.folder, clock), clock)
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)

    def told():
        caplog.clear()
        for _ in range(3):
            daemon.round()
        return caplog.messages

    head = remote.head
    assert (told(), remote.head) == ([], head)
    descriptors = len(list(Path("/dev/fd").iterdir()))
    remote.path.rename(fleet.root / "away")
    assert ["Cannot read the control repo's remote" in line for line in told()] == [True]
    (fleet.root / "away").rename(remote.path)
    fleet.control.commit({"schedule.json": "{"})
    fleet.control.git("push", "-q", "origin", "main")
    assert ["schedule.json" in line for line in told()] == [True]
    fleet.save()
    assert told() == ["Jobs run again."]
    monkeypatch.setattr(jobs, "read_control", lambda session: 1 / 0)
    assert told() == ["ZeroDivisionError. This is a bug in Loop Engine."]
    assert len(list(Path("/dev/fd").iterdir())) <= descriptors
    assert list(fleet.folder.glob(".git/loop-engine/holders/*")) == []


@pytest.mark.parametrize(("now", "seconds"), [(612, 48), (661, 0), (99_000, 0), (-99_000, 60)])
def test_it_wakes_on_the_minute_whatever_the_clock_did(now, seconds):
    assert seconds_to_sleep(610, now, 60) == seconds


def test_every_line_from_every_thread_says_what_it_is_about(capsys):
    logger, together = logging.Logger("test"), threading.Barrier(2)
    logger.addHandler(output._Handler())

    def work(index):
        with logbook.on_task(index, 2):
            together.wait()
            logger.info("[%d/2] one\n::two %d", index + 1, index + 1)

    with logbook.on_run("polish", "ID"):
        other = threading.Thread(target=work, args=[1])
        other.start()
        work(0)
        other.join()
    lines = sorted(re.sub(STAMP, "@", line) for line in capsys.readouterr().err.splitlines())
    assert lines == [f"@polish ID [{n}/2] {text}" for n in (1, 2) for text in (f"::two {n}", "one")]


@pytest.fixture
def odd(tmp_path, monkeypatch):
    (root := tmp_path / "a 5%h $HOME 'q\"").mkdir()
    fleet = Fleet(root)
    fleet.add_job(schedule="manual")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(root / "config"))
    monkeypatch.setenv("PATH", f"{root}:.:/nowhere:/usr/bin:/bin")
    monkeypatch.setenv("LOOPS_NOTIFY", "decoy")
    return fleet, Autostart.of(fleet.folder, confined=True)


def test_the_cron_line_starts_it_with_its_keys_once_and_again_after_a_crash(odd):
    fleet, autostart = odd
    text = autostart.crontab()
    at_boot, again = (line for line in text.splitlines() if not line.startswith("#"))
    command = at_boot.removeprefix("@reboot ")
    assert (again, re.findall(r"(?<!\\)%|decoy", command)) == (f"*/5 * * * * {command}", [])
    subprocess.run(["sh", "-c", text.splitlines()[2].removeprefix("#")], check=True)
    autostart.keys.write_text("A_KEY='s3 $cret'\n")
    assert (autostart.keys.stat().st_mode & 0o777, "s3" in autostart.crontab()) == (0o600, False)
    argv = ["sh", "-c", command.replace("\\%", "%")]  # as cron passes it on
    for ending, status in ((signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 0)):
        with started(fleet, argv) as (daemon, printed):
            until(lambda: autostart.log.exists() and f"Process {daemon.pid} " in autostart.log.read_text())
            environment = Path(f"/proc/{daemon.pid}/environ").read_text()
            assert ("A_KEY=s3 $cret\0" in environment, f"PATH={fleet.root}:/usr/bin:" in environment) == (True, True)
            daemon.send_signal(ending)
            assert (daemon.wait(), printed()) == (status, "")


def test_the_unit_quotes_odd_paths(odd, tmp_path):
    _, autostart = odd
    unit = autostart.unit()
    assert f'-C "{tmp_path}/a 5%%h $$HOME \'q\\"/control" tick --forever\n' in unit
    assert (f'Environment="PATH={tmp_path}/a 5%%h $HOME \'q\\":/usr/bin:' in unit, "decoy" in unit) == (True, False)
    if analyze := shutil.which("systemd-analyze"):
        (file := tmp_path / f"{autostart.name}.service").write_text(unit)
        done = subprocess.run([analyze, "verify", "--man=no", file], capture_output=True, text=True)
        assert (done.returncode, autostart.name in done.stderr) == (0, False), done.stderr


def test_a_path_with_a_line_break_is_refused(odd, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", "/a\n* * * * * b")
    with pytest.raises(CannotStartError, match="Rename it"):
        Autostart.of(odd[0].folder, confined=True)
