"""Coding CLIs behind one interface. Adding one takes a module and a line in table.py."""

from loop_engine.agents.choosing import (
    BUILT_IN,
    builders,
    can_build,
    chain_of,
    judges,
    keys_present,
    resolve,
    secret_names,
    secrets_in,
    why_unknown,
)
from loop_engine.agents.table import CLIS

__all__ = [
    "BUILT_IN",
    "CLIS",
    "builders",
    "can_build",
    "chain_of",
    "judges",
    "keys_present",
    "resolve",
    "secret_names",
    "secrets_in",
    "why_unknown",
]
