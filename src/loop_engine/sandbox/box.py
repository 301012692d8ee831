"""The sandbox. It shows the system and toolchains read-only, and lets a program write to its Room alone."""

import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from threading import Event

from loop_engine.sandbox.fence import Fence, bridge_for
from loop_engine.sandbox.home import lent_files
from loop_engine.sandbox.indexes import IndexSettings
from loop_engine.sandbox.process import Finished, run_process
from loop_engine.sandbox.toolchains import SYSTEM, Toolchains
from loop_engine.sandbox.upstream import Upstream

CHECKOUT, HOME = Path("/sandbox/repo"), Path("/sandbox/home")

_ISOLATION = ("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL")
_NEVER_WHOLE = tuple(map(Path, ("/tmp", "/run", "/var/run", "/var/tmp", "/proc", "/dev", "/sys")))
_INSTALL_HINT = "Install bubblewrap (`apt install bubblewrap`); docs/security.md covers Ubuntu 24.04 and later"


@dataclass(frozen=True)
class Room:
    """A checkout and a scratch home, side by side in `folder`."""

    folder: Path

    @property
    def checkout(self) -> Path:
        return self.folder / "repo"

    @property
    def home(self) -> Path:
        return self.folder / "home"


class Sandbox:
    def __init__(self, hidden: Iterable[Path] = (), *, wanted: bool = True) -> None:
        """`hidden` stays out of sight even where it lies inside a system or toolchain folder."""
        self.wanted = wanted
        self._cancel = Event()
        self._home = Path.home()
        self._views = cache(lambda programs: tuple(self._view(programs)))
        self._hidden = {path.resolve() for path in (self._home, Path(tempfile.gettempdir()), *hidden)} - {Path("/")}

    @cached_property
    def _toolchains(self) -> Toolchains:
        return Toolchains(os.environ, self._home)

    @cached_property
    def _indexes(self) -> IndexSettings:
        return IndexSettings(os.environ, self._home)

    @cached_property
    def problem(self) -> str | None:
        """Why programs would run unconfined."""
        if not self.wanted:
            return "--no-sandbox was given"
        if shutil.which("bwrap") is None:
            return f"bwrap is not on PATH. {_INSTALL_HINT}"
        with tempfile.TemporaryDirectory(prefix="loops-probe-") as folder:
            room = Room(Path(folder))
            room.checkout.mkdir()
            room.home.mkdir()
            argv = ["/bin/sh", "-c", ":"]
            confined = [*self._bwrap(argv, room, ".", None, read_only=False), *argv]
            probe = run_process(confined, room.folder, {}, "", 30, bool)
        return None if probe.exit_code == 0 else f"bwrap failed ({probe.stderr.strip()}). {_INSTALL_HINT}"

    def cancel(self) -> None:
        """From any thread: ends what is running, and every later run, with no exit code."""
        self._cancel.set()

    @property
    def cancelled(self) -> bool:
        return self._cancel.is_set()

    def fence(self, upstream: Upstream, hosts: Iterable[str]) -> AbstractContextManager[Fence]:
        """`hosts` are `name`, `*.name` or `name:port`. With no port, 443 and 80."""
        from loop_engine.sandbox.network import fenced  # HTTP libraries are slow to load, and most runs need none

        return fenced(upstream, hosts, self._indexes, confined=not self.problem)

    def run(
        self,
        argv: Sequence[str],
        room: Room,
        *,
        timeout: float,
        env: Mapping[str, str],
        folder: str = ".",
        bins: Sequence[str] = (),
        stdin: str = "",
        fence: Fence | None = None,
        watch_hosts: bool = False,
        read_only: bool = False,
        home_files: Mapping[str, str] | None = None,
        until: Callable[[], bool] = bool,
        as_for: Sequence[str] = (),
    ) -> Finished:
        """`folder` and `bins`, which go first on PATH, are relative to the checkout.

        `home_files` are in the scratch home for this run alone. `watch_hosts` is for a run with no fence.
        `until` is asked often, and ends this run as its deadline would. It sees what the command `as_for` would.
        """
        self._furnish(room.home)
        clean = self._environment(room, bins, env)
        with ExitStack() as stack:
            stack.enter_context(lent_files(room.home, home_files or {}))
            watch = None
            if fence:
                clean = fence.environment(clean)
            elif watch_hosts:
                from loop_engine.sandbox.network import watching

                watch = stack.enter_context(watching(clean))
                clean = watch.env
            cwd = room.checkout / folder
            if not self.problem:
                # bwrap itself gets only the clean environment: --clearenv would leave ours readable in /proc/1/environ.
                cwd, argv = room.folder, [*self._bwrap(as_for or argv, room, folder, fence, read_only=read_only), *argv]
            done = run_process(argv, cwd, clean, stdin, timeout, lambda: self.cancelled or until())
        if done.exit_code == 1 and done.stderr.startswith("bwrap: execvp "):
            done = replace(done, exit_code=127)
        return replace(done, hosts=watch.hosts(self._indexes.hosts)) if watch else done

    def _environment(self, room: Room, bins: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
        checkout, home = (room.checkout, room.home) if self.problem else (CHECKOUT, HOME)
        return {
            "PATH": ":".join(map(str, (*(checkout / each for each in bins), *self._toolchains.search_path))),
            "HOME": str(home),
            "JAVA_TOOL_OPTIONS": f'-Duser.home="{home}"',  # Java ignores HOME
            "LANG": "C.UTF-8",
            "CI": "true",
            "NO_COLOR": "1",
            **self._toolchains.env,
            **self._indexes.env,
            **env,
        }

    def _furnish(self, home: Path) -> None:
        """Only a new home: in a used one, any of these paths could be a link planted for us."""
        if home.exists():
            return
        home.mkdir(parents=True)
        for name, text in self._indexes.home_files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        for name in self._toolchains.home_files:
            shutil.copyfile(self._home / name, home / name)

    def _bwrap(
        self, argv: Sequence[str], room: Room, folder: str, fence: Fence | None, *, read_only: bool
    ) -> list[str]:
        """What goes before `argv` to confine it."""
        programs, network, first = self._toolchains.for_command(argv), ["--share-net"], []
        if fence and fence.doors:
            bridge = bridge_for(fence.doors)
            programs |= self._toolchains.for_command(bridge.argv[:1]) | bridge.needs
            network, first = bridge.mounts, bridge.argv
        return [
            *(shutil.which("bwrap") or "bwrap", *_ISOLATION, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"),
            *self._views(frozenset(programs)),
            *("--ro-bind" if read_only else "--bind", str(room.checkout), str(CHECKOUT)),
            *("--bind", str(room.home), str(HOME), "--chdir", str(CHECKOUT / folder)),
            *(*network, "--remount-ro", "/", "--", *first),
        ]

    def _view(self, programs: frozenset[Path]) -> Iterator[str]:
        """Mounts, outermost first: what is shown, a cover over anything hidden inside that, and so on inwards."""
        wanted = {*self._toolchains.paths, *self._indexes.paths, *programs, Path("/etc/resolv.conf").resolve()}
        wanted = {path for path in wanted if self._may_show(path.resolve())}
        shown = {*SYSTEM, *wanted, *(path.resolve() for path in wanted)}
        layers = {path: True for path in shown if os.path.exists(path)}
        secrets = [(hidden, set(hidden.parents)) for hidden in (*self._hidden, *_readable_only_by_root())]
        for path in list(layers):
            # A folder shown through a link shows what is hidden in it under a second name.
            real = path.resolve()
            layers |= {path / hidden.relative_to(real): False for hidden, parents in secrets if real in parents}
        covers = []
        for path in sorted(layers):
            already_visible = next((layers[parent] for parent in path.parents if parent in layers), False)
            if layers[path] and not already_visible:
                yield from ("--ro-bind", str(path), str(path))
            elif already_visible and not layers[path] and path.is_dir():
                covers.append(path)
                yield from ("--tmpfs", str(path))
            elif already_visible and not layers[path] and path.exists():
                yield from ("--ro-bind", "/dev/null", str(path))
        for path in covers:
            yield from ("--remount-ro", str(path))

    def _may_show(self, path: Path) -> bool:
        holds_too_much = any(whole.is_relative_to(path) for whole in (self._home.resolve(), *_NEVER_WHOLE))
        return path not in self._hidden and not holds_too_much and (os.path.isdir(path) or os.path.isfile(path))


@cache
def _readable_only_by_root() -> list[Path]:
    """Under root the sandbox's user owns /etc, password hashes and host keys included."""
    if os.geteuid() != 0:
        return []
    paths = (*Path("/etc").glob("*"), *Path("/etc").glob("*/*"))
    return [path for path in paths if _is_private(path) and path.resolve() == path]


def _is_private(path: Path) -> bool:
    try:
        return not path.lstat().st_mode & stat.S_IROTH
    except FileNotFoundError:  # an installer is at work
        return False
