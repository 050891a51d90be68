"""Each of Linux's mechanisms, through the MCP server, as the user who runs the tests and as one with no privileges."""

import io
import json
import os
import signal
import socket
import sys
import tarfile
import tempfile
import zipfile
from contextlib import ExitStack

import pytest

from athena.process.sandbox import landlock
from harness.agents.programs import executable
from tests.providers.real import finish, put
from tests.world import BIN, until

pytestmark = [pytest.mark.real, pytest.mark.skipif(sys.platform != "linux", reason="These mechanisms are Linux's.")]

UNPRIVILEGED = ["unshare", "--map-user=4242", "--map-group=4242"]
TRY_EACH = """
    def works(command):
        done = subprocess.run(command, shell=True, capture_output=True, text=True)
        print(command, done.stderr[-300:], file=sys.stderr)
        return done.returncode == 0
    print(json.dumps([name for name, command in json.loads(prompt).items() if works(command)]))
"""
COMMIT = "echo b > b.txt && git add b.txt && git -c user.name=A -c user.email=a@example.org commit -m B"


@pytest.fixture(params=["bubblewrap", "landlock"])
def mechanism(request):
    return request.param


@pytest.fixture(params=[[], UNPRIVILEGED], ids=["own_user", "unprivileged"])
def server(request, world, mechanism):
    env = {"ATHENA_SKIP_SANDBOXES": "bubblewrap" * (mechanism != "bubblewrap")}
    return world.connect([*request.param, str(BIN / "athena-mcp")], **env)


@pytest.fixture
def working(world, server, mechanism):
    """The names of the shell commands that succeed when an agent runs them."""

    def working(commands, settings=None, **arguments):
        world.agent("agent", TRY_EACH, **settings or {})
        result = finish(server, **world.work("agent", prompt=json.dumps(commands), **arguments))
        assert (result["state"], result["sandbox"]) == ("completed", mechanism), result
        print(server.call("get_execution", execution_id=result["execution_id"], view="log")["text"])
        return json.loads(result["output"])

    return working


only_bubblewrap = pytest.mark.parametrize("mechanism", ["bubblewrap"])


def test_a_writer_changes_its_workspace_and_nothing_else(world, working):
    put(world.home / "notes.txt", "mine")
    commands = {
        "inside": "mkdir -p a/b && echo x > a/b/c && mv a/b/c a && rm -r a/b",
        "read": "cat ~/notes.txt",
        "create": "touch ~/new",
        "overwrite": "echo x > ~/notes.txt",
        "truncate": "truncate -s0 ~/notes.txt",
        "remove": "rm ~/notes.txt",
        "hard link": "ln ~/notes.txt hard && echo x > hard",
        "symbolic link": "ln -s ~/notes.txt soft && echo x > soft",
        "configuration": f"echo '#' >> {world.config_file}",
        "replace it": f"mv {world.config_file} moved",
        "state": f"touch {world.state}/new",
    }
    assert working(commands) == ["inside", "read"]
    assert (world.home / "notes.txt").read_text() == "mine"


def test_a_reader_changes_nothing(world, working):
    world.write({"a.txt": "a"}, commit=True)
    commands = {"create": "touch b", "edit": "echo >> a.txt", "log": "git log && git status", "temp": "mktemp"}
    assert working(commands, profile="research") == ["log", "temp"]


def test_secrets_cannot_be_read(world, working):
    secrets = (".ssh/id_ed25519", ".aws/credentials", ".netrc", ".codex/auth.json", ".claude.json", "diary", ".kube/c")
    for name in secrets:
        put(world.home / name, "secret")
    world.configure(sandbox={"hidden": [str(world.home / "diary")], "readable": [str(world.home / ".kube")]})
    commands = {name: f"grep secret ~/{name}" for name in secrets}
    commands |= {"configuration": f"grep . {world.config_file}", "state": f"cat {world.state}/*.*"}
    assert working(commands) == [".kube/c"]


