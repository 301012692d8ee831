"""Asks a real harness, started as a person would start it, which of the installed skills it names to its model."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from loop_engine.agents.cli import Call
from loop_engine.agents.table import CLIS
from loop_engine.model.task import Agent
from loop_engine.setup.skills.pack import SHIPPED_SKILLS
from rig.offline import run_offline
from rig.tools import TOOLS, require

SCOPES = ("project", "user")
URL = "@MODEL_URL@"
# Unlike the engine's, these leave skills and the project's settings on.
ARGS = {
    "claude": ["-p"],
    "codex": ["exec"],
    "kimi": ["-p"],
    "opencode": ["run", "-m", "opencode/{model}", "--title", "task"],
    "deepseek": ["--profile", "headless"],
    "gemini": ["-m", "{model}", "-p"],
    "qwen": ["--auth-type", "openai", "-m", "{model}"],
}
SWITCHES_OFF = (
    "NODE_OPTIONS",
    *(f"OPENCODE_DISABLE_{x}" for x in ("PROJECT_CONFIG", "EXTERNAL_SKILLS", "CLAUDE_CODE")),
)
# The model's address is known only inside the namespace.
START = f"""\
import json, os, pathlib, sys
argv, env, files = json.loads(sys.argv[1].replace({URL!r}, os.environ["MODEL_URL"]))
for name, text in files.items():
    path = pathlib.Path(env["HOME"], name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
os.chdir(env["PWD"])
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.execve("/usr/bin/timeout", ["timeout", "-k", "5", "150", *argv], env)
"""


def discovery(harness):
    """For each scope, whether the model was told of each skill: {"project": {"loop-build": True, ...}, "user": ...}"""
    return {scope: _discovered(harness, scope) for scope in SCOPES}


def _discovered(harness, scope):
    with tempfile.TemporaryDirectory(prefix="discovery-") as scratch:
        project, home = places(Path(scratch))
        where = ["--user"] if scope == "user" else ["--target", str(project)]
        command = [sys.executable, "-m", "loop_engine", "skills", "install", "--harness", harness, *where]
        done = subprocess.run([*command, "--apply", "--json"], env={"HOME": str(home)}, capture_output=True, check=True)
        sent = sent_to_model(harness, project, home)
        return {name: is_offered(name, sent) for name in json.loads(done.stdout)["skills"]}


def is_offered(name, sent):
    """The name alone proves nothing: Gemini CLI sends a tree of the project's folders. Codex sends no descriptions."""
    about = yaml.safe_load((SHIPPED_SKILLS / name / "SKILL.md").read_text().split("---")[1])["description"]
    return name in sent and (f"{name}/SKILL.md" in sent or json.dumps(about[:40])[1:-1] in sent)


def places(scratch):
    project, home = scratch / "project", scratch / "home"
    home.mkdir()
    subprocess.run(["git", "init", "-q", project], env={"HOME": str(home), "PATH": os.defpath}, check=True)
    return project, home


def sent_to_model(harness, project, home, prompt="Say hello."):
    cli = CLIS[harness]
    launch = cli.launch(Call(Agent(harness, harness), "", cli.default_model, URL, "dummy", str(home), 0))
    env = {name: value for name, value in launch.env.items() if name not in SWITCHES_OFF}
    env |= {"HOME": str(home), "PWD": str(project), "PATH": f"{TOOLS / 'node_modules/.bin'}:{os.defpath}"}
    trust = json.dumps({str(project): "TRUST_FOLDER"})
    files = {**launch.home_files, ".gemini/trustedFolders.json": trust, ".qwen/trustedFolders.json": trust}
    args = [arg.format(model=cli.default_model) for arg in ARGS[harness]]
    order = json.dumps([[str(require(cli.program)), *args, prompt], env, files])
    done = run_offline([sys.executable, "-c", START, order], {}, [{"text": "Hello."}])
    assert done.requests, f"{harness} asked its model nothing:\n{done.stdout}\n{done.stderr}"
    return json.dumps([request["body"] for request in done.requests])
