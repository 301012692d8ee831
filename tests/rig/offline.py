"""Runs a command beside the scripted model, in a network namespace that has only loopback."""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from loop_engine.agents.table import CLIS
from rig.scripted_model import ScriptedModel

SIOCSIFFLAGS, UP_AND_RUNNING = 0x8914, 0x41
URL_VARIABLES = ("MODEL_URL", *filter(None, (cli.endpoint_variable for cli in CLIS.values())))


def run_offline(argv, env, steps, typed="", **model):
    """The model's address is added to `env`. The answer has the command's output and the model's requests."""
    isolate = ["unshare", "-n" if os.geteuid() == 0 else "-cn", *([] if os.geteuid() == 0 else ["--keep-caps"])]
    done = subprocess.run(
        [*isolate, sys.executable, "-m", "rig.offline"],
        input=json.dumps({"argv": argv, "env": env, "steps": steps, "typed": typed, "model": model}),
        env={"PATH": os.defpath, "PYTHONPATH": str(Path(__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(**json.loads(done.stdout))


def bring_loopback_up():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    with socket.socket() as probe:
        fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))


def main():
    order = json.load(sys.stdin)
    bring_loopback_up()
    # bwrap refuses to start for a plain user who still has the capabilities that the line above needed.
    plain = [] if os.geteuid() == 0 else ["setpriv", "--ambient-caps=-all", "--inh-caps=-all"]
    with ScriptedModel(order["steps"], **order["model"]) as model:
        env = order["env"] | dict.fromkeys(URL_VARIABLES, model.url)
        done = subprocess.run([*plain, *order["argv"]], env=env, input=order["typed"], capture_output=True, text=True)
    answer = {"returncode": done.returncode, "stdout": done.stdout, "stderr": done.stderr, "requests": model.requests}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
