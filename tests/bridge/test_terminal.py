import json
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from tests.bridge.test_files import KEY
from tests.bridge.test_server import ADMIN
from tests.world import until

# A child in a session of its own, which a signal to the group would miss.
TREE = """
import subprocess, time
subprocess.Popen(["sleep", "600"], start_new_session=True)
print("up")
time.sleep(600)
"""


def python(script):
    return shlex.join(["python3", "-c", script])


@pytest.fixture
def client(bridge):
    return bridge(allow_shell=True, env={"SERVICE_TOKEN": "the-servers-own-secret"})


def start_tree(client):
    client.output_until(job := client("run_job", command=python(TREE))["job_id"], "up")
    return job


def test_commands_run_without_a_shell(client):
    for command in ("ls | wc", "ls && ls", "ls > a", "ls; ls", "echo `id`", "ls\nls", "cat <(ls)"):
        assert "needs a shell" in client.error("run_command", command=command)
    for command in ("sh -c ls", "/bin/ls", "./ls", "env ls", "python3.x/../sh", "athena approve"):
        assert "allow_commands" in client.error("run_command", command=command)
    assert "docker tool" in client.error("run_command", command="docker ps")
    assert "quotation" in client.error("run_command", command="echo 'a")
    assert "out of the workspace" in client.error("run_command", command="ls", cwd="..")
    assert "could not be started" in client.error("run_command", command=".venv/bin/pytest")
    assert client("run_command", command="echo 'a | b; c' \"> d\" $HOME *")["stdout"] == "a | b; c > d $HOME *\n"
    assert client("run_command", command="cat")["exit_code"] == 0


def test_commands_get_no_secrets_and_return_none(client):
    assert "SERVICE_TOKEN" not in client("run_command", command=python("import os; print(list(os.environ))"))["stdout"]
    assert KEY not in str(done := client("run_command", command=f"echo {KEY}"))
    assert done["stdout"] == "[redacted]\n"
    script = f"print('key: {KEY[:20]}', end=''); input(); print('{KEY[20:]} done')"
    job = client("run_job", command=python(script))["job_id"]
    first, cursor = client.output_until(job, "key:")
    client("job_write", job_id=job, input="\n")
    assert first + client.output_until(job, "done", cursor)[0] == "key: [redacted] done\n"


def test_the_sandbox_keeps_a_command_in_the_workspace(world, client):
    script = f"open('inside', 'w'); open({str(world.home / 'outside')!r}, 'w')"
    if (done := client("run_command", command=python(script)))["sandbox"] == "none":
        pytest.skip("No sandbox works here")
    assert (done["exit_code"], (world.project / "inside").exists(), (world.home / "outside").exists()) == (
        1,
        True,
        False,
    )
    assert "approval" not in client("run_command", command=f"cat {world.config_file}").get("stdout", "")


def test_a_required_sandbox_that_is_missing_refuses(world, bridge):
    world.configure(policy={"sandbox": "required"})
    client = bridge(allow_shell=True, env={"ATHENA_SKIP_SANDBOXES": "bubblewrap,landlock,sandbox-exec"})
    assert "athena doctor" in client.error("run_command", command="ls")


def test_a_slow_command_becomes_a_job(world, client):
    script = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('late'); exit(3)"
    slow = client("run_command", command=python(script), wait_s=0.1)
    assert (slow["state"], client("get_workspace_info")["jobs"][0]["job_id"]) == ("running", slow["job_id"])
    world.write({"go": ""})
    client.output_until(slow["job_id"], "late")
    assert until(lambda: client("job_status", job_id=slow["job_id"]).get("exit_code")) == 3
    assert "has ended" in client.error("job_write", job_id=slow["job_id"], input="x")


def test_a_flood_keeps_its_newest_output_in_bounded_memory(client):
    client("run_command", command="ls")
    before = (server := psutil.Process(client.wire.process.pid)).memory_info().rss
    done = client("run_command", command=python("for _ in range(2000): print('a line\\n' * 14000)\nprint('end')"))
    assert (done["stdout"].endswith("end\n"), "truncated" in done, client.wire.last_bytes < 16_000) == (True,) * 3
    assert server.memory_info().rss - before < 20e6
    page = client("job_output", job_id=done["job_id"])
    assert (page["stdout_bytes_lost"] > 190e6, page["more"]) == (True, True)


