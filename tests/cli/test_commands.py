import json
import signal
import subprocess
import sys

from tests.router.scripts import CRASH, steps
from tests.world import BIN


def test_the_demo_shows_a_failover_and_a_caught_lie_and_leaves_nothing(world):
    result = world.cli_json("demo")
    assert [failure for *_, failure in steps(result)] == ["quota", "verification_failed", None]
    assert result["verification"]["verdict"] == "pass"
    assert "+    return sum(prices) - discount" in world.cli("demo").stdout
    assert list((world.root / "tmp").iterdir()) == []
    assert not world.state.exists()


def test_a_run_can_be_listed_shown_and_read(world):
    world.agent("agent", "Path('a.txt').write_text(prompt); print('Wrote it.')")
    done = world.cli("run", "-p", "agent", "--check", "test -s a.txt", "--json", "-", stdin="\ufeffhéllo\n")
    name = json.loads(done.stdout)["execution_id"]
    assert done.returncode == 0
    assert [entry["execution_id"] for entry in world.cli_json("list")["executions"]] == [name]
    assert f"{name}  completed  pass" in world.cli("list").stdout
    assert "Aegis on RunCommand: allow (given_by_person)" in world.cli("show", name).stdout
    assert "Wrote it.\n" in world.cli("logs", name).stdout
    assert "+héllo\n" in world.cli("diff", name).stdout


def test_exit_codes(world):
    world.agent("broken", CRASH)
    assert world.cli("run", "-p", "broken", "Go").returncode == 1
    assert world.cli("run", "-p", "nobody", "Go").returncode == 2
    assert world.cli("run").returncode == 2
    assert world.cli("show", "ex_nothing").returncode == 2


def test_progress_is_live_and_ctrl_c_or_another_terminal_cancels(world):
    world.agent("slow", "print('Reading files', flush=True); time.sleep(300)")
    for stop in (lambda run, _: run.send_signal(signal.SIGINT), lambda _, name: world.cli("cancel", name)):
        command, pipe = [BIN / "athena", "run", "-p", "slow", "--json", "Go"], subprocess.PIPE
        with subprocess.Popen(command, env=world.env, cwd=world.project, stdout=pipe, stderr=pipe, text=True) as run:
            name = run.stderr.readline().split(":")[0]
            next(line for line in run.stderr if "Reading files" in line)
            stop(run, name)
            assert json.loads(run.stdout.read())["state"] == "cancelled"
        assert (run.returncode, world.survivors()) == (1, [])


def test_agent_text_cannot_steer_the_terminal(world):
    world.agent("agent", r"Path('a\x1bcb').write_text('\x1bc\x07'); print('\x1bc\x9b2J[bold]ok\rgone')")
    name = world.cli_json("run", "-p", "agent", "[red]\x1bcGo")["execution_id"]
    shown = "".join(
        world.cli(*command).stdout for command in (["show", name], ["logs", name], ["diff", name], ["list"])
    )
    assert not set(shown) & set("\x1b\x9b\x07\r")
    assert r"[bold]ok\rgone" in shown
    assert "[red]" in shown


def test_native_windows_is_pointed_to_wsl():
    code = "import sys; sys.platform = 'win32'; import athena.cli.serve"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "WSL" in done.stderr


def test_a_closed_stdin_or_a_closed_reader_of_progress_harms_no_run(world):
    world.agent("agent", "for step in range(4): print(step, flush=True); time.sleep(0.3)")
    for line in ("athena run -p agent Go <&-", "athena run -p agent Go 2>&1 | head -1"):
        subprocess.run(["sh", "-c", line], env=world.env, cwd=world.project, capture_output=True)
    assert [entry["state"] for entry in world.cli_json("list")["executions"]] == ["completed"] * 2


def test_athenas_own_trouble_is_named_and_not_blamed_on_the_agent(world):
    world.configure(policy={"sandbox": "off"})
    world.agent("agent", "os.rmdir(os.getcwd()); print('Gone.')")
    summary = world.cli("run", "-p", "agent", "Go").stdout.splitlines()[-1]
    assert "is no longer a folder" in summary
    assert "no files changed" not in summary
