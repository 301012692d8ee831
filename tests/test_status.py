import json
import os
import pty
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from loop_engine.cli.phases import MOST_SUMMARY_BYTES, _tell
from loop_engine.errors import LoopError
from loop_engine.model.alerts import Message
from loop_engine.model.reason import Reason
from loop_engine.model.record import TaskEvidence, TaskRecord
from loop_engine.model.result import Attempt, CommandRun, Criterion, Frame, Judgement, Ruling, Usage
from loop_engine.model.state import Approval, Claim, Grant, Need, Skipped
from loop_engine.model.times import parse_time
from loop_engine.store import repo
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import load
from loop_engine.views.account import account, lines_of
from loop_engine.views.lookup import run_named
from loop_engine.views.status import status
from loop_engine.views.status_text import sections
from rig.fleet import ACME, Repo, write_files
from rig.records import NASTY, POLISH, control_files, folder_with, ran

NOW, EARLIER, LATER = map(parse_time, ("2026-06-08T12:00", "2026-06-06T01:03", "2026-06-08T14:00"))


def text_of(*parts):
    return "\n".join(line for part in parts for line, _ in lines_of(part))


def test_it_shows_all_that_is_live_with_needs_first_and_nothing_that_has_lapsed(tmp_path):
    needs = [
        Need("paused:lab", "self-paused", "lab has paused itself.", since=EARLIER),
        Need("task:t9", "needs-approval", "A patch waits.", "acme/shop"),
        Need("unfit:acme/shop", "baseline-red", "It is red.\nRun `loops grant polish merge`.", "acme/shop"),
    ]
    state = {
        "loops": {"lab": {"status": "paused"}, "polish": {"claim": Claim("20260608T115000Z-polish", "x", NOW, LATER)}},
        "needs_you": {need.key: need for need in needs},
        "approvals": {"t9": Approval("ab" * 32, "acme/shop", "polish", "backlog", "r", "new-change")},
        "skips": {task: Skipped("acme/shop", "backlog", "r", "verify-failed", EARLIER) for task in ("t1", "t2")},
        "grants": [
            Grant(job, "merge", "acme/shop", end, "Ada", EARLIER) for job, end in (("polish", LATER), ("lab", NOW))
        ],
        "rests": {"claude": LATER, "codex": EARLIER},
        "alerts": {"outbox": [Message("k", "FAILED", "It broke")], "broken": {"ntfy": "No answer."}},
        "spending": {"day": "2026-06-07", "in_day": {"usd": 9}, "in_month": {"usd": 12.5, "calls": 3}},
    }
    failed = ran(
        "polish", "2026-06-06T01:00", "failed", tasks=(TaskRecord("t1", "acme/shop", "failed", "Cache rates"),)
    )
    jobs = [POLISH, POLISH | {"name": "lab"}]
    found = status(*folder_with(tmp_path, [failed], jobs, state, also={"KILLSWITCH": "Moving house"}), NOW)
    assert [need.command for need in found.needs_you] == ["loops resume lab", f"loops approve {'ab' * 6}", None]
    assert {skip.id: skip.title for skip in found.skips} == {"t1": "Cache rates", "t2": None}
    text = text_of(*sections(found))
    assert text.startswith("Needs you (4)\n  KILLSWITCH: everything is stopped\n    | Moving house\n    $ loops resume")
    for said in (
        "polish  Sat 06 Jun 01:00 (2 d 11 h ago)  failed  running now",
        "t1  acme/shop: Cache rates [verify-failed, for 2 d 10 h]",
        "polish may merge in acme/shop until Mon 08 Jun 14:00 (in 2 h), by Ada",
        "claude until",
        "FAILED: It broke\n  the ntfy channel fails: No answer.",
        "today       $0.00 of $50.00",
        "this month  $12.50 of $500.00",
    ):
        assert said in text
    assert "lab may" not in text
    assert "codex" not in text


def test_it_reads_an_unconverted_repo_and_finds_a_run_however_it_is_named():
    files, now = DiskFiles(ACME), parse_time("2026-10-26T12:00")
    jobs = {job.name: job for job in status(load(files), files, now).jobs}
    assert (jobs["acme-ledger"].last.id, jobs["acme-genesis"].last) == ("20261025T004822Z-acme-ledger", None)
    assert [job.due for job in jobs.values()] == [None] * 11
    name = "20261024T005400Z-acme-lab"
    for word in (name, "ACME-lab", "20261024t005", f"runs/{name}.json"):
        assert run_named(files, word, now).id == name
    assert "a version-2 run, tokens unknown, cost unknown" in text_of(account(run_named(files, name, now)))
    for word, said in (("20261024", "2 runs start"), ("acme-lob", "mean acme-lab"), ("acme-genesis", "has no run")):
        with pytest.raises(LoopError, match=said):
            run_named(files, word, now)


@dataclass(frozen=True)
class Counting(DiskFiles):
    reads: list = field(default_factory=list)

    def read(self, path):
        self.reads.append(path)
        return super().read(path)


def test_it_opens_only_each_jobs_last_record(tmp_path):
    records = [ran("polish", f"2026-0{month}-{day:02}") for month in (4, 5) for day in range(1, 29)]
    control, _ = folder_with(tmp_path, records, [POLISH, POLISH | {"name": "never"}])
    status(control, files := Counting(tmp_path), NOW)
    assert [path for path in files.reads if path.startswith("runs")] == ["runs/2026/05/20260528T000000Z-polish.json"]


