"""Calls an agent as work would. Run by rig.offline, so that the CLI has only loopback."""

import json
import os
import sys
from dataclasses import asdict, replace
from pathlib import Path

from loop_engine.agents.calling import Request, call
from loop_engine.agents.table import CLIS
from loop_engine.model.config import Prices
from loop_engine.model.task import Agent
from loop_engine.sandbox import Room, Sandbox


def main():
    order = json.loads(Path(sys.argv[1]).read_text().replace("$MODEL_URL", os.environ["MODEL_URL"]))
    prices = order["agent"].pop("prices", None)
    agent = Agent(**order["agent"], prices=prices and Prices(**prices))
    CLIS[agent.cli] = replace(CLIS[agent.cli], endpoint=os.environ["MODEL_URL"])  # not all have a variable for it
    request = Request(room=Room(Path(order["room"])), **order["request"])
    json.dump(asdict(call(agent, request, Sandbox(wanted=order["confined"]))), sys.stdout, default=str)


if __name__ == "__main__":
    main()
