"""Failure classes, reset times and usage. Failures that take a CLI minutes are read from captures."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loop_engine.agents.outcome import Refusal, conclude
from loop_engine.agents.patience import LAST_WORDS_SECONDS, PATIENCE_SECONDS, seconds_to_wait
from loop_engine.agents.resets import reset_time
from loop_engine.agents.table import CLIS
from loop_engine.agents.traces import clear_settings, set_aside
from loop_engine.model.config import Prices
from loop_engine.model.result import Usage
from loop_engine.model.task import Agent
from loop_engine.sandbox import Finished, Room
from rig.clis import SCRIPTED
from rig.fleet import write_files

CAPTURES = Path(__file__).parent / "fixtures/captures"
NOW = datetime(2026, 12, 25, 10, 15, tzinfo=UTC)
MMX = {"401": "agent-login", "429": "agent-quota", "500": "agent-outage", "server-down": "agent-outage"}
FAILURES = {name: getattr(rig, "FAILURES", {}) for name, rig in SCRIPTED.items()} | {"mmx": MMX}


def capture(name, case):
    text = (CAPTURES / name / f"{case}.txt").read_text()
    stdout, _, stderr = text.partition("--- stdout\n")[2].partition("--- stderr\n")
    code = re.search(r"# exit: (\d+)", text)
    return Finished(code and int(code[1]), stdout, stderr, 1)


def answer(name, finished, refusal=None, served=None, **agent):
    return conclude(CLIS[name], Agent(name, name, **agent), finished, refusal, NOW, served)


@pytest.mark.parametrize(("name", "case"), [(name, case) for name, cases in FAILURES.items() for case in cases])
def test_each_captured_failure_has_its_class(name, case):
    failed = answer(name, capture(name, case))
    assert (failed.failure.code, failed.text) == (FAILURES[name][case], "")


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_captured_usage_limit_has_its_reset_time_and_used_nothing(name):
    failed = answer(name, capture(name, "usage-limit"))
    assert (failed.resets_at, failed.usage) == (NOW + timedelta(hours=2), Usage(1, 0, 0.0))


@pytest.mark.parametrize(
    ("refusal", "code"),
    [
        (None, "timeout"),
        (Refusal(400, body="The prompt is too long"), "timeout"),
        (Refusal(429), "agent-quota"),
        (Refusal(402), "agent-quota"),
        (Refusal(400, body="Your credit balance is too low"), "agent-quota"),
        (Refusal(400, body="API key not valid. Please pass a valid API key."), "agent-login"),
        (Refusal(404), "agent-model"),
        (Refusal(503, body="usage limit service is down"), "agent-outage"),
    ],
)
def test_a_call_that_was_ended_is_classed_by_the_providers_last_reply(refusal, code):
    assert answer("qwen", capture("qwen", "usage-limit"), refusal).failure.code == code


def test_what_the_models_commands_print_is_not_taken_for_the_providers_failure():
    failed = answer("codex", Finished(1, "", "API Error: 429 quota", 1), served=True)
    assert (failed.failure.code, failed.usage) == ("agent-failed", Usage(1, None, None))


def test_exit_0_is_no_success_if_the_provider_refused_every_request():
    assert answer("claude", capture("claude", "success"), Refusal(401), served=False).failure.code == "agent-login"
    assert answer("claude", capture("claude", "success"), Refusal(429), served=True).failure is None


@pytest.mark.parametrize(
    ("agent", "usd"),
    [
        ({"endpoint": "https://b.example"}, None),
        ({"subscription": True, "prices": Prices(1, 1)}, 0),
        ({"prices": Prices(2, 10)}, (3000 * 2 + 150 * 10) / 1e6),
        ({"endpoint": "https://b.example", "prices": Prices(2, 10, 0)}, (2400 * 2 + 150 * 10) / 1e6),
    ],
)
def test_dollars_come_from_prices_and_unknown_is_not_zero(agent, usd):
    assert answer("claude", capture("claude", "success"), **agent).usage == Usage(1, 3150, usd)


@pytest.mark.parametrize(
    ("headers", "said", "minutes"),
    [
        ({"anthropic-ratelimit-unified-reset": str(int(NOW.timestamp()) + 600), "retry-after": "60"}, "", 10),
        ({"retry-after": "120"}, "", 2),
        ({"retry-after": "Fri, 25 Dec 2026 11:15:00 GMT"}, "", 60),
        ({}, f'{{"resets_at":{int(NOW.timestamp()) + 180}}}', 3),
        ({}, '"retryDelay": "30s"', 0.5),
        ({}, "Please try again in 1h2m30s.", 62.5),
        ({}, "Try again in 2 days 3 hours", 51 * 60),
        ({}, "resets 9am (UTC)", 22.75 * 60),
        ({}, "resets Jan 1, 10:15am (UTC)", 7 * 1440),
        ({}, "try again at Dec 26th, 2026 10:15 AM.", 1440),
        ({}, "You will regain access on 2026-12-26 at 10:15 UTC.", 1440),
        ({"retry-after": "9" * 30}, '"resets_at": 5', None),
        ({"retry-after": "soon"}, "resets 99:99", None),
    ],
)
def test_reset_times(headers, said, minutes):
    assert reset_time(headers, said, NOW) == (minutes and NOW + timedelta(minutes=minutes))


def test_only_a_failure_that_could_pass_soon_is_waited_for():
    waits = [Refusal(429), Refusal(502), Refusal(401), Refusal(429, body="insufficient_quota"), Refusal(400)]
    expected = [PATIENCE_SECONDS, PATIENCE_SECONDS, LAST_WORDS_SECONDS, LAST_WORDS_SECONDS, None]
    assert [seconds_to_wait(each, NOW) for each in waits] == expected


@settings(max_examples=150)
@given(st.data())
def test_no_field_of_a_clis_output_is_trusted_to_have_its_shape(data):
    file = data.draw(st.sampled_from(sorted(CAPTURES.glob("*/*.txt"))))
    finished = capture(file.parent.name, file.stem)
    odd = json.dumps(data.draw(st.sampled_from([None, -1, 1e400, True, "x", [], [1], {}, {"a": []}])))
    key = data.draw(st.sampled_from(sorted({"type", *re.findall(r'"(\w+)":', finished.stdout)})))
    stdout = finished.stdout.replace(f'"{key}":', f'"{key}":{odd},"was":')
    read = answer(file.parent.name, Finished(finished.exit_code, stdout, finished.stderr, 1))
    assert isinstance(read.text, str)
    assert min(read.usage.tokens or 0, read.usage.usd or 0) >= 0


def test_tidying_round_a_call_follows_no_planted_link(tmp_path):
    room, outside = Room(tmp_path / "room"), tmp_path / "outside"
    write_files(tmp_path, {"outside/opencode/mine": "kept", "room/repo/.qwen/a": "the repo's", "room/home/.m2/a": ""})
    (room.home / ".config").symlink_to(outside)
    (room.home / ".claude").symlink_to(outside)
    clear_settings(room.home)
    with set_aside(room, (".qwen", "absent")):
        (room.checkout / ".qwen").symlink_to(outside)
        (room.checkout / "absent").write_text("stray")
    assert [path.name for path in outside.rglob("*")] == ["opencode", "mine"]
    assert [path.read_text() for path in room.checkout.rglob("*") if path.is_file()] == ["the repo's"]
    assert [(room.home / name).exists() for name in (".claude", ".config/opencode", ".m2/a")] == [False, False, True]
