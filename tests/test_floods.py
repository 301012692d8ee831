"""Too much output, odd output and odd leftovers cost at most their own task."""

import json
import re
import shlex

import pytest

from loop_engine.agents.events import MOST_BRACKETS, events
from loop_engine.attempt.answers import LONGEST_OBJECT, BadAnswerError, final_object
from loop_engine.checks.checkout import MOST_CHANGED_FILES
from loop_engine.model.result import Attempt, Result, Usage
from loop_engine.run.handoff import MAX_RESULT_BYTES, Handoff
from loop_engine.sandbox.process import KEPT_OUTPUT_BYTES, MOST_OUTPUT_BYTES, run_process
from rig.fleet import GOOD_EDIT, outcomes

PASS = """echo '{"verdict": "pass", "reasons": []}'"""
# It would then wait for ever, unless it is ended.
FLOOD = f"{{ head -c {MOST_OUTPUT_BYTES + 1} /dev/zero; sleep 9999; }}"
ODD = r"printf 'a\000\377\355\240\275\033[2J\033]0;title\007\302\233\r\n::error::b\n' | tee /dev/stderr"
ODD_JSON = r"\u0000\ud83d\u001b[2J\u009b"


def run_with(fleet, troubles):
    """Each repo's commands stand in for the usual ones, and one more repo has no trouble."""
    for name, commands in {**troubles, "well": {}}.items():
        usual = {"agent": GOOD_EDIT, "judge": PASS, "setup": "true", "verify": "true"}
        scripts = {f"{role}.sh": script for role, script in (usual | commands).items()}
        fleet.add_repo(name, scripts, setup="sh setup.sh", verify="grep -q old value.txt || sh verify.sh")
    fleet.settings["agents"]["critic"] = {"command": ["sh", "judge.sh"]}
    fleet.add_job("sh agent.sh", judge="critic", limits={"attempts": 1, "tasks": 10})
    done = fleet.loops("run", "polish", "--json")
    record = json.loads(done.stdout)
    assert (outcomes(record)[-1], list((fleet.root / "tmp").iterdir())) == (("well", "merged"), [])
    assert "errors: 0, warnings: 0" in fleet.loops("validate").stdout
    tasks = {task["repo"].removeprefix("acme/"): task for task in record["tasks"]}
    return tasks, done


def ending(task):
    return task["outcome"], *(f"{reason['code']}: {reason['text']}" for reason in task["reasons"][-1:])


def assert_plain(value):
    assert not re.search(r"\\u(00[0189]|d[89a-f])|\\[rbf]", json.dumps(value).replace("\\\\", ""))


def test_a_flood_is_ended_and_named(fleet):
    many = f"mkdir many; cd many; seq {MOST_CHANGED_FILES + 1} | xargs touch"
    troubles = {role: {role: FLOOD} for role in ("agent", "judge", "setup", "verify")} | {"files": {"agent": many}}
    tasks, _ = run_with(fleet, troubles | {"stderr": {"agent": f"{FLOOD} >&2"}})
    said = "The agent flooded its output. It was ended for printing more than 256 MB. Have it print less."
    assert ending(tasks["agent"]) == ending(tasks["stderr"]) == ("failed", f"output-too-large: {said}")
    assert ending(tasks["judge"]) == ("held", f"bad-answer: The judge step gave no usable answer. {said}")
    assert ending(tasks["files"]) == ("failed", "patch-too-large: The change is larger than 20 MB or 10,000 files.")
    for role, outcome in (("setup", "blocked"), ("verify", "failed")):
        assert ending(tasks[role])[0] == outcome
        assert f"{role}.sh` was ended for printing too much." in ending(tasks[role])[1]
    assert "more than 256 MB" in next(need["text"] for need in fleet.needs if need["code"] == "setup-failed")


def test_output_up_to_the_limit_is_no_flood_and_its_end_is_kept(tmp_path):
    script = f"head -c {MOST_OUTPUT_BYTES - 3} /dev/zero; printf end"
    done = run_process(["sh", "-c", script], tmp_path, {}, "", 600, bool)
    assert (done.exit_code, done.flooded, len(done.stdout), done.stdout[-3:]) == (0, False, KEPT_OUTPUT_BYTES, "end")


