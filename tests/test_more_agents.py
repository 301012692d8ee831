"""What the contract test leaves out for Copilot CLI, Kimi Code, DeepSeek Harness, mmx and Cursor."""

import json
from dataclasses import replace

import pytest

from loop_engine.agents.calling import lack
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished
from test_agent_outcome import answer, capture

CAPTURED = ("copilot", "kimi", "deepseek", "mmx")


@pytest.mark.parametrize("name", CAPTURED)
def test_a_good_run_gives_its_text_and_tokens_and_an_unknown_cost(name):
    got = answer(name, capture(name, "success"))
    assert (got.failure, got.text, got.usage.tokens, got.usage.usd) == (None, "Done.", 1050, None)


def test_mmx_reports_an_unknown_model():
    assert answer("mmx", capture("mmx", "unknown-model")).failure.code == "agent-model"


@pytest.mark.parametrize(
    ("name", "ended", "cut_off"), [("mmx", '"end_turn"', '"max_tokens"'), ("deepseek", '"completed"', '"max-tokens"')]
)
def test_an_answer_that_was_cut_off_is_no_answer(name, ended, cut_off):
    good = capture(name, "success")
    got = answer(name, replace(good, stdout=good.stdout.replace(ended, cut_off)))
    assert (got.failure.code, got.text, got.usage.tokens) == ("agent-failed", "", 1050)


@pytest.mark.parametrize("name", [*CAPTURED, "cursor"])
@pytest.mark.parametrize("stdout", ["", "Done.", '[1]\n{"type": "result", "role": "assistant", "content": 1}'])
def test_exit_0_without_a_result_is_a_failure(name, stdout):
    assert answer(name, Finished(0, stdout, "", 1)).failure.code == "agent-failed"


def test_kimi_is_not_classed_by_what_its_commands_printed():
    printed = capture("kimi", "401").stderr
    good, down = capture("kimi", "success"), capture("kimi", "500")
    assert answer("kimi", replace(good, stderr=printed)).failure is None
    assert answer("kimi", replace(down, stderr=printed + down.stderr)).failure.code == "agent-outage"


def test_a_copilot_subagent_does_not_have_the_last_word():
    good = capture("copilot", "success")
    late = json.dumps({"type": "assistant.message", "agentId": "a", "data": {"content": "A subagent's words"}})
    assert answer("copilot", replace(good, stdout=good.stdout + late)).text == "Done."


def test_a_github_token_is_no_key_for_copilot():
    tokens = dict.fromkeys(("GITHUB_TOKEN", "GH_TOKEN", "COPILOT_GITHUB_TOKEN"), "dummy")
    reason = lack(Agent("copilot", "copilot"), tokens)
    assert reason.code == "agent-login"
    assert "GitHub login cannot work through the gateway" in reason.text


def test_cursor_is_not_started_even_with_its_key():
    assert "Cursor cannot work through the gateway" in lack(Agent("cursor", "cursor"), {"CURSOR_API_KEY": "dummy"}).text
