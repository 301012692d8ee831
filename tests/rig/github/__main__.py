"""Serve a stand-in with one repo until Ctrl-C: stand-in [PORT]"""

import contextlib
import signal
import sys
import tempfile

from . import StandIn

signal.signal(signal.SIGTERM, signal.default_int_handler)
with tempfile.TemporaryDirectory() as folder, StandIn(folder, *map(int, sys.argv[1:2])) as hub:
    repo = hub.add_repo("acme/shop", {"README.md": "# Shop\n", "test.sh": "echo ok\n"}, ci="sh test.sh")
    repo.open_pull("greet", {"hello.txt": "Hello\n"}, title="Add a greeting")
    print(f"URL    {hub.url}\nToken  {hub.token.value}\nRepo   {repo.clone_url}", flush=True)
    with contextlib.suppress(KeyboardInterrupt):
        signal.pause()
