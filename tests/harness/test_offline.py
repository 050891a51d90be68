import errno
import json
import os
import socket
import sys
from pathlib import Path

import pytest

from harness import offline

pytestmark = pytest.mark.real

REPORT = """
import json, os, pathlib, socket, sys
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
pathlib.Path(sys.argv[1]).write_text(json.dumps([dict(os.environ), os.listdir(os.environ["HOME"]), os.geteuid()]))
sys.exit(3)
"""


def test_the_command_gets_loopback_a_scratch_home_and_none_of_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up")

    assert offline.run([sys.executable, "-c", REPORT, str(tmp_path / "report")]) == 3

    env, home_entries, user = json.loads((tmp_path / "report").read_text())
    assert "SOME_API_KEY" not in env
    assert home_entries == []
    assert not Path(env["HOME"]).exists()
    assert user == os.geteuid()


if sys.platform == "linux":

    def test_a_server_outside_is_out_of_reach():
        with socket.create_server(("127.0.0.1", 0)) as server:
            probe = f"import socket; assert socket.socket().connect_ex({server.getsockname()}) == {errno.ECONNREFUSED}"
            assert offline.run([sys.executable, "-c", probe]) == 0
