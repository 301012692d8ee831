"""Where agents and repo code run: bubblewrap, a clean environment, a deadline and a fence round the network."""

from loop_engine.sandbox.box import Room, Sandbox
from loop_engine.sandbox.fence import Fence
from loop_engine.sandbox.process import Finished
from loop_engine.sandbox.upstream import Reply, Upstream

__all__ = ["Fence", "Finished", "Reply", "Room", "Sandbox", "Upstream"]
