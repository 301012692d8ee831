"""`loops`, killed outright after its Nth effect: DIE_AFTER=N python -m rig.dying ARGS"""

import itertools
import os
import signal

from loop_engine.cli import main
from loop_engine.forge.local import LocalForge
from loop_engine.run import perform
from loop_engine.run.handoff import Handoff
from loop_engine.store.repo import Store

counter = itertools.count(1)


def count_calls(owner, name):
    original = getattr(owner, name)

    def counted(*args, **kwargs):
        answer = original(*args, **kwargs)
        if next(counter) == int(os.environ["DIE_AFTER"]):
            os.kill(os.getpid(), signal.SIGKILL)
        return answer

    setattr(owner, name, counted)


if __name__ == "__main__":
    for place in ((Store, "write"), (perform, "_act"), (Handoff, "write_result"), (LocalForge, "checks")):
        count_calls(*place)
    main()
