"""The fence, the key gateway and the watch on set-up. Every server here is the test's own, on loopback."""

import gzip
import hashlib
import io
import json
import os
import socket
import ssl
import subprocess
import sys
import tarfile
import tempfile
import threading
import tracemalloc
import zipfile
from contextlib import ExitStack, closing
from http.client import HTTPConnection, IncompleteRead
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loop_engine.errors import LoopError
from loop_engine.sandbox import Room, Sandbox, Upstream
from loop_engine.sandbox.bridge import splice
from loop_engine.sandbox.hosts import Allowlist, Host, is_excepted, is_link_local, open_to_agents
from loop_engine.sandbox.indexes import IndexSettings
from rig.fleet import write_files
from rig.tools import require

KEY = "sk-real/0123456789"
# Prints the body, the status of a refusal, or "down" for each URL.
GET = """
import sys, urllib.request as web
for url in sys.argv[1:]:
    try: print(web.urlopen(url).read().decode())
    except OSError as error: print(getattr(error, "code", "down"))
"""
OWN_SERVER = """
import http.server as h, threading, urllib.request as web
server = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler)
threading.Thread(target=server.handle_request).start()
print(web.urlopen(f"http://127.0.0.1:{server.server_port}").status)
"""


class Handler(BaseHTTPRequestHandler):
    def handle(self):
        self.server.connections += 1
        super().handle()

    def respond(self):
        self.server.seen.append(self)
        self.server.answer(self)

    do_GET = do_POST = do_CONNECT = respond  # noqa: N815

    def send(self, body=b"", status=200, headers=()):
        self.send_response(status)
        for header in dict(headers).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    def start(answer=lambda request: request.send(b"hello"), certificate=None):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.answer, server.seen, server.connections, server.port = answer, [], 0, server.server_port
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture(autouse=True)
def looked_up(tmp_path, monkeypatch):
    """An owner with no settings, whose names lead to loopback or nowhere. Nothing listens at the first address."""
    for name in (*IndexSettings(os.environ, tmp_path).env, "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    names, real = [], socket.getaddrinfo

    def resolve(name, *rest, **options):
        names.append(name)
        if name.endswith("corp.test"):
            return [*real("127.0.0.2", *rest, **options), *real("127.0.0.1", *rest, **options)]
        if name.endswith(".test"):
            raise socket.gaierror
        return real(name, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


@pytest.fixture
def room(tmp_path):
    (tmp_path / "room/repo").mkdir(parents=True)
    return Room(tmp_path / "room")


@pytest.fixture
def certificate(room):
    path = room.checkout / "own.pem"
    names = "subjectAltName=DNS:index.corp.test,DNS:model.test"
    make = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=own -addext {names}"
    made = subprocess.run(["openssl", *make.split(), "-keyout", "-"], check=True, capture_output=True)
    path.write_bytes(made.stdout)
    return path


def upstream(port=1, url=None):
    return Upstream(url or f"http://127.0.0.1:{port}/api", {"Authorization": f"Bearer {KEY}"}, ("/v1/chat", "/v1/m/*"))


def open_fence(model=None, hosts=()):
    """With no sandbox the servers are the same, on ports that the test can call itself."""
    return Sandbox(wanted=False).fence(model or upstream(), hosts)


def connection_to(url):
    return closing(HTTPConnection(url.removeprefix("http://"), timeout=30))


def call(url, target, headers=(), method="GET", body=None):
    with connection_to(url) as connection:
        connection.request(method, target, body, dict(headers))
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def ask(fence, target="/v1/chat", **options):
    return call(fence.url, target, {"x-api-key": fence.placeholder}, **options)


def get(sandbox, room, *urls, env=None, **options):
    done = sandbox.run([sys.executable, "-I", "-S", "-c", GET, *urls], room, timeout=60, env=env or {}, **options)
    assert done.exit_code == 0, done.stderr
    return done.stdout.split(), done.hosts


def owners_proxy(serve, monkeypatch, behind):
    """It alone knows where the names under .test are."""

    def answer(request):
        if request.headers["Proxy-Authorization"] != "Basic bWU6cEBzcw==":
            return request.send(status=407)
        if request.command != "CONNECT":
            return request.send(b"proxied")
        with socket.create_connection(("127.0.0.1", behind.port)) as far:
            request.send()
            return splice(request.connection, far)

    proxy = serve(answer)
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, f"http://me:p%40ss@127.0.0.1:{proxy.port}")
    return proxy


def test_an_agent_uses_the_key_and_cannot_find_it(room, serve, bwrap, monkeypatch):
    model = serve(lambda request: request.send(f"bad key {request.headers['Authorization']}".encode(), 401))
    monkeypatch.setenv("MODEL_KEY", KEY)
    monkeypatch.setenv("ALL_PROXY", f"http://me:{KEY[-10:]}@127.0.0.1:1")
    script = """
import glob, http.client, os
gateway = http.client.HTTPConnection(os.environ["URL"].removeprefix("http://"))
gateway.request("POST", "/v1/chat", "{}", {"x-api-key": os.environ["MODEL_KEY"]})
print(gateway.getresponse().read())
os.system("env; cat /proc/*/environ /proc/*/cmdline; grep -r . /sandbox")
"""
    sandbox = Sandbox()
    with sandbox.fence(upstream(model.port), []) as fence:
        env = {"URL": fence.url, "MODEL_KEY": fence.placeholder}
        done = sandbox.run([sys.executable, "-c", script], room, timeout=60, env=env, fence=fence)
    assert [request.headers["Authorization"] for request in model.seen] == [f"Bearer {KEY}"]
    assert "bad key Bearer [key]" in done.stdout
    assert f"\0MODEL_KEY={fence.placeholder}\0" in done.stdout
    assert KEY[-10:] not in done.stdout + done.stderr + repr(fence) + repr(fence.last_reply) + repr(upstream())


def test_listed_hosts_work_and_the_rest_get_no_connection(room, serve, bwrap, certificate, looked_up):
    plain, secure, local, unlisted = serve(), serve(certificate=certificate), serve(), serve()
    hosts = [f"index.corp.test:{plain.port}", f"index.corp.test:{secure.port}", f"localhost:{local.port}"]
    expected = {
        f"http://index.corp.test:{plain.port}": "hello",
        f"https://index.corp.test:{secure.port}": "hello",
        f"http://127.0.0.1:{local.port}": "hello",
        f"http://127.0.0.1:{unlisted.port}": "down",
        f"http://index.corp.test:{unlisted.port}": "403",
        f"http://private.wild.corp.test:{unlisted.port}": "403",
        "https://unlisted.test": "down",
    }
    sandbox = Sandbox()
    with sandbox.fence(upstream(), [*hosts, f"*.wild.corp.test:{unlisted.port}"]) as fence:
        seen, _ = get(sandbox, room, *expected, env={"SSL_CERT_FILE": certificate.name}, fence=fence)
    assert dict(zip(expected, seen, strict=True)) == expected
    assert fence.refused == (
        f"index.corp.test:{unlisted.port}",
        f"private.wild.corp.test:{unlisted.port}",
        "unlisted.test:443",
    )
    assert (unlisted.connections, "unlisted.test" in looked_up) == (0, False)


def test_the_bridge_is_not_felt_and_leaves_nothing_behind(room, tmp_path, bwrap, monkeypatch):
    long = tmp_path / ("t" * 120)
    long.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    sandbox = Sandbox()
    with sandbox.fence(upstream(), ["localhost"]) as fence:

        def run(*argv):
            return sandbox.run(argv, room, timeout=60, env={}, stdin="in\n", fence=fence)

        done = run("sh", "-c", "cat; yes | head -1; exit 7")
        assert (done.exit_code, done.stdout, done.stderr) == (7, "in\ny\n", "")
        assert run("no-such-program").exit_code == 127
        assert run(sys.executable, "-c", OWN_SERVER).stdout == "200\n"
    assert [*long.iterdir(), *room.checkout.iterdir(), *room.home.iterdir()] == []


def test_the_gateway_swaps_the_placeholder_for_the_key_and_passes_the_rest_on(serve, tmp_path):
    write_files(tmp_path, {"user/.netrc": "default login me password other"})
    model = serve()
    with open_fence(upstream(model.port)) as fence, open_fence() as other:
        assert [call(fence.url, "/v1/chat", {"x-api-key": key})[0] for key in ("", other.placeholder)] == [401, 401]
        assert (model.connections, fence.last_reply) == (0, None)
        headers = {"X-Own": f"a {fence.placeholder}", "X-Api-Key": "a", "X-Goog-Api-Key": "b", "Beta": "kept"}
        assert call(fence.url, f"/v1/m/a:go?key={fence.placeholder}&alt=sse", headers)[:2] == (200, b"hello")
    [request] = model.seen
    assert request.path == "/api/v1/m/a:go?alt=sse"
    sent = [request.headers[name] for name in (*headers, "Authorization", "Host")]
    assert sent == [None, None, None, "kept", f"Bearer {KEY}", f"127.0.0.1:{model.port}"]
    with pytest.raises(ConnectionRefusedError):
        ask(fence)


def test_no_spelling_of_a_path_reaches_another(serve):
    model = serve()
    tricks = ["/admin", "/v1/chat/x", "/v1/m/../../admin", "/v1/m/%2e%2e/x", "/v1/m/..%2fx", "/v1/m/%252e%252e/x"]
    tricks += ["/v1/m//x", "/v1/m/..;/x", "/v1/m/..\\x", "/v1/m/..", "v1/chat", "@other.test/v1/chat"]
    tricks += ["//other.test/v1/chat", "http://other.test/v1/chat", "/admin#/v1/chat", "/admin?/v1/chat"]
    with open_fence(upstream(model.port)) as fence:
        assert {path: ask(fence, path)[0] for path in tricks} == dict.fromkeys(tricks, 404)
        assert ask(fence, method="DELETE")[0] == 405
    assert model.connections == 0


def test_a_reply_streams_and_a_key_split_across_chunks_is_scrubbed(serve):
    first_arrived = threading.Event()

    def answer(request):
        request.send(f"data: one\n\n{KEY[:5]}".encode(), headers={"X-Echo": KEY})
        first_arrived.wait(60)
        request.wfile.write(f"{KEY[5:]} sk-".encode())

    with open_fence(upstream(serve(answer).port)) as fence, connection_to(fence.url) as connection:
        connection.request("GET", "/v1/chat", headers={"x-api-key": fence.placeholder})
        response = connection.getresponse()
        assert response.read(11) == b"data: one\n\n"
        first_arrived.set()
        assert (response.read(), response.headers["X-Echo"]) == (b"[key] sk-", "[key]")


@given(st.lists(st.sampled_from([KEY, KEY[:7], KEY.replace("/", "\\/"), "s", "\n"])), st.integers(1, 30))
def test_scrubbing_does_not_depend_on_where_chunks_end(parts, size):
    data = "".join(parts).encode()
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    expected = "".join("[key]" if part.endswith("789") else part for part in parts)
    assert b"".join(upstream().scrub_stream(chunks)).decode() == expected


def test_the_latest_answer_is_kept_for_classing_failures(serve):
    elsewhere = serve()
    answers = {
        "busy": (gzip.compress(KEY.encode() + b"." * 9000), 429, {"Retry-After": "7", "Content-Encoding": "gzip"}),
        "moved": (b"", 307, {"Location": f"http://127.0.0.1:{elsewhere.port}/"}),
        "opaque": (KEY.encode(), 200, {"Content-Encoding": "br"}),
        "cut": (b"half", 200, {"Content-Length": "99"}),
    }
    model = serve(lambda request: request.send(*answers[request.path.rpartition("/")[2]]))
    with open_fence(upstream(model.port)) as fence:
        assert ask(fence, "/v1/m/busy")[:2] == (429, b"[key]" + b"." * 9000)
        reply = fence.last_reply
        assert (reply.status, reply.headers["retry-after"], reply.body) == (429, "7", "[key]" + "." * 4091)
        assert ask(fence, "/v1/m/opaque")[0] == 502
        assert (ask(fence, "/v1/m/moved")[0], fence.last_reply.status, elsewhere.connections) == (307, 307, 0)
        with pytest.raises(IncompleteRead):
            ask(fence, "/v1/m/cut")
        assert fence.last_reply == "unreachable"
    with open_fence(upstream(url="https://nowhere.test")) as fence:
        assert (ask(fence, method="POST", body=b"." * 2**22)[0], fence.last_reply) == (502, "unreachable")


@pytest.mark.parametrize("door", ["gateway", "proxy"])
@pytest.mark.parametrize("chunked", [True, False])
def test_a_big_upload_passes_whole_in_little_memory(serve, door, chunked):
    def answer(request):
        digest = hashlib.sha1()
        if chunked:
            while size := int(request.rfile.readline(), 16):
                digest.update(request.rfile.read(size + 2)[:-2])
            request.rfile.readline()
        else:
            for _ in blocks:
                digest.update(request.rfile.read(2**16))
        request.send(digest.digest())

    blocks, server = [os.urandom(2**16)] * 320, serve(answer)
    with open_fence(upstream(server.port), [f"127.0.0.1:{server.port}"]) as fence:
        headers = {"x-api-key": fence.placeholder} | ({} if chunked else {"Content-Length": str(320 * 2**16)})
        through_proxy = fence.proxy_env["http_proxy"], f"http://127.0.0.1:{server.port}/"
        tracemalloc.start()
        _, digest, _ = call(*((fence.url, "/v1/chat") if door == "gateway" else through_proxy), headers, "POST", blocks)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert digest == hashlib.sha1(b"".join(blocks)).digest()
    assert peak < 2**22


def test_a_malformed_upload_is_not_taken_for_an_outage(serve):
    with open_fence(upstream(serve(lambda request: request.rfile.read()).port)) as fence:
        for framing in ({"Content-Length": "-1"}, {"Transfer-Encoding": "chunked"}):
            assert call(fence.url, "/v1/chat", {"x-api-key": fence.placeholder, **framing}, "POST", b"no\n")[0] == 400
        assert fence.last_reply is None


def test_the_gateway_uses_the_owners_proxy_and_certificates(serve, certificate, monkeypatch):
    model = serve(certificate=certificate)
    proxy = owners_proxy(serve, monkeypatch, model)
    with open_fence(upstream(url="https://model.test")) as fence:
        assert (ask(fence)[0], model.seen) == (502, [])
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert ask(fence)[:2] == (200, b"hello")
    assert {request.path for request in proxy.seen} == {"model.test:443"}


def test_the_watch_and_the_fence_chain_through_the_owners_proxy(room, serve, bwrap, certificate, monkeypatch):
    near = serve()
    proxy = owners_proxy(serve, monkeypatch, serve(certificate=certificate))
    monkeypatch.setenv("NO_PROXY", ".corp.test")
    urls = "https://model.test", "http://plain.test", f"http://index.corp.test:{near.port}"
    sandbox, env = Sandbox(), {"SSL_CERT_FILE": certificate.name}
    seen, hosts = get(sandbox, room, *urls, env=env, watch_hosts=True)
    assert seen == ["hello", "proxied", "hello"]
    assert hosts == (f"index.corp.test:{near.port}", "model.test:443", "plain.test:80")
    with sandbox.fence(upstream(), hosts) as fence:
        assert get(sandbox, room, *urls, "http://other.test", env=env, fence=fence)[0] == [*seen, "403"]
    assert [request.path for request in proxy.seen] == ["model.test:443", "http://plain.test/"] * 2


def test_a_second_request_cannot_ride_on_an_allowed_one(serve):
    def keep_listening(request):
        request.close_connection = False
        request.send(headers={"Content-Length": "0"})

    server = serve(keep_listening)
    with open_fence(hosts=[f"127.0.0.1:{server.port}"]) as fence, connection_to(fence.proxy_env["http_proxy"]) as proxy:
        first = f"GET http://127.0.0.1:{server.port}/a HTTP/1.1\r\nHost: other.test\r\n\r\n"
        proxy.send(f"{first}GET http://other.test/b HTTP/1.1\r\n\r\n".encode())
        while proxy.sock.recv(999):
            pass
    assert [(request.path, request.headers["Host"]) for request in server.seen] == [("/a", f"127.0.0.1:{server.port}")]


def test_the_proxy_serves_clients_that_leave_tls_to_it_or_ignore_no_proxy(serve, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    port = serve(certificate=certificate).port
    with open_fence(upstream(serve().port), [f"index.corp.test:{port}", f"other.corp.test:{port}"]) as fence:
        proxy = fence.proxy_env["http_proxy"]
        assert call(proxy, f"https://index.corp.test:{port}/")[:2] == (200, b"hello")
        assert call(proxy, f"https://other.corp.test:{port}/")[0] == 502
        assert call(proxy, f"{fence.url}/v1/chat", {"x-api-key": fence.placeholder})[:2] == (200, b"hello")


def test_refusals_are_fit_for_a_record():
    names = ["A_b.Test", "a_b.test", ".".join(["x" * 60] * 9), "@all`.test", *(f"n{n}.test" for n in range(30))]
    with open_fence() as fence:
        assert {call(fence.proxy_env["http_proxy"], f"{name}:443", method="CONNECT")[0] for name in names} == {400, 403}
    assert fence.refused == ("a-b.test:443", f"{names[2][-253:]}:443", *(f"n{n}.test:443" for n in range(18)))


def test_a_watched_set_up_sees_what_it_would_see_unwatched(room, bwrap):
    sandbox = Sandbox()
    own = sandbox.run([sys.executable, "-c", OWN_SERVER], room, timeout=60, env={}, watch_hosts=True)
    assert (own.stdout, own.hosts) == ("200\n", ())
    with socket.socket() as not_up_yet:
        not_up_yet.bind(("127.0.0.1", 0))
        assert get(sandbox, room, f"http://127.0.0.1:{not_up_yet.getsockname()[1]}", watch_hosts=True) == (["down"], ())
    socks = {"https_proxy": "socks5://proxy.test"}
    assert "https_proxy=socks5://" in sandbox.run(["env"], room, timeout=60, env=socks, watch_hosts=True).stdout


def test_the_owners_indexes_count_even_if_set_up_called_none(room, tmp_path, monkeypatch):
    files = {
        ".npmrc": "\ufeffproxy=http://no.test\r\nregistry=https://npm.test/\r\ninit-author-url=https://no.test\r\n",
        ".config/pip/pip.conf": "[global]\n# index-url = https://no.test\nextra-index-url =\n  http://a:b@pip.test:81/x",
        ".m2/settings.xml": '<s xmlns="http://no.test"><!--\nhttp://no.test --><url>https://maven.test</url></s>',
    }
    write_files(tmp_path / "user", files)
    monkeypatch.setenv("GOPROXY", "https://go.test,direct")
    monkeypatch.setenv("HTTPS_PROXY", "http://no.test:3128")
    done = Sandbox(wanted=False).run(["true"], room, timeout=60, env={}, watch_hosts=True)
    assert done.hosts == ("go.test:443", "maven.test:443", "npm.test:443", "pip.test:81")


def package_index(request):
    archive = io.BytesIO()
    if request.path.endswith(".whl"):
        with zipfile.ZipFile(archive, "w") as wheel:
            wheel.writestr("tiny.py", "")
            wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
            wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr("tiny-1.dist-info/RECORD", "")
    elif request.path.endswith(".tgz"):
        manifest, member = b'{"name": "tiny", "version": "1.0.0"}', tarfile.TarInfo("package/package.json")
        member.size = len(manifest)
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.addfile(member, io.BytesIO(manifest))
    elif request.path.endswith("/simple/tiny/"):
        return request.send(b'<a href="/tiny-1-py3-none-any.whl">tiny</a>', headers={"Content-Type": "text/html"})
    else:
        version = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"http://{request.headers['Host']}/t.tgz"}}
        archive.write(json.dumps({"name": "tiny", "versions": {"1.0.0": version}}).encode())
    return request.send(archive.getvalue())


