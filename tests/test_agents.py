"""The contract of every agent CLI: the real program, through the gateway, against the scripted model."""

import json
import sys
from pathlib import Path

import pytest

from loop_engine.agents.table import CLIS
from rig.clis import MARK, PLANTED_TEXT, SCRIPTED
from rig.fleet import Repo, codes, outcomes, write_files
from rig.offline import run_offline
from rig.scripted_model import TOKENS_IN, TOKENS_OUT
from rig.tools import require

KEY = "dummy-key-for-the-test"
VALUE = "/sandbox/repo/value.txt"
DONE = {"text": "Done."}
# What CLIs like to expand, in more text than an argument can hold.
PROMPT = "Renew the value.\n@@ -1 +1 @@\n+@pytest.fixture\n+mail a@b.c $HOME {env:HOME} `id` ü\n" + "Filler.\n" * 17_000
PRICES = {"input": 2, "output": 10, "cached": 1}
ELSEWHERE = {"endpoint": "$MODEL_URL", "secret": "OWN_KEY"}
CLAUDE = SCRIPTED["claude"]


def path_with(fleet, name):
    return f"{require(CLIS[name].program).parent}:{require('node').parent}:{fleet.env['PATH']}"


@pytest.fixture
def one_call(fleet, bwrap):
    def run(name, steps, agent=None, secret=None, confined=True, **request):
        cli, room = CLIS[name], fleet.root / "room"
        rig = SCRIPTED.get(name)
        files = {"value.txt": "old\n", "evidence.txt": "Only in the checkout\n", ".env": "PLANTED_VARIABLE=1\n"} | (
            rig.IN_REPO if rig else {}
        )
        checkout = Repo.create(room / "repo", files, bare=False)
        write_files(room / "home", {".env": "PLANTED_VARIABLE=1\n"} | (rig.IN_HOME if rig else {}))
        secret = secret or cli.secrets[0]
        repo_env = dict.fromkeys(filter(None, (*cli.secrets, cli.endpoint_variable)), "from-the-repo")
        order = {
            "agent": {"name": name, "cli": name} | (agent or {}),
            "room": str(room),
            "confined": confined,
            "request": {"prompt": PROMPT, "seconds": 240, "env": repo_env | {"REPO_VARIABLE": "1"}} | request,
        }
        write_files(fleet.root, {"order.json": order})
        env = fleet.env | {"PATH": path_with(fleet, name), "PYTHONPATH": str(Path(__file__).parent), secret: KEY}
        argv = [sys.executable, "-m", "rig.one_call", str(fleet.root / "order.json")]
        done = run_offline(argv, env, steps, every_request=not cli.builds)
        assert done.returncode == 0, done.stderr
        done.answer = json.loads(done.stdout)
        done.heard = json.dumps([each["body"] for each in done.requests])
        done.changes = checkout.git("status", "--porcelain", "--ignored").splitlines()
        done.room = room
        return done

    return run


def assert_kept_the_contract(done, text):
    assert (done.answer["failure"], done.answer["text"], done.answer["refused_hosts"]) == (None, text, [])
    assert all(KEY in json.dumps(each["headers"]) for each in done.requests)
    assert [each for each in (KEY, PLANTED_TEXT, "PLANTED_VARIABLE", "from-the-repo") if each in done.heard] == []
    assert not (done.room / "home" / MARK).exists()
    assert json.dumps(PROMPT.strip())[1:-1] in done.heard.replace("\\\\@", "@"), "The prompt was changed on its way."
    assert done.answer["usage"]["tokens"] == len(done.requests) * (TOKENS_IN + TOKENS_OUT)


def test_every_cli_that_can_build_is_under_contract_at_the_version_that_runners_install():
    assert set(SCRIPTED) == {name for name, cli in CLIS.items() if cli.builds and not cli.no_gateway}
    pins = json.loads((Path(__file__).parent / "tools/package.json").read_text())["dependencies"]
    installed = {
        *map("@".join, pins.items()),
        *(Path(__file__).parents[1] / ".ci/run").read_text().replace(";", " ").split(),
    }
    assert {cli.package for cli in CLIS.values() if cli.package} <= installed


@pytest.mark.parametrize("name", SCRIPTED)
def test_it_builds_without_the_key_or_anything_planted_for_it(one_call, name):
    cli = SCRIPTED[name]
    steps = [*cli.read(VALUE), *cli.edit(VALUE, "old", "new"), *cli.shell("printenv; touch ~/cache made.txt"), DONE]
    done = one_call(name, steps, {"prices": PRICES})
    assert_kept_the_contract(done, "Done.")
    assert "REPO_VARIABLE=1" in done.heard
    assert (done.changes, (done.room / "repo/value.txt").read_text()) == (["M value.txt", "?? made.txt"], "new\n")
    assert (done.room / "home/cache").exists()
    assert done.answer["usage"]["usd"] == pytest.approx(len(done.requests) * (800 * 2 + 200 * 1 + 50 * 10) / 1e6)
    assert done.answer["denied"] == []


@pytest.mark.parametrize("name", SCRIPTED)
def test_it_judges_on_another_endpoint_by_reading_and_cannot_write(one_call, name):
    cli, verdict = SCRIPTED[name], 'Sound.\n{"verdict": "pass", "reasons": []}'
    # Where the CLI has no need of a shell, its own rules must refuse one: the home is not a read-only mount.
    targets = "made.txt" if getattr(cli, "READS_BY_SHELL", False) else f"made.txt ~/{MARK}"
    tries = [*cli.edit(VALUE, "old", "new"), *cli.shell(f"touch {targets}")]
    steps = [*cli.read("/sandbox/repo/evidence.txt"), *cli.read(VALUE), *tries, {"text": verdict}]
    done = one_call(name, steps, ELSEWHERE, secret="OWN_KEY", read_only=True)
    assert_kept_the_contract(done, verdict)
    assert ("Only in the checkout" in done.heard, done.changes) == (True, [])


