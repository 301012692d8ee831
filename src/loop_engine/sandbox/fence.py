"""A fence, as a caller and the program inside see it. network.py runs the servers behind it."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from loop_engine.sandbox.upstream import Reply

if TYPE_CHECKING:
    from loop_engine.sandbox.gateway import Gateway
    from loop_engine.sandbox.proxy import Proxy

_PROXY_VARIABLE = re.compile(r"(.+_)?(HTTPS?|ALL|NO)_?PROXY|(PIP|NPM_CONFIG|YARN)_PROXY", re.IGNORECASE)
_BRIDGE, _DOORS = "/sandbox/bridge.py", "/sandbox/doors"


@dataclass(frozen=True)
class Fence:
    url: str  # of the gateway, as the program sees it
    placeholder: str
    proxy_env: Mapping[str, str]
    doors: Path | None  # Unix sockets, each named after its port inside. None without a sandbox
    _gateway: "Gateway"
    _proxy: "Proxy"

    @property
    def refused(self) -> tuple[str, ...]:
        return self._proxy.refused

    @property
    def last_reply(self) -> Reply | Literal["unreachable"] | None:
        return self._gateway.last_reply

    @property
    def successes(self) -> int:
        """How many requests the model's endpoint has accepted."""
        return self._gateway.successes

    @property
    def awaits_reply(self) -> bool:
        return bool(self._gateway.waiting)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """The owner's own proxy is out of reach inside, and its URL may hold a login."""
        kept = {name: value for name, value in env.items() if not _PROXY_VARIABLE.fullmatch(name)}
        return with_proxy(kept, self.proxy_env)


def with_proxy(env: Mapping[str, str], proxy_env: Mapping[str, str]) -> dict[str, str]:
    """Java's options are added to. Ours go first, so that a repo's own win."""
    java = " ".join(filter(None, (each.get("JAVA_TOOL_OPTIONS") for each in (proxy_env, env))))
    return {**env, **proxy_env, "JAVA_TOOL_OPTIONS": java}


@dataclass(frozen=True)
class Bridge:
    argv: list[str]  # goes before the program's
    mounts: list[str]
    needs: set[Path]


def bridge_for(doors: Path) -> Bridge:
    """The Python behind any venv runs it, since that one needs nothing but its own install."""
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    library = Path(os.__file__).resolve().parent
    return Bridge(
        argv=[str(python), "-I", "-S", "-B", _BRIDGE, _DOORS],
        mounts=["--ro-bind", str(Path(__file__).with_name("bridge.py")), _BRIDGE, "--ro-bind", str(doors), _DOORS],
        needs={library, *library.parent.glob("libpython*")},
    )
