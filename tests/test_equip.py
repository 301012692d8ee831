"""Tools are really installed, and then work inside the sandbox."""

import os
import shutil

import pytest

from loop_engine.actions.equip import EquipError, install_clis, install_tools
from loop_engine.agents.programs import locate, node_version
from loop_engine.agents.table import CLIS
from loop_engine.model.task import Agent
from loop_engine.sandbox import Room, Sandbox
from rig.tools import require


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))


@pytest.mark.parametrize(("tool", "version"), [("pnpm", "9.15.0"), ("yarn", "1.22.22"), ("yarn", "4.5.0")])
def test_the_package_manager_that_a_target_names_runs_in_the_sandbox(tmp_path, bwrap, tool, version):
    require("npm")
    install_tools({tool: version}, tmp_path / "tools")
    room = Room(tmp_path / "room")
    room.checkout.mkdir(parents=True)
    assert Sandbox().run([tool, "--version"], room, timeout=120, env={}).stdout.strip() == version


def test_only_a_cli_with_a_key_is_installed_and_its_node_is_not_the_targets(tmp_path):
    require("npm")
    os.environ |= {"OWN": "dummy", "GEMINI_API_KEY": ""}
    node = shutil.which("node")
    install_clis(
        [Agent("a", "gemini"), Agent("b", "qwen", secret="OWN"), Agent("c", "command", command=("x",))], tmp_path
    )
    own_node, script = locate(CLIS["qwen"])
    assert [path.name for path in (tmp_path / "clis").iterdir()] == ["qwen"]
    assert (node_version(own_node), script.startswith(str(tmp_path)), shutil.which("node")) == (22, True, node)


def test_no_installer_sees_a_key_whatever_its_name(tmp_path):
    (tmp_path / "npm").write_text(f'#!/bin/sh\nmkdir -p "$3"; env >> {tmp_path}/seen\n')
    (tmp_path / "npm").chmod(0o755)
    os.environ |= {"PATH": f"{tmp_path}:/usr/bin:/bin", "OWN": "dummy-one", "GEMINI_API_KEY": "dummy-two"}
    agents = [Agent("a", "qwen", secret="OWN")]
    install_clis(agents, tmp_path)
    install_tools({"pnpm": "10"}, tmp_path, agents)
    seen = (tmp_path / "seen").read_text()
    assert (seen.count(f"{tmp_path}:/usr/bin"), "dummy-" in seen, os.environ["OWN"]) == (2, False, "dummy-one")


def test_go_is_told_which_release_to_fetch_and_java_is_one_of_the_runners(tmp_path):
    (tmp_path / "cache/go/1.24.0/x64/bin").mkdir(parents=True)
    os.environ |= {"RUNNER_TOOL_CACHE": str(tmp_path / "cache"), "JAVA_HOME_21_X64": "/opt/jdk-21"}
    install_tools({"go": "1.22", "java": "21.0.2"}, tmp_path)
    assert (os.environ["GOTOOLCHAIN"], os.environ["JAVA_HOME"]) == ("go1.22.0+auto", "/opt/jdk-21")


def test_a_tool_that_the_engine_does_not_know_is_named(tmp_path):
    with pytest.raises(EquipError, match=r'"ruby".*"setup"'):
        install_tools({"ruby": "3.3"}, tmp_path)
