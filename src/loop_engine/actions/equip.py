"""Makes a hosted runner fit for one task: the sandbox, the job's agent CLIs and the target's tools."""

import logging
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from loop_engine.agents.choosing import has_key, held_keys
from loop_engine.agents.cli import Cli
from loop_engine.agents.programs import NODE_PACKAGE, OLDEST_NODE, node_version
from loop_engine.agents.table import CLIS
from loop_engine.checks.bench import tail
from loop_engine.checks.recipe import package_json
from loop_engine.checks.tools import ANY
from loop_engine.errors import LoopError
from loop_engine.model.task import Agent
from loop_engine.sandbox import Sandbox

log = logging.getLogger(__name__)

INSTALL_SECONDS = 300
SET_UP_BY_THE_WORKFLOW = ("python", "node", "uv")
_PINNED = {"pnpm": "10", "poetry": "2"}  # for a target that names no version


class EquipError(LoopError):
    pass


def _run(*argv: str, **env: str) -> None:
    # Install scripts have no business with our secrets.
    clean = {name: value for name, value in os.environ.items() if not name.endswith(("_KEY", "_TOKEN"))}
    try:
        done = subprocess.run(argv, env=clean | env, capture_output=True, timeout=INSTALL_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise EquipError(f"`{' '.join(argv)}` failed: {error}") from None
    if done.returncode != 0:
        raise EquipError(f"`{' '.join(argv)}` failed: {tail(done.stderr.decode(errors='replace'), 600)}")


@contextmanager
def _keys_withheld(agents: Iterable[Agent]) -> Iterator[None]:
    """Those that the owner has named, which `_run` cannot know by their names."""
    keys = {
        agent.secret: os.environ.pop(agent.secret) for agent in agents if agent.secret and agent.secret in os.environ
    }
    try:
        yield
    finally:
        os.environ.update(keys)


def _put_on_path(folder: Path) -> None:
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"


def _apt(package: str) -> None:
    _run("sudo", "-n", "apt-get", "update", "-qq")
    _run("sudo", "-n", "apt-get", "install", "-y", "-qq", package)


def enable_sandbox() -> None:
    """Whether it worked is for the sandbox's own probe to say."""
    try:
        if shutil.which("bwrap") is None:
            _apt("bubblewrap")
        if Sandbox().problem:
            _run("sudo", "-n", "sysctl", "-w", "kernel.apparmor_restrict_unprivileged_userns=0")
    except EquipError as error:
        log.warning("%s", error)


def install_clis(agents: Sequence[Agent], folder: Path) -> None:
    """Those that have a key. One that fails to install is reported as missing, and the next agent takes over."""
    usable = [agent.cli for agent in agents if agent.uses_model and has_key(agent, held_keys(os.environ))]
    for name in dict.fromkeys(usable):
        try:
            with _keys_withheld(agents):
                _install_cli(CLIS[name], folder / "clis" / name)
        except EquipError as error:
            log.warning("%s", error)


def _install_cli(cli: Cli, folder: Path) -> None:
    if cli.package is None or _is_on_path(cli.package):
        return
    if "==" in cli.package:
        _uv_tool(cli.package, folder)
    else:
        node = [NODE_PACKAGE] if cli.node or node_version(shutil.which("node") or "") < OLDEST_NODE else []
        programs = _npm_install(folder, cli.package, *node)
        # Only the CLI goes on PATH: the target keeps the Node that it asked for.
        (shown := folder / "path").mkdir(exist_ok=True)
        (shown / cli.program).unlink(missing_ok=True)
        (shown / cli.program).symlink_to(programs / cli.program)
        _put_on_path(shown)
    for package in (package for program, package in cli.helpers.items() if shutil.which(program) is None):
        _apt(package)


def _is_on_path(package: str) -> bool:
    name, _, version = package.rpartition("@")
    manifests = (Path(entry).parent / name / "package.json" for entry in os.get_exec_path() if entry.endswith("/.bin"))
    return any(os.path.isfile(each) and package_json(each.read_bytes()).get("version") == version for each in manifests)


def _npm_install(folder: Path, *packages: str) -> Path:
    """Returns where their programs are."""
    log.info("installing %s", packages[0])
    _run("npm", "install", "--prefix", str(folder), "--no-audit", "--no-fund", *packages)
    return folder / "node_modules/.bin"


def _npm(package: str, folder: Path) -> None:
    _put_on_path(_npm_install(folder, package))


def _uv_tool(package: str, folder: Path) -> None:
    log.info("installing %s", package)
    _run("uv", "tool", "install", package, UV_TOOL_DIR=str(folder / "uv"), UV_TOOL_BIN_DIR=str(folder / "path"))
    _put_on_path(folder / "path")


def _yarn(version: str, folder: Path) -> None:
    _npm(f"yarn@{version}" if version.split(".")[0] == "1" else f"@yarnpkg/cli-dist@{version}", folder)


def _poetry(version: str, folder: Path) -> None:
    _uv_tool(f"poetry=={version}{'.*' * (version.count('.') < 2)}", folder)


def _go(version: str, folder: Path) -> None:
    """Go fetches any release since 1.21 by itself, and builds older modules as they are."""
    if shutil.which("go") is None:
        if not (cached := sorted(Path(os.environ.get("RUNNER_TOOL_CACHE", folder)).glob("go/*/*/bin"))):
            raise EquipError("This runner has no Go. Choose a runner that has.")
        _put_on_path(cached[-1])
    numbers = [int(part) for part in version.split(".") if part.isdigit()]
    if numbers >= [1, 21]:
        os.environ["GOTOOLCHAIN"] = f"go{'.'.join(map(str, [*numbers, 0][:3]))}+auto"


def _rust(version: str, folder: Path) -> None:
    _run("rustup", "toolchain", "install", version, "--no-self-update")
    os.environ["RUSTUP_TOOLCHAIN"] = version


def _java(version: str, folder: Path) -> None:
    prefix = f"JAVA_HOME_{version.removeprefix('1.').split('.')[0]}_"
    if (home := next((value for name, value in os.environ.items() if name.startswith(prefix)), None)) is None:
        raise EquipError(f'This runner has no Java {version}. Name one that it has in the repo\'s "tools".')
    os.environ["JAVA_HOME"] = home
    _put_on_path(Path(home, "bin"))


INSTALLERS: dict[str, Callable[[str, Path], None]] = {
    "npm": lambda version, folder: _npm(f"npm@{version}", folder),
    "pnpm": lambda version, folder: _npm(f"pnpm@{version}", folder),
    "yarn": _yarn,
    "poetry": _poetry,
    "go": _go,
    "rust": _rust,
    "java": _java,
}


def install_tools(tools: Mapping[str, str], folder: Path, agents: Sequence[Agent] = ()) -> None:
    for name, version in tools.items():
        if name in INSTALLERS:
            with _keys_withheld(agents):
                INSTALLERS[name](_PINNED.get(name, version) if version == ANY else version, folder)
        elif name not in SET_UP_BY_THE_WORKFLOW:
            known = ", ".join((*SET_UP_BY_THE_WORKFLOW, *INSTALLERS))
            raise EquipError(
                f'The engine cannot install "{name}"; it knows {known}. Install it in the repo\'s "setup".'
            )
