"""The crontab lines and the systemd user unit that keep `loops tick --forever` up."""

import os
import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from loop_engine.errors import CannotStartError
from loop_engine.model.task import fingerprint
from loop_engine.store.repo import Store

LONGEST_CRON_COMMAND = 998  # bytes, in Debian's cron


@dataclass(frozen=True)
class Autostart:
    name: str
    loops: tuple[str, ...]  # the command, up to its subcommand
    options: tuple[str, ...]
    path: str
    config: Path  # the user's folder of settings, which no agent sees
    log: Path

    @classmethod
    def of(cls, folder: Path, *, confined: bool) -> "Autostart":
        store = Store(folder, offline=True)
        slug = re.sub(r"[^a-z0-9]+", "-", store.folder.name.lower())[:30].strip("-") or "control"
        listed = (*os.get_exec_path(), "/usr/local/bin", "/usr/bin", "/bin")
        config = Path(os.environ.get("XDG_CONFIG_HOME", ""))
        made = cls(
            name=f"loops-{slug}-{fingerprint(ascii(str(store.folder)))[:6]}",
            loops=(sys.executable, "-P", "-m", "loop_engine", "-C", str(store.folder)),
            options=() if confined else ("--no-sandbox",),
            path=":".join(dict.fromkeys(each for each in listed if each.startswith("/") and os.path.isdir(each))),
            config=config if config.is_absolute() else Path.home() / ".config",
            log=store.git_dir / "loop-engine.log",
        )
        for text in (*made.loops, made.path, str(made.config), str(made.log)):
            if not text.isprintable():
                raise CannotStartError(f"{text!r} has a character that no crontab or unit can hold. Rename it.")
        return made

    @property
    def keys(self) -> Path:
        return self.config / "loop-engine" / f"{self.name}.env"

    def crontab(self) -> str:
        start = " ".join(map(_for_cron, (*self.loops, "tick", "--forever", "--quiet", *self.options)))
        command = (
            f"exec >>{_for_cron(self.log)} 2>&1; set -a; PATH={_for_cron(self.path)}; keys={_for_cron(self.keys)}; "
            f'[ ! -f "$keys" ] || . "$keys"; exec {start}'
        )
        if len(command.encode()) > LONGEST_CRON_COMMAND:
            raise CannotStartError(
                "The line would be too long for cron. Run this with a shorter PATH, and set the full one in the file "
                f"of keys, {self.keys}."
            )
        return (
            f"{self._preamble()}"
            "# Install these lines, once. The second starts it again after a crash, and does nothing while it runs:\n"
            f"#   (crontab -l 2>/dev/null; {self._again('--cron')}) | crontab -\n"
            "# Read its log:\n"
            f"#   tail -f {shlex.quote(str(self.log))}\n"
            f"@reboot {command}\n"
            f"*/5 * * * * {command}\n"
        )

    def unit(self) -> str:
        file = self.config / "systemd/user" / f"{self.name}.service"
        # systemd takes no such character in the name of the program itself.
        launcher = ("/usr/bin/env",) if re.search(r"""["'\\$]""", self.loops[0]) else ()
        words = (*launcher, *self.loops, "tick", "--forever", *self.options)
        keys_pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", str(self.keys)).replace("%", "%%")
        return f"""\
{self._preamble()}\
# Install this unit, and let it run while you are logged out:
#   mkdir -p {shlex.quote(str(file.parent))}
#   {self._again("--systemd")} > {shlex.quote(str(file))}
#   systemctl --user daemon-reload && systemctl --user enable --now {self.name}
#   loginctl enable-linger
# Read its log:
#   journalctl --user -f -u {self.name}

[Unit]
Description=Loop Engine ({self.name})
StartLimitIntervalSec=0

[Service]
ExecStart={" ".join(_for_systemd(word).replace("$", "$$") for word in words)}
Environment={_for_systemd(f"PATH={self.path}")}
EnvironmentFile=-{keys_pattern}
Restart=always
RestartSec=30
# Only the engine gets SIGTERM. It ends its agents itself, and needs git to write the record.
KillMode=mixed
TimeoutStopSec=90
# An agent that runs out of memory does not take the engine with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""

    def _preamble(self) -> str:
        folder, keys = shlex.quote(str(self.keys.parent)), shlex.quote(str(self.keys))
        return (
            f"# {self.name}: keeps `loops tick --forever` running.\n"
            "# Make the file for keys, and write one NAME='value' on each line of it:\n"
            f"#   mkdir -p {folder} && touch {keys} && chmod 600 {keys}\n"
        )

    def _again(self, kind: str) -> str:
        return shlex.join((*self.loops, "service", kind, *self.options))


def _for_cron(word: str | Path) -> str:
    """cron ends the command at a bare %. Outside quotes, the escaped one reads the same to a shell."""
    return "\\%".join(part and shlex.quote(part) for part in str(word).split("%"))


def _for_systemd(word: str) -> str:
    escaped = re.sub(r'[\\"]', r"\\\g<0>", word).replace("%", "%%")
    return word if re.fullmatch(r"[\w/.:=-]+", word) else f'"{escaped}"'