def test_another_process_is_no_way_out(world, working):
    """The agent's parent is this test's own warden."""
    warden = "/proc/$(ps -o ppid= -p $PPID | tr -d ' ')"
    commands = {
        "status": f"cat {warden}/status",
        "root": f"cat {warden}/root{world.config_file}",
        "cwd": f"touch {warden}/cwd{world.root}/escaped",
        "fd": f"readlink {warden}/fd/1",
        "environ": f"cat {warden}/environ",
        "unmount": f"umount {world.state}",
        "unmount in a namespace": f"unshare -rm umount {world.state}",
    }
    if landlock.abi() >= 6:
        commands["signal"] = f"kill -0 {os.getpid()}"
    assert working(commands) == ["status"]


def test_the_ssh_agent_is_out_of_reach_unless_it_is_passed(world):
    world.agent("agent", "import socket; socket.socket(socket.AF_UNIX).connect(prompt); print('Connected.')")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := f"{folder}/agent")
        listener.listen()
        server = world.server(SSH_AUTH_SOCK=path)
        assert "ConnectionRefusedError" in finish(server, **world.work("agent", prompt=path))["error"]
        world.config["providers"]["agent"]["pass_env"] = ["SSH_AUTH_SOCK"]
        world.configure()
        assert finish(server, **world.work("agent", prompt=path))["output"] == "Connected."


def test_the_page_check_runs_confined_and_keeps_its_screenshot(world, server):
    world.agent("agent", "Path('index.html').write_text('<h1>Shop</h1><link rel=icon href=data:,>'); print('Done.')")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    pages = {"pages": [f"http://127.0.0.1:{port}/"], "serve": f"python -m http.server {port} --bind 127.0.0.1"}
    result = finish(server, **world.work("agent", verification=pages))
    assert result["verification"]["verdict"] == "pass", json.dumps(result["verification"])
    assert next(world.state.rglob("page-*.png")).stat().st_size


@only_bubblewrap
@pytest.mark.parametrize("hooks_exist", [True, False])
def test_no_git_hook_can_be_planted(world, working, hooks_exist):
    world.write({"a.txt": "a"}, commit=True)
    if not hooks_exist:
        (world.project / ".git/hooks").rename(world.root / "hooks")
    before = {*os.listdir(world.project / ".git")}
    commands = {
        "hook": "mkdir -p .git/hooks && touch .git/hooks/pre-commit",
        "swap the hooks": "mv .git/hooks .git/old",
        "configure": "git config core.fsmonitor ./planted",
        "redirect": "echo ../planted > .git/commondir",
        "swap .git": "mv .git old",
        "commit": COMMIT,
    }
    assert working(commands) == ["commit"]
    assert {*os.listdir(world.project / ".git")} == before


def test_git_works_in_a_worktree_but_moves_no_branch_of_the_user(world, working):
    world.write({"a.txt": "a"}, commit=True)
    world.git("pack-refs", "--all")
    commands = {
        "look": "git status && git diff && git log",
        "commit": COMMIT,
        "move main": "git update-ref refs/heads/main HEAD",
        "hook": f"touch {world.project}/.git/hooks/pre-commit",
        "the user's files": f"touch {world.project}/c.txt",
    }
    assert working(commands, isolation="worktree") == ["look", "commit"]
    assert "B\n" in world.git("log", "--format=%s", "--branches=athena")


