"""The user's package-index, proxy and certificate settings, which installs need inside the sandbox."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from loop_engine.sandbox.hosts import host_of

_VARIABLES = re.compile(
    r"(PIP|UV|NPM_CONFIG|YARN|COREPACK|POETRY_REPOSITORIES|POETRY_HTTP_BASIC)_.+"
    r"|CARGO_(HTTP|NET)_.+|CARGO_REGISTRIES_.+_INDEX|GO(PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|FLAGS|INSECURE)"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO",
    re.IGNORECASE,
)
# These publish packages, or name a place to write that is out of reach inside.
_LEFT_OUT = re.compile(
    r"PUBLISH|TOKEN|_OTP|CACHE|PREFIX|TARGET|STORE.?DIR|(TOOL|INSTALL|BIN)_DIR|UV_(PROJECT|PYTHON$|SYSTEM|RUN)"
    r"|REQUIRE.VIRTUALENV|CONFIG$|HTTP_BASIC_PYPI",
    re.IGNORECASE,
)
_FILES = (
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/uv/uv.toml",
    ".config/pypoetry/config.toml",
    ".config/pnpm/rc",
    ".config/go/env",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".cargo/config.toml",
    ".m2/settings.xml",
    ".gradle/init.gradle",
)
_SETTING = re.compile(r"\s*([\w-]+)\s*[=: ]")
_NAMED_PATH = re.compile(r"""(?:^|[\s="',]|file://)(/[^\s"',/][^\s"',]*)""")

_REMARK = re.compile(
    r"""(?:^|\s)(?:[#;]|// ).*$|<!--(?s:.*?)-->|\b(?:xmlns|xsi)[:\w]*\s*=\s*"[^"]*"|^\s*(?:npm_config_)?init[._-].*$""",
    re.IGNORECASE | re.MULTILINE,
)
_PROXY_SETTING = re.compile(r"^\s*([\w.-]*(?<!go)proxy)\b(.*)$", re.IGNORECASE | re.MULTILINE)
_FOR_ALL_TOOLS = re.compile(r"(HTTPS?|ALL|NO)_PROXY", re.IGNORECASE)
_URL = re.compile(r"""https?://[^\s"'<>,|]+""")


class IndexSettings:
    def __init__(self, env: Mapping[str, str], home: Path) -> None:
        self.env = {name: text for name, text in env.items() if _VARIABLES.fullmatch(name) and not _left_out(name)}
        self.home_files: dict[str, str] = {}
        config_home = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
        for name in _FILES:
            source = config_home / name.removeprefix(".config/") if name.startswith(".config/") else home / name
            with suppress(OSError):
                self.home_files[name] = self._usable_part(source.read_text("utf-8-sig", errors="replace"))
        settings = [*self.env.values(), *self.home_files.values()]
        if own_file := self.env.get("PIP_CONFIG_FILE"):
            with suppress(OSError):
                settings.append(Path(own_file).read_text(errors="replace"))
        named = {Path(path) for text in settings for path in _NAMED_PATH.findall(text)}
        self.paths = {path for path in named if os.path.exists(path)}
        lines = "\n".join([*(f"{name}={text}" for name, text in self.env.items()), *settings[len(self.env) :]])
        lines = _REMARK.sub("", lines)
        self.hosts = {host for url in _URL.findall(_PROXY_SETTING.sub("", lines)) if (host := host_of(url))}
        # A proxy that one tool's settings name, as pip.conf or .npmrc can.
        own = (text for name, text in _PROXY_SETTING.findall(lines) if not _FOR_ALL_TOOLS.fullmatch(name))
        self.tool_proxy: str = next((url for text in own for url in _URL.findall(text)), "")

    def _usable_part(self, text: str) -> str:
        """A login is kept only for an index that these settings choose. Any other is there to publish with."""

        def maven_server(found: re.Match[str]) -> str:
            return found[0] if text.count(f"<id>{found[1]}</id>") > 1 else ""

        text = re.sub(r"<server>.*?<id>(.*?)</id>.*?</server>", maven_server, text, flags=re.DOTALL)
        chosen = " ".join([*re.findall(r"registry\s*=\s*(\S+)", text), *self.env.values()])

        def usable(line: str) -> bool:
            if login := re.match(r"\s*(//[^/\s]+)/\S*:_", line):
                return login[1] in chosen and "npmjs" not in login[1]
            setting = _SETTING.match(line)
            return not (setting and _left_out(setting[1])) or line.rstrip().endswith(("[", "{", ":"))

        return "".join(filter(usable, text.splitlines(keepends=True)))


def _left_out(name: str) -> bool:
    return _LEFT_OUT.search(name) is not None
