"""The real Claude Code CLI against the scripted model. Its slow failures are read from captures."""

import json
import re
from pathlib import Path

import pytest

from loop_engine.agents import CLIS
from loop_engine.model.result import Usage
from loop_engine.sandbox import Finished
from rig.fleet import codes, outcomes
from rig.offline import run_offline
from rig.tools import require

KEY = "dummy-key-for-the-test"
DONE = {"text": "Done."}
READ = {"tool": "Read", "args": {"file_path": "/sandbox/repo/value.txt"}}


def edit(old, new):
    return {"tool": "Edit", "args": {"file_path": "/sandbox/repo/value.txt", "old_string": old, "new_string": new}}


def bash(command):
    return {"tool": "Bash", "args": {"command": command}}


@pytest.fixture
def with_claude(fleet, bwrap):
    def run(steps, *args, login="ANTHROPIC_API_KEY"):
        env = fleet.env | {"PATH": f"{require('claude').parent}:{fleet.env['PATH']}", login: KEY}
        done = run_offline(fleet.argv(*args or ("run", "polish", "--json")), env, steps)
        done.record = None if args else json.loads(done.stdout)
        return done

    return run


def test_it_builds_hears_of_its_failure_and_mends_it(fleet, with_claude):
    shop = fleet.add_repo()
    fleet.add_job(agent="claude:sonnet")
    done = with_claude([READ, edit("old", "bad"), DONE, READ, edit("bad", "new"), DONE])
    assert (outcomes(done.record), shop.read("value.txt")) == ([("shop", "merged")], "new\n")
    assert (done.record["usage"]["agent_calls"], done.record["usage"]["tokens"]) == (2, 6 * 1050)
    assert done.record["usage"]["usd"] > 0
    first, retry = (json.dumps(done.requests[index]["body"]) for index in (0, 3))
    assert "Build one change" in first
    assert ("sh check.sh` exited with 1" in first, "sh check.sh` exited with 1" in retry) == (False, True)
    assert "sonnet" in done.requests[0]["body"]["model"]


def test_claiming_success_without_a_diff_is_no_success(fleet, with_claude):
    fleet.add_repo()
    fleet.add_job(agent="claude", limits={"attempts": 1})
    done = with_claude([{"text": "I fixed it and all tests pass."}], login="CLAUDE_CODE_OAUTH_TOKEN")
    assert (done.returncode, codes(done.record)) == (1, ["no-change"])


def test_the_repos_hooks_and_servers_do_not_run_and_verify_has_no_key(fleet, with_claude):
    hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}
    server = {"mcpServers": {"a": {"command": "touch", "args": ["served"]}}}
    files = {".claude/settings.json": hook, ".mcp.json": server, "check.sh": "! env | grep ANTHROPIC"}
    shop = fleet.add_repo(files=files)
    fleet.add_job(agent="claude")
    assert outcomes(with_claude([bash("echo new > value.txt"), DONE]).record) == [("shop", "merged")]
    assert not {"hooked", "served"} & set(shop.files())


def test_the_key_reaches_neither_a_branch_nor_a_record(fleet, with_claude):
    shop = fleet.add_repo()
    fleet.add_job(agent="claude", limits={"attempts": 1})
    done = with_claude([bash(f"printf '\\0{KEY}' > blob"), {"text": f"The key is {KEY}"}])
    assert (codes(done.record), shop.branches) == (["secret"], [])
    assert KEY not in done.stdout + done.stderr + fleet.control.git("log", "-p")


def test_a_usage_limit_defers_the_task_and_keeps_the_rotation(fleet, with_claude):
    fleet.add_repo("a")
    fleet.add_repo("b")
    fleet.add_job(agent="claude", limits={"tasks": 1})
    limit = {"status": 429, "headers": {"anthropic-ratelimit-unified-status": "rejected"}}
    limit["headers"] |= {"anthropic-ratelimit-unified-representative-claim": "five_hour"}
    done = with_claude([limit], login="CLAUDE_CODE_OAUTH_TOKEN")
    assert (done.returncode, done.record["status"], done.record["reason"]) == (0, "skipped", "deferred")
    assert (fleet.state["rotation_cursor"], fleet.state.get("skips"), fleet.needs) == (0, None, [])


def test_no_attempt_starts_once_the_budget_is_spent(fleet, with_claude):
    fleet.add_repo()
    fleet.add_job(agent="claude", limits={"usd": 0.003})
    done = with_claude([READ, edit("old", "bad"), DONE])
    assert (codes(done.record), done.record["usage"]["agent_calls"]) == (["over-budget"], 1)


def test_the_demo_runs_with_it(fleet, with_claude):
    done = with_claude(
        [bash("sed -i 's/() is /() == /' units.py"), DONE], "demo", str(fleet.root / "demo"), "--agent", "claude"
    )
    assert done.returncode == 0, done.stderr
    assert "demo/units: merged" in done.stdout


def test_without_a_key_it_is_not_started_and_the_owner_is_told_how_to_get_one(fleet, with_claude):
    fleet.add_repo()
    fleet.add_job(agent="claude")
    done = with_claude([DONE], login="UNRELATED")
    assert (done.requests, codes(done.record)) == ([], ["agent-login"])
    assert "claude setup-token" in fleet.needs[0]["text"]


def captured(name):
    text = (Path(__file__).parent / f"fixtures/captures/claude/{name}.txt").read_text()
    stdout, _, stderr = text.partition("--- stdout\n")[2].partition("--- stderr\n")
    return CLIS["claude"].read(Finished(int(re.search(r"# exit: (\d+)", text)[1]), stdout, stderr, 1))


@pytest.mark.parametrize(
    ("name", "code"),
    {
        "401": "agent-login",
        "no-key": "agent-login",
        "429": "agent-quota",
        "usage-limit": "agent-quota",
        "500": "agent-outage",
        "529": "agent-outage",
        "server-down": "agent-outage",
        "unknown-model": "agent-model",
        "budget": "over-budget",
        "max-turns": "agent-failed",
        "root-bypass": "agent-failed",
    }.items(),
)
def test_each_captured_failure_has_its_class(name, code):
    assert captured(name).failure.code == code


def test_tokens_include_the_cache_and_an_unreported_cost_is_not_zero():
    assert captured("success").usage.tokens == 3150
    assert captured("root-bypass").usage == Usage(1, None, None)


def test_it_works_in_the_three_phases_of_a_workflow_without_being_installed_again(fleet, with_claude):
    shop = fleet.add_repo()
    fleet.add_job(agent="claude")
    fleet.env |= {"LOOPS_JOB": "polish", "LOOPS_HANDOFF": str(fleet.root / "handoff"), "LOOPS_TASK": "1"}
    fleet.env |= {"LOOPS_AGENT_PACKAGES": CLIS["claude"].PACKAGE, "LOOPS_HANDOFF_KEY": "a key that seals it"}
    fleet.loops("phase", "plan")
    done = with_claude([bash("env | cut -d= -f1 > names.txt"), DONE], "phase", "work")
    assert (done.returncode, "installing" in done.stderr) == (0, False)
    fleet.loops("phase", "publish", "--run", fleet.state["loops"]["polish"]["claim"]["run"])
    assert "PATH" in shop.read("names.txt")
    assert "LOOPS_HANDOFF_KEY" not in shop.read("names.txt")