def test_cancelling_ends_the_whole_tree(world, client):
    job = start_tree(client)
    assert len(world.survivors()) >= 2
    assert client("job_cancel", job_id=job)["state"] == client("job_cancel", job_id=job)["state"] == "cancelled"
    assert not world.survivors()


def test_cancelling_the_request_ends_its_command(world, client):
    request = client.wire.begin("run_command", command=python(TREE))
    until(lambda: len(world.survivors()) >= 2)
    client.wire.notify("notifications/cancelled", requestId=request)
    until(lambda: not world.survivors())


@pytest.mark.parametrize("end", [None, signal.SIGTERM, signal.SIGKILL])
def test_jobs_die_with_their_server(world, client, end):
    start_tree(client)
    client.wire.process.send_signal(end) if end else client.wire.stdin.close()
    client.wire.process.wait(10)
    until(lambda: not world.survivors(), 10 if end == signal.SIGKILL else 0)
    assert world.cli("stop").returncode == 0


def test_the_emergency_stop_ends_jobs_in_every_server_and_closes_the_bridge(world, bridge):
    clients = [bridge(allow_shell=True) for _ in range(2)]
    jobs = [start_tree(client) for client in clients]
    said = world.cli("stop").stdout
    assert all(part in said for part in ("Ended 2: ", *jobs, "the bridge stay blocked"))
    assert not world.survivors()
    assert "athena stop" in clients[0]("job_status", job_id=jobs[0])["note"]
    assert "athena stop" in clients[1].error("run_command", command="ls")
    assert "athena stop" in clients[1].error("list_dir")
    world.cli("stop", "--resume")
    assert clients[1]("run_command", command="ls")["exit_code"] == 0


def test_only_admin_mode_ends_a_process_that_is_no_job(world, bridge):
    safe, admin = bridge(allow_shell=True), bridge(env={f"BRIDGE_{key.upper()}": ADMIN[key] for key in ADMIN})
    with subprocess.Popen([sys.executable, "-c", "input()", world.tag], stdin=subprocess.PIPE) as bystander:
        start_tree(safe)
        (child,) = safe("list_processes", filter="sleep 600")["processes"]
        assert safe("kill_process", pid=child["pid"])["state"] == "ended"
        assert not safe("list_processes", filter=world.tag)["processes"]
        assert "safe mode" in safe.error("kill_process", pid=bystander.pid)
        assert "is Athena" in admin.error("kill_process", pid=admin.wire.process.pid)
        assert admin("list_processes", filter=world.tag)["processes"][0]["pid"] == bystander.pid
        admin("kill_process", pid=bystander.pid)
        assert bystander.wait(5) == -signal.SIGTERM


def test_cancelling_a_docker_job_removes_its_container(world, bridge):
    """A script stands in for docker, and it is the only one on PATH."""
    (docker := world.root / "bin" / "docker").write_text(f"""#!{sys.executable}
import json, sys, time
print(json.dumps(sys.argv[1:]), file=open("calls", "a"), flush=True)
print("c0ffee", flush=True)
time.sleep(600 * (sys.argv[1] == "run"))
""")
    docker.chmod(0o755)
    client = bridge(**ADMIN, allow_docker=True, env={"PATH": str(world.root / "bin")})
    assert "subcommand" in client.error("docker", args=["--context", "other", "run", "alpine"])
    assert client("docker", args="images --all")["exit_code"] == 0
    client.output_until(job := client("docker", args=["run", "alpine"], wait_s=0)["job_id"], "c0ffee")
    assert client("job_cancel", job_id=job)["note"] == "Its container was removed."
    assert list(map(json.loads, (world.project / "calls").read_text().splitlines())) == [
        ["images", "--all"],
        ["run", "--label", f"athena.job={job}", "alpine"],
        ["ps", "--all", "--quiet", "--filter", f"label=athena.job={job}"],
        ["rm", "--force", "c0ffee"],
    ]
