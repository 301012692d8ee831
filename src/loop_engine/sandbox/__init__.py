"""Where agents and repo code run: bubblewrap, a clean environment and a deadline."""

from loop_engine.sandbox.box import Room, Sandbox
from loop_engine.sandbox.process import Finished

__all__ = ["Finished", "Room", "Sandbox"]
