"""Runs a job as schedule.json ships it, with a shell script for its agent."""

import json
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]


def say(answer):
    return f"printf '%s\\n' {shlex.quote(json.dumps(answer))}"


def by_step(**scripts):
    """One agent for every step. A script finds its prompt in $prompt."""
    cases = "".join(f"'# {step.title()}'*) {script}\n;; " for step, script in scripts.items())
    return f"prompt=$(cat); case $prompt in {cases}*) exit 1;; esac"


def told(*texts):
    """A command that ends the agent unless its prompt has each of these."""
    return "; ".join(f"case $prompt in *{shlex.quote(text)}*) ;; *) exit 1;; esac" for text in texts)


def shipped_entry(name):
    [job] = (job for job in json.loads((ROOT / "schedule.json").read_text())["loops"] if job["name"] == name)
    return job


def add_shipped_job(fleet, name, script, **owners):
    job = shipped_entry(name)
    fleet.control.commit({job["prompt"]: (ROOT / job["prompt"]).read_text()})
    fleet.settings["agents"]["scripted"] = {"command": ["sh", "-c", script]}
    judge = {"judge": "scripted"} if "judge" in job.get("steps", ()) else {}
    options = job.get("with", {}) | owners.pop("options", {})
    fleet.jobs[name] = job | {"agent": "scripted", "enabled": True, "with": options} | judge | owners
    fleet.save()


def written(fleet, folder):
    return {path.name: path.read_text() for path in sorted((fleet.folder / folder).glob("*"))}
