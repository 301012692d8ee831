"""What the contract test leaves out for Copilot CLI, Kimi Code, DeepSeek Harness, mmx and Cursor."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest

from loop_engine.agents import copilot, cursor, deepseek, kimi, mmx
from loop_engine.agents.calling import lack
from loop_engine.agents.outcome import conclude
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished

CLIS = {"copilot": copilot.CLI, "kimi": kimi.CLI, "deepseek": deepseek.CLI, "mmx": mmx.CLI, "cursor": cursor.CLI}
CAPTURED = ("copilot", "kimi", "deepseek", "mmx")


def captured(name, case):
    text = (Path(__file__).parent / f"fixtures/captures/{name}/{case}.txt").read_text()
    head, stdout, stderr = re.split(r"^--- std(?:out|err)\n", text, flags=re.MULTILINE)
    return Finished(int(re.search(r"# exit: (\d+)", head)[1]), stdout, stderr, 1)


def answer_of(name, finished):
    return conclude(CLIS[name], Agent(name, name), finished, None, datetime(2026, 1, 1, tzinfo=UTC))


@pytest.mark.parametrize("name", CAPTURED)
def test_a_good_run_gives_its_text_and_tokens_and_an_unknown_cost(name):
    answer = answer_of(name, captured(name, "success"))
    assert (answer.failure, answer.text, answer.usage.tokens, answer.usage.usd) == (None, "Done.", 1050, None)


@pytest.mark.parametrize(
    ("case", "code"),
    [("401", "login"), ("unknown-model", "model"), ("429", "quota"), ("500", "outage"), ("server-down", "outage")],
)
def test_mmx_failures_have_their_classes(case, code):
    assert answer_of("mmx", captured("mmx", case)).failure.code == f"agent-{code}"


@pytest.mark.parametrize(
    ("name", "ended", "cut_off"), [("mmx", '"end_turn"', '"max_tokens"'), ("deepseek", '"completed"', '"max-tokens"')]
)
def test_an_answer_that_was_cut_off_is_no_answer(name, ended, cut_off):
    good = captured(name, "success")
    answer = answer_of(name, replace(good, stdout=good.stdout.replace(ended, cut_off)))
    assert (answer.failure.code, answer.text, answer.usage.tokens) == ("agent-failed", "", 1050)


@pytest.mark.parametrize("name", CLIS)
@pytest.mark.parametrize("stdout", ["", "Done.", '[1]\n{"type": "result", "role": "assistant", "content": 1}'])
def test_exit_0_without_a_result_is_a_failure(name, stdout):
    assert answer_of(name, Finished(0, stdout, "", 1)).failure.code == "agent-failed"


def test_kimi_is_not_classed_by_what_its_commands_printed():
    printed = captured("kimi", "401").stderr
    good, down = captured("kimi", "success"), captured("kimi", "500")
    assert answer_of("kimi", replace(good, stderr=printed)).failure is None
    assert answer_of("kimi", replace(down, stderr=printed + down.stderr)).failure.code == "agent-outage"


def test_a_copilot_subagent_does_not_have_the_last_word():
    good = captured("copilot", "success")
    late = json.dumps({"type": "assistant.message", "agentId": "a", "data": {"content": "A subagent's words"}})
    assert answer_of("copilot", replace(good, stdout=good.stdout + late)).text == "Done."


def test_a_github_token_is_no_key_for_copilot():
    tokens = dict.fromkeys(("GITHUB_TOKEN", "GH_TOKEN", "COPILOT_GITHUB_TOKEN"), "dummy")
    reason = lack(Agent("copilot", "copilot"), tokens)
    assert reason.code == "agent-login"
    assert "GitHub login cannot work through the gateway" in reason.text


def test_cursor_is_not_started_even_with_its_key():
    assert "Cursor cannot work through the gateway" in lack(Agent("cursor", "cursor"), {"CURSOR_API_KEY": "dummy"}).text
