"""Peak memory while one task of two floods the engine, beside that of a quiet run."""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from benchmarks.measuring import Table, Timed, met, scratch, timed
from rig.fleet import GOOD_EDIT, Fleet, codes, outcomes

MOST_MEGABYTES = 300
_CHUNK = b"x" * 10**6
_PASS = """echo '{"verdict": "pass", "reasons": []}'"""
_DONE = f"""{GOOD_EDIT}; echo '{{"type": "result", "result": "Done."}}'"""
_DOWNLOAD = """import os, urllib.request as web
key = {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
reply = web.urlopen(web.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", headers=key))
while reply.read(2**20): pass"""


def measure(size: int = 2 * 10**9, rows: slice = slice(None)) -> Table:
    lines, events = (f"yes '{line}' | head -c {size}" for line in ("a line of output", '{"a":{}}'))
    floods: dict[str, dict[str, str]] = {
        "nothing: a quiet run": {},
        "an agent's stdout": {"agent": lines},
        "an agent's stderr": {"agent": f"{lines} >&2"},
        "an agent, as one line that is not UTF-8": {"agent": f"head -c {size} /dev/zero | tr '\\0' '\\377'"},
        "a CLI, as JSON events": {"cli": events},
        "the same, stopping under the output limit": {"cli": f"{events} | head -c 200000000"},
        "a model, through the gateway": {"cli": f"python3 -c {shlex.quote(_DOWNLOAD)} && {_DONE}"},
        "a judge": {"judge": lines},
        "set-up": {"setup": lines},
        "verify": {"verify": f"grep -q old value.txt || {lines}"},
        "a file in the checkout": {"agent": f"truncate -s {size} value.txt"},
    }
    table: Table = [(f"{size / 1e9:g} GB from", "That task", "The other", "Time", "Peak memory", "Target", "Met")]
    with _model(size) as url:
        for name, commands in list(floods.items())[rows]:
            done = _run(commands, url)
            record = json.loads(done.stdout)
            (_, flooded), (_, other) = outcomes(record)
            ending = ", ".join([flooded, *(f"`{code}`" for code in codes(record)[-1:])])
            memory = (f"{done.megabytes:.0f} MB", f"{MOST_MEGABYTES} MB", met(done.megabytes < MOST_MEGABYTES))
            table.append((name, ending, other, str(done), *memory))
    return table


def _run(commands: Mapping[str, str], model: str) -> Timed:
    def script(role: str, usual: str) -> str:
        return f"if test -e floods; then {commands.get(role, usual)}; else {usual}; fi"

    with scratch() as root:
        fleet = Fleet(root)
        fleet.add_repo("a", {"floods": ""}, setup=script("setup", "true"), verify=script("verify", "true"))
        fleet.add_repo("b")
        (fake := root / "fake/claude").parent.mkdir()
        fake.write_text(f"#!/bin/sh\n{script('cli', _DONE)}")
        fake.chmod(0o755)
        fleet.settings["agents"]["judge"] = {"command": ["sh", "-c", script("judge", _PASS)]}
        agent = "claude" if "cli" in commands else "polish"
        fleet.add_job(script("agent", GOOD_EDIT), agent=agent, judge="judge", limits={"attempts": 1})
        env = {
            "PATH": f"{fake.parent}:{fleet.env['PATH']}",
            "ANTHROPIC_BASE_URL": model,
            "ANTHROPIC_API_KEY": "dummy-key",
        }
        return timed(fleet.argv("run", "polish", "--json"), fleet.env | env)


@contextmanager
def _model(size: int) -> Iterator[str]:
    class Endless(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(size // len(_CHUNK)):
                self.wfile.write(_CHUNK)

    with HTTPServer(("127.0.0.1", 0), Endless) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
