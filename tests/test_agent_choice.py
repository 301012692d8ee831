"""Which agents a job gets, and which key may go where."""

import json

import pytest

from loop_engine.agents import builders, judges, keys_present, resolve, secret_names, secrets_in, why_unknown
from loop_engine.agents.calling import lack, upstream_of
from loop_engine.agents.choosing import keys_needed
from loop_engine.agents.table import CLIS
from loop_engine.model.config import AgentEntry, Job, Prices, Settings
from loop_engine.store.files import DiskFiles
from loop_engine.store.loading import inspect
from rig.fleet import write_files

SETTINGS = Settings(
    agents={
        "fixer": AgentEntry(command=("ruff",)),
        "second": AgentEntry(
            cli="claude", endpoint="https://b.example", secret="SECOND", model="glm", prices=Prices(1, 2)
        ),
        "local": AgentEntry(cli="codex", endpoint="http://localhost:1/v1", model="small"),
        "flat": AgentEntry(cli="claude", subscription=True),
        "typo": AgentEntry(cli="cluade"),
    }
)
CLAUDE, OPENAI = "ANTHROPIC_API_KEY", "OPENAI_API_KEY"


def job(agent="", judge="", steps=("build", "judge")):
    return Job("polish", "manual", agent=tuple(agent.split()), judge=tuple(judge.split()), steps=steps)


def names(choose, chosen, *keys):
    return " ".join(agent.name for agent in choose(chosen, SETTINGS, frozenset(keys)))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ((), "claude"),
        (("GITHUB_TOKEN", "GH_TOKEN", "MINIMAX_API_KEY"), "claude"),
        ((OPENAI,), "codex"),
        (("DASHSCOPE_API_KEY", "GEMINI_API_KEY", CLAUDE), "claude gemini qwen"),
    ],
)
def test_with_no_agent_named_the_keys_choose(keys, expected):
    assert names(builders, job(), *keys) == expected


def test_no_variable_serves_two_clis_and_none_is_githubs():
    every = [name for cli in CLIS.values() for name in cli.secrets]
    assert len(every) == len(set(every))
    assert not [name for name in every if "GITHUB" in name or name.startswith("GH_")]


def test_each_agent_is_pinned_to_the_key_that_is_there():
    keys = keys_present({"LOOPS_KEYS": "CLAUDE_CODE_OAUTH_TOKEN", OPENAI: "x", "GEMINI_API_KEY": " "})
    chain = builders(job("claude codex gemini local fixer"), SETTINGS, keys)
    assert [(each.secret, each.subscription) for each in chain] == [
        *(("CLAUDE_CODE_OAUTH_TOKEN", True), (OPENAI, False)),
        *[(None, False)] * 3,
    ]
    assert lack(chain[2], {CLAUDE: "x"}).code == "agent-login"
    assert builders(job("flat"), SETTINGS, keys | {CLAUDE})[0].secret == "CLAUDE_CODE_OAUTH_TOKEN"


@pytest.mark.parametrize(
    ("agent", "keys", "expected"),
    [
        ("claude", [CLAUDE], "claude:sonnet claude"),
        ("claude:claude-sonnet-5", [CLAUDE], "claude claude:claude-sonnet-5"),
        ("claude:opus", [CLAUDE, OPENAI], "codex claude:sonnet claude:opus"),
        ("", [CLAUDE, OPENAI], "codex:gpt-5.5 claude:sonnet codex claude"),
        ("qwen", ["DASHSCOPE_API_KEY"], "qwen"),
        ("fixer", [OPENAI, "MINIMAX_API_KEY"], "codex mmx"),
        ("fixer", [], "claude"),
        ("fixer local", [], "local"),
        ("second", ["SECOND"], "second"),
    ],
)
def test_the_judge_is_first_another_model_and_never_a_command_builder(agent, keys, expected):
    assert names(judges, job(agent), *keys) == expected


def test_a_named_judge_stands_and_there_is_none_without_the_step():
    assert names(judges, job("claude", "fixer gemini"), CLAUDE) == "fixer gemini"
    assert names(judges, job("claude", "gemini", ("build",)), CLAUDE) == ""


def test_a_built_in_key_never_goes_to_an_entrys_endpoint():
    env = {CLAUDE: "first", OPENAI: "first", "SECOND": "own\n", "ANTHROPIC_BASE_URL": "https://proxy.example"}
    chain = builders(job("second local claude"), SETTINGS, keys_present(env))
    assert [(each.url, each.headers) for agent in chain for each in [upstream_of(CLIS[agent.cli], agent, env)]] == [
        ("https://b.example", {"x-api-key": "own", "authorization": "Bearer own"}),
        ("http://localhost:1/v1", {}),
        ("https://proxy.example", {"x-api-key": "first"}),
    ]
    assert "Set SECOND" in lack(chain[0], {CLAUDE: "first"}).text


def test_a_workflow_gets_the_secrets_that_its_job_could_use():
    assert secret_names(job("second local fixer", "gemini"), SETTINGS) == ("SECOND", "GEMINI_API_KEY")
    assert secret_names(job("fixer", steps=("build",)), SETTINGS) == ()
    assert {CLAUDE, OPENAI, "MINIMAX_API_KEY"} < set(secret_names(job("fixer"), SETTINGS))
    assert keys_needed(job("second local", "gemini"), SETTINGS) == {
        "second": ("SECOND",),
        "gemini": ("GEMINI_API_KEY",),
    }
    assert [CLAUDE in each for each in keys_needed(job("fixer"), SETTINGS).values()] == [True]


def test_an_entrys_own_secret_is_one_to_guard():
    env = {"SECOND": "own", OPENAI: "built-in", "GH_TOKEN": "github", "HOME": "/home"}
    assert set(secrets_in(env, SETTINGS)) == {"own", "built-in", "github"}
    assert "own" in secrets_in(env, agents=[resolve("second:other", SETTINGS)])


@pytest.mark.parametrize(("name", "said"), [("typo", '"cluade"'), ("fixer:big", "no model"), ("command", "no agent")])
def test_a_name_that_means_nothing_is_explained(name, said):
    assert resolve(name, SETTINGS) is None
    assert said in why_unknown(name, SETTINGS)[0]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({}, "either"),
        ({"cli": "claude", "command": ["x"]}, "either"),
        ({"command": ["x"], "secret": "MY_KEY"}, "given no secret"),
        *(
            ({"cli": "claude", "secret": name}, "never sent")
            for name in ("LOOPS_APP_KEY", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "COPILOT_GITHUB_TOKEN")
        ),
        ({"cli": "claude", "secret": "HIGH_TOKEN"}, None),
    ],
)
def test_an_entry_is_checked(tmp_path, entry, said):
    files = {"schedule.json": {"version": 2, "loops": []}, "registry.json": {"version": 2, "repos": []}}
    write_files(tmp_path, files | {"loop-settings.json": json.dumps({"version": 3, "agents": {"mine": entry}})})
    assert [said in each.message for each in inspect(DiskFiles(tmp_path)).problems] == [True] * bool(said)