def judged_task(number=1, output="assert 1 == 2"):
    red, refused = CommandRun("verify", "pytest", 1, 4, output), Reason("hosts-refused", "example.com was refused.")
    verdict = Judgement(False, "Not met.", (Ruling(1, False, "It is slow."),))
    attempts = (
        Attempt("claude:sonnet", Usage(1, 12_000, 0.31), 90, checks=(red,), notes=(refused,)),
        Attempt("codex", Usage(1, None, None), 5, step="judge", judgement=verdict),
    )
    evidence = TaskEvidence(attempts=attempts, frame=Frame("Make it fast.", (Criterion("Under 1 s", "./time", False),)))
    return TaskRecord(f"t{number}", "acme/shop", "failed", NASTY, (Reason("rejected", "No."),), evidence=evidence)


def test_a_story_has_each_attempt_check_verdict_and_reason():
    text = text_of(account(ran("lab", "2026-06-06", "failed", tasks=(judged_task(),))))
    expected = """
    rejected: No.
    frame
      | Make it fast.
      check 1: Under 1 s (./time: failed before)
    attempt 1: build by claude:sonnet, 1 min 30 s, 12,000 tokens, $0.31
      hosts-refused: example.com was refused.
      verify failed with 1 (4 s): pytest
        | assert 1 == 2
    attempt 2: judge by codex, 5 s, tokens unknown, cost unknown
      verdict: fail
        | Not met.
        check 1 fail: It is slow."""
    assert text.endswith(expected)


def test_step_summaries_tell_every_task_and_stay_inside_the_limit(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := tmp_path / "summary.md"))
    tasks = tuple(judged_task(number, "\u20ac" * 20_000) for number in range(150))
    _tell(ran("lab", "2026-06-06", "failed", tasks=tasks))
    assert summary.read_text().count("verdict: fail") == 150
    assert "attempt 1" not in capsys.readouterr().out
    for _ in range(20):
        _tell(ran("lab", "2026-06-06", "failed", tasks=tasks))
    assert summary.stat().st_size < MOST_SUMMARY_BYTES


def test_it_reads_the_remote_and_says_when_it_cannot(fleet):
    fleet.control.commit(control_files())
    remote, record = fleet.add_remote(), ran("polish", "2026-06-06", "failed", tasks=(judged_task(),))
    remote.commit(control_files([record]))
    found = json.loads(fleet.loops("status", "--json").stdout)
    assert (found["read_from"], found["notices"], found["jobs"][0]["last"]["id"]) == ("remote", [], record.id)
    assert json.loads(fleet.loops("status", "polish", "--json").stdout)["tasks"][0]["title"] == NASTY
    remote.path.rename(fleet.root / "gone")
    assert fleet.loops("status").stdout.startswith("This is the local copy, which may be out of date.")
    told = fleet.loops("status", "202606")
    assert "<script>@everyone | `rm` ?[2J ::error::x" in told.stdout
    assert ("\x1b" in told.stdout, "local copy" in told.stderr) == (False, True)
    assert not (fleet.folder / "runs").exists()


def test_watch_redraws_a_terminal_in_colour_until_interrupted(fleet):
    fleet.folder = fleet.root / "plain"
    write_files(fleet.folder, control_files())
    ours, theirs = pty.openpty()
    argv = fleet.argv("status", "--watch", "--every", "0.1")
    with subprocess.Popen(argv, stdout=theirs, env=fleet.env) as process, os.fdopen(ours) as screen:
        os.close(theirs)
        try:
            assert next(screen) == "\x1b[H\x1b[2J\x1b[1;32mNothing needs you.\x1b[0m\n"
            write_files(fleet.folder, {"KILLSWITCH": ""})
            assert any("KILLSWITCH" in line for _, line in zip(range(5000), screen, strict=False))
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(OSError):
                screen.read()
    assert process.returncode == 0


def test_a_large_checkout_follows_a_write_and_loses_nothing_of_the_owners(tmp_path, monkeypatch):
    monkeypatch.setattr(repo, "LARGE_INDEX_BYTES", 0)
    monkeypatch.setattr(repo, "MAX_TRIES", 1)
    control = Repo.create(
        tmp_path / "control", {"a": "1", "b": "1", "staged": "1\n" * 9, ".gitignore": "ignored\n"}, bare=False
    )
    store = repo.Store(control.path)
    write_files(control.path, {"b": "mine", "ignored": "mine"})
    store.write("Quick", lambda draft: (draft.put("a", b"2"), draft.put("runs/new", b"2")))
    assert (control.git("status", "--porcelain"), control.git("reflog", "-1", "--format=%gs")) == ("M b", "loops")
    for path in ("b", "ignored", "ignored/under", "staged"):
        if path == "staged":
            write_files(control.path, {path: "1\n" * 9 + "mine\n"})
            control.git("add", path)
        with pytest.raises(repo.StoreError):
            store.write("Clash", lambda draft, path=path: draft.put(path, b"2\n" + b"1\n" * 8))
    assert [(control.path / name).read_text() for name in ("a", "b", "ignored")] == ["2", "mine", "mine"]