def test_pip_installs_behind_the_fence_from_the_index_that_set_up_used(room, serve, bwrap, certificate):
    index = f"index.corp.test:{serve(package_index, certificate).port}"
    python = os.path.realpath(sys.executable)  # a venv may have no pip
    pip = [python, "-m", "pip", "install", "--disable-pip-version-check", "--no-cache-dir", "--cert", certificate.name]
    pip += ["-i", f"https://{index}/simple", "tiny", "--target"]
    sandbox = Sandbox()
    set_up = sandbox.run([*pip, "first"], room, timeout=120, env={}, watch_hosts=True)
    assert (set_up.exit_code, set_up.hosts) == (0, (index,)), set_up.stderr
    with sandbox.fence(upstream(), set_up.hosts) as fence:
        done = sandbox.run([*pip, "second"], room, timeout=120, env={}, fence=fence)
    assert (room.checkout / "second/tiny.py").exists(), done.stderr


def test_npm_installs_behind_the_fence_when_only_its_own_settings_name_the_owners_proxy(room, serve, bwrap, tmp_path):
    proxy = serve(package_index)
    write_files(tmp_path, {"user/.npmrc": f"registry=http://npm.test/\nproxy=http://127.0.0.1:{proxy.port}\n"})
    npm = [str(require("npm")), "install", "--no-audit", "--no-update-notifier", "--fetch-retries=0", "tiny"]
    sandbox = Sandbox()
    with sandbox.fence(upstream(), ["npm.test"]) as fence:
        done = sandbox.run(npm, room, timeout=120, env={}, fence=fence)
    assert (room.checkout / "node_modules/tiny/package.json").exists(), done.stderr


