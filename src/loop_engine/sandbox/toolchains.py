"""Which folders the programs on PATH need, so that a toolchain under the home folder works without the rest of it."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

SYSTEM = tuple(map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/snap")))

# Version managers find their installs through these, and would otherwise look in the scratch home.
_MANAGER_HOMES = {
    "ASDF_DATA_DIR": ".asdf",
    "GOROOT": None,
    "JAVA_HOME": None,
    "MISE_DATA_DIR": ".local/share/mise",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
}
_VERSION_CHOICES = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "GOTOOLCHAIN", "LD_LIBRARY_PATH")
_GLOBAL_VERSION_FILES = (".tool-versions",)
# A folder with one of these is a toolchain through and through. Of any other, only the usual parts are shown.
_SIGNS_OF_A_TOOLCHAIN = ("pyvenv.cfg", "conda-meta", "pkg/tool", "jmods", "lib/modules", "boot", "init.d", "Cellar")
_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share")
INTERPRETER = re.compile(r"(python|node|ruby|perl|(ba|da|z)?sh)[\d.]*")


class Toolchains:
    def __init__(self, env: Mapping[str, str], home: Path) -> None:
        self._home = home
        self.search_path = [Path(entry) for entry in env.get("PATH", os.defpath).split(":") if entry.startswith("/")]
        self.home_files = [name for name in _GLOBAL_VERSION_FILES if (home / name).is_file()]
        self.env = {name: env[name] for name in _VERSION_CHOICES if name in env}
        self.paths: set[Path] = set()
        for name, usual in _MANAGER_HOMES.items():
            if (place := env.get(name) or (usual and str(home / usual))) and os.path.isdir(place):
                self.env[name] = place
                self.paths.add(Path(place))
        if home / ".local/bin" in self.search_path:
            self.env["PYTHONUSERBASE"] = str(home / ".local")
            self.paths.add(home / ".local/lib")
        for folder in (folder for folder in self.search_path if not in_system(folder)):
            self.paths.update(self._install_of(folder), [folder])
            with suppress(OSError):
                for program in folder.iterdir():
                    self.paths.update(self._needed_by(program))

    def for_command(self, argv: Iterable[str]) -> set[Path]:
        """A program that the owner named by its full path, and the script if that program is an interpreter."""
        program, *arguments = argv
        if arguments[:1] == ["-c"] and program.endswith("sh") and (words := " ".join(arguments[1:2]).split()):
            return self.for_command([program]) | self.for_command(word.strip("'\"") for word in words)
        script = next((word for word in arguments if not word.startswith("-")), "")
        named = [program, *([script] if INTERPRETER.fullmatch(Path(program).name) else [])]
        files = [Path(name) for name in named if name.startswith("/") and os.path.isfile(name)]
        return {path for file in files for path in (file, *self._install_of(file.parent), *self._needed_by(file))}

    def _needed_by(self, program: Path) -> Iterator[Path]:
        """Follows links and #! lines out of the program's own folder."""
        for _ in range(10):
            if (target := _next_hop(program)) is None or in_system(target):
                return
            yield from (target, *self._install_of(target.parent))
            program = target

    def _install_of(self, folder: Path) -> list[Path]:
        """What a folder of programs needs from around it."""
        if "node_modules" in folder.parts:
            return [Path(*folder.parts[: folder.parts.index("node_modules") + 1])]
        root = folder.parent
        if folder.name not in ("bin", "sbin") or self._home.is_relative_to(root) or root == self._home / ".local":
            return []
        if any(os.path.exists(root / sign) for sign in _SIGNS_OF_A_TOOLCHAIN):
            return [root]
        return (
            [root / part for part in _PARTS] if any(os.path.isdir(root / part) for part in ("lib", "libexec")) else []
        )


def in_system(path: Path) -> bool:
    return any(path.is_relative_to(root) for root in SYSTEM)


def _next_hop(program: Path) -> Path | None:
    with suppress(OSError):
        if program.is_symlink():
            return Path(os.path.normpath(program.parent / program.readlink()))
        if program.is_file():
            with program.open("rb") as file:
                if interpreter := re.match(rb"#! ?(/[^\s\0]+)", file.read(256)):
                    return Path(os.fsdecode(interpreter[1]))
    return None