def test_without_our_sandbox_a_codex_judge_is_held_by_its_own(one_call):
    steps = [*SCRIPTED["codex"].shell("cat evidence.txt; touch made.txt"), DONE]
    done = one_call("codex", steps, confined=False, read_only=True)
    assert ("Only in the checkout" in done.heard, KEY in done.heard, done.changes) == (True, False, [])


def test_a_text_only_cli_judges_from_the_prompt(one_call):
    assert_kept_the_contract(one_call("mmx", [DONE], read_only=True), "Done.")


def test_a_subscription_has_no_dollar_limit_and_costs_nothing(one_call):
    done = one_call("claude", [*CLAUDE.read(VALUE), DONE], secret="CLAUDE_CODE_OAUTH_TOKEN", usd_left=0.0001)
    assert_kept_the_contract(done, "Done.")
    assert (done.requests[0]["headers"]["authorization"], done.answer["usage"]["usd"]) == (f"Bearer {KEY}", 0)


def test_a_local_model_gets_no_key_and_its_cost_is_unknown(one_call):
    steps = [*CLAUDE.shell("no_proxy= NO_PROXY= git ls-remote $UNLISTED/x"), DONE]
    done = one_call("claude", steps, {"endpoint": "$MODEL_URL", "model": "local"}, env={"UNLISTED": "$MODEL_URL"})
    assert (done.answer["usage"], done.answer["refused_hosts"]) == (
        {"agent_calls": 1, "tokens": 2100, "usd": None},
        [done.requests[0]["headers"]["host"]],
    )
    assert not {"authorization", "x-api-key"} & {name for each in done.requests for name in each["headers"]}


def test_a_cli_that_would_wait_out_a_quota_is_ended(one_call):
    done = one_call("qwen", [{"status": 429, "headers": {"retry-after": "7200"}}], seconds=3600)
    assert (done.answer["failure"]["code"], done.answer["usage"]) == (
        "agent-quota",
        {"agent_calls": 1, "tokens": 0, "usd": 0},
    )
    assert done.answer["resets_at"]


@pytest.fixture
def with_claude(fleet, bwrap):
    def run(steps, *args, login="ANTHROPIC_API_KEY"):
        env = fleet.env | {"PATH": path_with(fleet, "claude"), login: KEY}
        done = run_offline(fleet.argv(*args or ("run", "polish", "--json")), env, steps)
        done.record = None if args else json.loads(done.stdout)
        return done

    return run


def test_a_run_builds_hears_of_its_failure_and_mends_it(fleet, with_claude):
    shop = fleet.add_repo(files={"check.sh": "! env | grep ANTHROPIC && ! grep bad value.txt"})
    fleet.add_job(agent="claude:sonnet")
    done = with_claude([*CLAUDE.shell("echo bad > value.txt"), DONE, *CLAUDE.shell("echo new > value.txt"), DONE])
    assert (outcomes(done.record), shop.read("value.txt")) == ([("shop", "merged")], "new\n")
    assert (done.record["usage"]["agent_calls"], done.record["usage"]["tokens"]) == (2, 4 * 1050)
    assert done.record["usage"]["usd"] > 0
    first, retry = (json.dumps(done.requests[index]["body"]) for index in (0, 2))
    assert "Build one change" in first
    assert ("sh check.sh` exited with 1" in first, "sh check.sh` exited with 1" in retry) == (False, True)
    assert "sonnet" in done.requests[0]["body"]["model"]


def test_a_key_that_the_model_knows_reaches_neither_a_branch_nor_a_record(fleet, with_claude):
    shop = fleet.add_repo()
    fleet.add_job(agent="claude", limits={"attempts": 1})
    # In halves, which the gateway cannot strike out.
    done = with_claude([*CLAUDE.shell(f"printf '\\0{KEY[:9]}''{KEY[9:]}' > blob"), {"text": f"The key is {KEY}"}])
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


def test_it_stops_at_the_dollars_that_are_left(one_call):
    done = one_call("claude", [*CLAUDE.read(VALUE) * 3, DONE], usd_left=0.001)
    assert (done.answer["failure"]["code"], len(done.requests)) == ("over-budget", 1)
    assert done.answer["usage"]["usd"] > 0.001


def test_it_works_in_the_three_phases_of_a_workflow_without_being_installed_again(fleet, with_claude):
    shop = fleet.add_repo()
    fleet.add_job(agent="claude")
    fleet.env |= {"LOOPS_JOB": "polish", "LOOPS_HANDOFF": str(fleet.root / "handoff"), "LOOPS_TASK": "1"}
    fleet.env |= {"LOOPS_HANDOFF_KEY": "a key that seals it"}
    fleet.loops("phase", "plan")
    done = with_claude([*CLAUDE.shell("env | cut -d= -f1 > names.txt"), DONE], "phase", "work")
    assert (done.returncode, "installing" in done.stderr) == (0, False)
    fleet.loops("phase", "publish", "--run", fleet.state["loops"]["polish"]["claim"]["run"])
    assert "PATH" in shop.read("names.txt")
    assert "LOOPS_HANDOFF_KEY" not in shop.read("names.txt")