@pytest.mark.parametrize("command", ["true \0", "true \ud83d"])
def test_a_command_that_no_process_can_be_given_fails(tmp_path, command):
    assert run_process(["sh", "-c", command], tmp_path, {}, "", 600, bool).exit_code == 127


def test_odd_bytes_and_deep_folders_leave_a_plain_record(fleet):
    token = "ghp_" + "a1B2" * 9
    deep = "mkdir -p ~/$(printf 'd/%.0s' $(seq 1500))"
    tasks, done = run_with(
        fleet,
        {
            "chatty": {"agent": f"{ODD}; {GOOD_EDIT}", "judge": f"{ODD}; {PASS}", "setup": ODD, "verify": ODD},
            "deep": {"agent": f"{deep}; {GOOD_EDIT}", "verify": deep},
            "name": {"agent": rf"""printf 'gh%s' {token[2:]} > "$(printf 'a\377\033[2J')" """},
            "judge": {"judge": f"""printf %s '{{"verdict": "fail", "reasons": ["{ODD_JSON}"]}}'"""},
            **{role: {role: f"{ODD}; exit 1"} for role in ("agent", "setup", "verify")},
        },
    )
    expected = ["merged", "merged", "failed", "refused", "failed", "blocked", "failed", "merged"]
    assert [task["outcome"] for task in tasks.values()] == expected
    assert_plain([fleet.records, fleet.state, done.stderr])


@pytest.mark.parametrize(
    ("script", "outcome", "usd"),
    [
        (FLOOD, "failed", 0),  # no request reached the provider
        (
            "printf %s "
            + shlex.quote(
                f'{{"type": "result", "result": "{ODD_JSON}", "total_cost_usd": 1e9, "modelUsage": {{"m": '
                f'{{"inputTokens": 1}}}}, "permission_denials": [{{"tool_name": "{ODD_JSON * 3000}"}}]}}'
            ),
            "merged",
            None,
        ),
    ],
    ids=["flood", "garbled"],
)
def test_a_cli_that_floods_or_garbles_its_report(fleet, bwrap, script, outcome, usd):
    fleet.add_repo()
    (fake := fleet.root / "fake/claude").parent.mkdir()
    fake.write_text(f"#!/bin/sh\n{GOOD_EDIT}\n{script}")
    fake.chmod(0o755)
    fleet.env |= {"PATH": f"{fake.parent}:{fleet.env['PATH']}", "ANTHROPIC_API_KEY": "dummy-key"}
    fleet.add_job(agent="claude", limits={"attempts": 1})
    record = fleet.run(expect=None)
    assert (outcomes(record), record["usage"]["usd"]) == ([("shop", outcome)], usd)
    assert len(json.dumps(record)) < 10_000
    assert_plain(record)


def test_of_too_many_events_the_last_are_read():
    found = events("{}\n" * MOST_BRACKETS + 'noise\n{"cut\n {"type": "result"}\r\n')
    assert (len(found), found[-1]) == (MOST_BRACKETS - 1, {"type": "result"})


@pytest.mark.parametrize(
    "answer",
    [json.dumps({"a": "x" * LONGEST_OBJECT}), '{"a":' + "[" * 5000 + "]" * 5000 + "}", "`" * LONGEST_OBJECT + "x"],
    ids=["long", "deep", "backticks"],
)
def test_an_answer_that_is_too_long_or_too_deep_is_no_answer(answer):
    with pytest.raises(BadAnswerError, match="must end with one JSON object"):
        final_object(answer)


@pytest.mark.parametrize(
    ("content", "why"),
    [(b" " * (MAX_RESULT_BYTES + 100), "at most 5 MB"), (b'{"a":' + b"[" * 10**6, "recursion")],
    ids=["large", "deep"],
)
def test_a_result_file_that_is_too_large_or_too_deep_is_lost_alone(tmp_path, content, why):
    handoff, good = Handoff(tmp_path), Result("good", "done", attempts=(Attempt("a", Usage(), 1),))
    handoff.write_result(good, b"")
    (tmp_path / "results/bad.json").write_bytes(content)
    reason = handoff.read_result("bad")[0].reason
    assert (reason.code, why in reason.text, handoff.read_result("good")[0]) == ("bad-result", True, good)
