"""Creates a GitHub App by the manifest flow: the owner's browser takes a form there, and brings a code back."""

import html
import json
import secrets
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, quote, urlsplit

from loop_engine.errors import LoopError
from loop_engine.forge.github.api import Api
from loop_engine.forge.github.host import Host
from loop_engine.forge.github.logins import AppLogin
from loop_engine.setup.dialog import Dialog
from loop_engine.setup.hosted import HostedRepo

LONGEST_NAME = 34


@dataclass(frozen=True)
class App:
    id: str
    key: str = field(repr=False)
    install_url: str


class _Callback(HTTPServer):
    timeout = 0.5

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.state, self.form, self.code = secrets.token_urlsafe(24), "", ""


class _Handler(BaseHTTPRequestHandler):
    server: _Callback
    timeout = 2  # browsers open spare connections and send nothing

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        # Any web page can send the browser here, with the code of an App that is someone else's.
        if not secrets.compare_digest(query.get("state", "").encode(), self.server.state.encode()):
            return self.send_error(403, "Use the link that `loops init` printed")
        self.server.code = query.get("code", "")
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(("Done. Go back to the terminal." if self.server.code else self.server.form).encode())
        return None

    def log_message(self, format: str, *args: object) -> None:
        """The code in the URL is worth the App's key."""


def create_app(
    control: HostedRepo, in_organisation: bool, permissions: dict[str, str], dialog: Dialog, seconds: float
) -> App:
    host, deadline = control.api.host, time.monotonic() + seconds
    settings = f"{host.server}/organizations/{control.owner}" if in_organisation else host.server
    with _Callback() as callback:
        manifest = {
            "name": f"loops-{control.owner}"[:LONGEST_NAME],
            "url": control.url,
            "redirect_url": f"{callback.url}/created",
            "public": False,
            "hook_attributes": {"url": control.url, "active": False},
            "default_permissions": permissions,
        }
        callback.form = (
            f'<form method="post" action="{html.escape(settings)}/settings/apps/new?state={callback.state}">'
            f'<input type="hidden" name="manifest" value="{html.escape(json.dumps(manifest))}">'
            "<button>Create the App on GitHub</button></form>"
        )
        dialog.visit("Create the App", f"{callback.url}/?state={callback.state}")
        while not callback.code:
            if time.monotonic() > deadline:
                raise LoopError("The browser did not come back in time. Run `loops init` again, or use `--auth token`.")
            callback.handle_request()
    # The code works once, so a repeat cannot make a second App.
    made = Api(host, None).read("POST", f"/app-manifests/{quote(callback.code, safe='')}/conversions").body
    return App(str(made["id"]), made["pem"], f"{made['html_url']}/installations/new")


def await_installation(host: Host, app: App, owner: str, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while owner.lower() not in AppLogin(host, app.id, app.key).installations:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2 if host.is_loopback else 3)
    return True