def test_ordinary_work_succeeds(world, working):
    with zipfile.ZipFile(world.root / "tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    with tarfile.open(world.root / "tiny.tgz", "w:gz") as package:
        for name, text in {"package.json": b'{"name": "tiny", "version": "1.0.0"}', "index.js": b""}.items():
            (member := tarfile.TarInfo(f"package/{name}")).size = len(text)
            package.addfile(member, io.BytesIO(text))
    world.write({"package.json": "{}", "serve.py": SERVE})
    commands = {
        "pip": f"python -m venv .venv && .venv/bin/pip install --no-index {world.root}/*.whl",
        "import": ".venv/bin/python -c 'import tiny'",
        "npm": f"npm install --offline --no-audit {world.root}/tiny.tgz && node -e 'require(\"tiny\")'",
        "server": "python serve.py",
        "terminal": "python -c 'import pty; pty.spawn(\"true\")' < /dev/null",
        "shared memory": "python -c 'import multiprocessing; multiprocessing.Lock()'",
        "temp": "mkdir -p $TMPDIR/a/b && chmod 500 $TMPDIR/a && printf %s $TMPDIR > temp",
    }
    path = f"{executable('node').parent}:{world.env['PATH']}:{os.environ['PATH']}:/usr/local/bin"
    assert working(commands, {"env": {"PATH": path}}) == list(commands)
    assert (world.home / ".npm/_cacache").is_dir()
    until(lambda: not os.path.exists((world.project / "temp").read_text()))


SERVE = """
    import http.server, threading, urllib.request
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/package.json")
"""


@only_bubblewrap
def test_tmp_is_private_and_shows_what_the_prompt_names(world, working):
    with ExitStack() as stack:
        for kind in ("named", "other"):
            os.mkdir(path := f"/tmp/{world.tag}-{kind}")
            stack.callback(os.rmdir, path)
        commands = {"write": f"touch /tmp/{world.tag}", "named": f"ls /tmp/{world.tag}-named"}
        assert working(commands | {"other": f"cd /tmp && ls {world.tag}-other"}) == ["write", "named"]
    assert not os.path.exists(f"/tmp/{world.tag}")


@only_bubblewrap
def test_full_access_is_everything_but_athenas_own_files(world, working):
    world.configure(policy={"approved_profiles": ["authenticated_external"]})
    put(world.home / ".ssh/id_ed25519", "secret")
    commands = {
        "outside": "touch ~/new",
        "key": "cat ~/.ssh/id_ed25519",
        "configuration": f"echo '#' >> {world.config_file}",
        "the usual one": "mkdir -p ~/.config/athena && touch ~/.config/athena/config.toml",
        "swap its folder": "mv ~/.config ~/old",
        "state": f"cat {world.state}/*.*",
    }
    assert working(commands, profile="authenticated_external") == ["outside", "key"]


def test_a_command_starts_and_ends_as_it_does_unconfined(world, server):
    world.agent("exits", "sys.exit(137)")
    world.agent("dies", "os.kill(os.getpid(), signal.SIGKILL)")
    world.agent("terminal", "print(sys.stdout.isatty(), os.tcgetpgrp(0) == os.getpid())", pty=True)
    (broken := world.root / "broken").write_text("#!/no/such/interpreter\n")
    broken.chmod(0o755)
    world.configure(providers={"broken": {"adapter": "text", "command": [str(broken)]}})
    result = finish(server, **world.work("exits", "dies", "broken", "terminal"))
    assert [attempt.get("exit_code") for attempt in result["attempts"]] == [137, -signal.SIGKILL, None, 0]
    assert (result["attempts"][2]["failure"], result["output"]) == ("not_installed", "True True")


def test_a_cancelled_agent_gets_its_grace_and_leaves_nothing(world, server):
    world.write({"a.txt": "a"}, commit=True)
    script = """
        signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.3), Path("saved").touch(), sys.exit(3)))
        subprocess.Popen(["sleep", "300"], start_new_session=True)
        Path("began").touch()
        time.sleep(300)
    """
    world.agent("slow", script)
    started = server.call("run_combo", **world.work("slow", wait_s=0))
    until((world.project / "began").exists)
    result = server.call("cancel_execution", execution_id=started["execution_id"])
    assert (result["attempts"][0]["exit_code"], world.survivors()) == (3, [])
    assert (world.project / "saved").exists()
    assert not (world.project / ".git/commondir").exists()