def test_which_hosts_an_entry_allows():
    allowlist = Allowlist(["Docs.test", "*.cdn.test", "db.test:5432"])
    allowed = [("docs.test", 443), ("docs.test", 80), ("a.b.cdn.test", 443), ("db.test", 5432)]
    refused = [("docs.test", 22), ("a.docs.test", 443), ("cdn.test", 443), ("xcdn.test", 443), ("db.test", 443)]
    assert [host for host in allowed + refused if allowlist.allows(Host(*host))] == allowed


@pytest.mark.parametrize("entry", ["", "*", "https://docs.test", "docs.test:99999", "a.*.test"])
def test_a_bad_entry_is_named(entry):
    with pytest.raises(LoopError, match=r"allow_hosts: .* Write name"):
        Allowlist([entry])


def test_private_addresses_need_an_exact_entry_and_link_local_ones_are_never_open():
    public, private = ["1.2.3.4", "2a00::1"], ["10.0.0.1", "127.0.0.1", "::1", "::ffff:10.0.0.1", "100.64.0.1"]
    link_local = ["169.254.1.1", "fe80::1%lo", "::ffff:169.254.1.1"]
    addresses = public + private + link_local
    assert [each for each in addresses if open_to_agents(each, named=False)] == public
    assert [each for each in addresses if open_to_agents(each, named=True)] == public + private
    assert list(filter(is_link_local, [*addresses, "name.test"])) == link_local


def test_no_proxy_is_read_in_its_common_forms():
    setting = "a.test, .b.test,*.c.test,d.test:81,10.0.0.0/8,fd00::1"
    direct = [("x.a.test", 1), ("b.test", 1), ("x.c.test", 1), ("d.test", 81), ("10.2.3.4", 1), ("fd00::1", 1)]
    others = [("xa.test", 1), ("d.test", 80), ("11.0.0.1", 1)]
    assert [host for host in direct + others if is_excepted(Host(*host), setting)] == direct
    assert is_excepted(Host("any.test", 1), "*")


def test_a_run_with_no_fence_loads_no_http_library():
    look = "import sys, loop_engine.sandbox; print({'requests', 'http.server', 'http.client'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", look], capture_output=True, text=True).stdout == "set()\n"
