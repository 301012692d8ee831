"""Where a world's job runs: on Actions, with a fresh checkout for each phase, or in one folder on a laptop."""

import json
import re
import shutil
import signal
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from rig import forking
from rig.fleet import git
from rig.github.messages import Response

from .sabotage import PHONE, Saboteur

SLOT = datetime(2026, 10, 25, 1, 45, tzinfo=UTC)
AGENT_CALL = re.compile(r"(?m): (?:frame|spec|build|inspect|judge|handoff): scripted$")


class Host:
    def __init__(self, world):
        self.world, self.fleet, self.hub = world, world.fleet, world.fleet.hub
        self.now, self.saboteur, self.said, self.phone = SLOT, Saboteur(), [], []
        self.silent_legs = 0
        self.hub.faults.each(self._answer)

    def _answer(self, request, serve):
        def ring():
            self.phone.append(request.body["message"])
            return Response(200, {})

        return self.saboteur(request, ring if request.path == PHONE else serve)

    @property
    def agent_calls(self):
        """By the log, and not by the records that are under test. A leg that may log nothing makes one call."""
        return len(AGENT_CALL.findall("\n".join(self.said))) + self.silent_legs

    @property
    def inputs(self):
        return {"repo": "shop", "goal": self.world.goal} if self.world.goal else {}

    def night(self):
        self.press() if self.world.goal else self.on_schedule()

    def under(self, saboteur, run):
        self.saboteur = saboteur
        run()
        self.saboteur = Saboteur()

    def later(self):
        self.now += timedelta(hours=4)

    def loops(self, folder, *args, **env):
        self.now += timedelta(minutes=1)
        argv = self.fleet.argv("--now", self.now.isoformat(), *args)
        argv[argv.index("-C") + 1] = str(folder)
        done = forking.run(
            argv, self.fleet.env | env, self.fleet.root, started=lambda pid: setattr(self.saboteur, "pid", pid)
        )
        self.said.append(f"$ {' '.join(args)} {env.get('LOOPS_JOB', '')}: {done.returncode}\n{done.stderr}")
        assert done.returncode in (0, 1, 2, -signal.SIGKILL), "The engine crashed."
        assert "Traceback" not in done.stderr, "The engine crashed."
        return done.returncode == 0


class Laptop(Host):
    def on_schedule(self):
        self.loops(self.fleet.folder, "tick")

    def next_run(self):
        self.on_schedule()
        if self.world.job != "watchdog":
            self.loops(self.fleet.folder, "run", "watchdog")

    def press(self):
        self.loops(
            self.fleet.folder, "run", self.world.job, *(f"--{name}={value}" for name, value in self.inputs.items())
        )


class Actions(Host):
    """Does what the generated workflow does. The tests under act show that it does."""

    def __init__(self, world):
        super().__init__(world)
        self._token = self.hub.workflow_token(world.control).value

    def on_schedule(self):
        self._start(self.world.job, "schedule")

    def press(self):
        self._start(self.world.job, "workflow_dispatch", **self.inputs)

    def next_run(self):
        self._start("watchdog", "schedule")

    def _start(self, job, event, **inputs):
        control = self.world.control
        control.add_run(control.head, {}, workflow=f"loop-{job}.yml", event=event, inputs=inputs)
        for _ in range(12):
            queued = [run for run in control.runs if run.workflow.startswith("loop-") and not run.conclusion]
            if not queued:
                return
            queued[0].outcome = "success" if self.play(queued[0]) else "failure"
        raise AssertionError("Runs keep starting runs.")

    def play(self, run, **env):
        artifacts = self.hub.folder / "artifacts" / str(run.id)
        inputs = {f"LOOPS_{name.upper()}": value for name, value in run.inputs.items()}
        passed, handoff, outputs = self._phase("plan", run, inputs | env)
        if not (name := outputs.get("run")):
            return passed
        shutil.copytree(handoff, plan := artifacts / f"{name}-plan")
        for leg in json.loads(outputs["tasks"]):
            _, handoff, _ = self._phase("work", run, {"LOOPS_TASK": str(leg["number"])}, {plan: "."})
            if (handoff / "results").exists():
                self.silent_legs += self.said[-1].endswith(": 0\n")
                shutil.copytree(handoff / "results", artifacts / f"{name}-result-{leg['number']}")
        downloads = {plan: "."} | dict.fromkeys(artifacts.glob("*-result-*"), "results")
        return self._phase("publish", run, {"LOOPS_RUN": name}, downloads)[0]

    def _phase(self, phase, run, env, downloads=None):
        runner, control = Path(tempfile.mkdtemp(dir=self.fleet.root, prefix="runner-")), self.world.control
        git(runner, "clone", "-q", "--depth=1", "--template=", f"file://{control.git.path}", "control")
        git(runner / "control", "remote", "set-url", "origin", control.clone_url)
        for artifact, into in (downloads or {}).items():
            shutil.copytree(artifact, runner / "handoff" / into, dirs_exist_ok=True)
        (output := runner / "output").touch()
        env = env | {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": run.event,
            "GITHUB_OUTPUT": str(output),
            "GITHUB_REPOSITORY": control.full_name,
            "GITHUB_RUN_ID": str(run.id),
            "GITHUB_TOKEN": self._token,
            "LOOPS_HANDOFF": str(runner / "handoff"),
            "LOOPS_JOB": run.workflow.removeprefix("loop-").removesuffix(".yml"),
        }
        env |= dict.fromkeys(("GITHUB_TOKEN", "LOOPS_GITHUB_TOKEN", "LOOPS_APP_KEY") if phase == "work" else (), "")
        passed = self.loops(runner / "control", "phase", phase, **env)
        return passed, runner / "handoff", dict(line.split("=", 1) for line in output.read_text().splitlines())


HOSTS = {"actions": Actions, "laptop": Laptop}
