"""What reaches an agent, and what is kept of its output."""

import hashlib
import json

import psutil
import pytest

SECRET = "correct-horse-battery-staple"
TOKEN = "ghp_" + "a1B2" * 9


def ask(server, provider, prompt="Go", **arguments):
    return server.call("ask_provider", provider_id=provider, prompt=prompt, **arguments)


def test_the_servers_secrets_do_not_reach_the_agent(world):
    world.agent("spy", "print(json.dumps(sorted(os.environ)))", env={"GIVEN": "yes"}, pass_env=["WANTED_*"])
    server = world.server(DEPLOY_TOKEN=SECRET, DATABASE_URL="x", WANTED_ONE="1", CLAUDECODE="1")
    names = set(json.loads(ask(server, "spy")["output"]))
    assert {"GIVEN", "WANTED_ONE", "PATH", "HOME"} <= names
    assert not names & {"DEPLOY_TOKEN", "DATABASE_URL", "CLAUDECODE", "ATHENA_CONFIG", "ATHENA_STATE_DIR"}


@pytest.mark.parametrize("exit_code", [0, 1])
def test_a_secret_split_across_writes_is_in_no_reply_log_or_row(world, exit_code):
    script = f"""
        for secret in ({SECRET!r}, {TOKEN!r}):
            Path(secret).write_text("key " + secret)
            for stream in (sys.stdout, sys.stderr):
                print("found", secret[:15], end="", file=stream, flush=True)
                time.sleep(0.3)
                print(secret[15:], "there", file=stream, flush=True)
        sys.exit({exit_code})
    """
    world.agent("leaky", script)
    world.write({"test_leak.py": f"print({SECRET!r}); assert False"})
    server = world.server(DEPLOY_TOKEN=SECRET)
    checks = {"commands": ["python -m unittest"], "max_repairs": 0}
    result = server.call("run_combo", **world.work("leaky", prompt=f"Use {TOKEN}", verification=checks))
    views = [server.call("get_execution", execution_id=result["execution_id"], view=view) for view in ("log", "diff")]

    assert result["output"] == "found [redacted] there\nfound [redacted] there"
    assert "+key [redacted]" in views[1]["text"]
    everything = json.dumps([result, views, server.call("list_executions")]).encode() + world.stored()
    for secret in (SECRET, TOKEN):
        assert secret[:15].encode() not in everything
        assert secret[15:].encode() not in everything


def test_a_flood_keeps_its_beginning_and_end_and_costs_no_memory(world):
    world.agent("quick", "print('hi')")
    world.agent(
        "flood", "print('first')\nfor _ in range(200): os.write(1, b'0123456789' * 99_999 + b'\\n')\nprint('last')"
    )
    server = world.server()
    ask(server, "quick")
    before = psutil.Process(server.process.pid).memory_info().rss
    result = ask(server, "flood")

    assert server.last_bytes <= 16_000
    assert psutil.Process(server.process.pid).memory_info().rss - before < 30_000_000
    assert result["output_truncated"]
    kept = world.cli("logs", "--output", result["execution_id"]).stdout
    assert "first" in kept
    assert "bytes left out]" in kept
    assert kept.endswith("last")
    assert len(world.stored()) < 12_000_000


@pytest.mark.parametrize("pty", [False, True])
def test_a_large_prompt_arrives_whole_through_a_pipe_or_a_terminal(world, pty):
    script = "import hashlib; print(os.isatty(0), os.isatty(1), hashlib.sha256(prompt.encode()).hexdigest())"
    world.agent("reader", script, pty=pty)
    prompt = "--help /clear $(x) \x03\x7f\x15 é" + "long line " * 20_000 + "\n\nend"
    assert (
        ask(world.server(), "reader", prompt)["output"] == f"{pty} {pty} {hashlib.sha256(prompt.encode()).hexdigest()}"
    )


def test_an_agent_that_never_reads_its_prompt_still_answers(world):
    world.configure(providers={"echo": {"adapter": "text", "command": ["echo", "hello; $HOME"]}})
    assert ask(world.server(), "echo", "x" * 1_000_000)["output"] == "hello; $HOME"


def test_an_agent_that_has_answered_but_stays_is_ended_and_its_answer_kept(world):
    world.agent(
        "lingering", "emit(type='result', is_error=False, result='Forty-two.'); time.sleep(300)", adapter="claude"
    )
    result = ask(world.server(), "lingering")
    assert (result["state"], result["output"]) == ("completed", "Forty-two.")
    assert world.survivors() == []


def test_sigterm_comes_first_with_time_to_clean_up(world):
    script = """
        signal.signal(signal.SIGTERM, lambda *_: (time.sleep(0.3), Path("saved").touch(), sys.exit(0)))
        time.sleep(300)
    """
    world.agent("tidy", script)
    result = world.server().call("run_combo", **world.work("tidy", attempt_timeout_s=1))
    assert (result["state"], result["changes"]) == ("timed_out", {"added": ["saved"]})


def test_silence_is_a_stall_unless_there_is_output_or_a_running_tool(world):
    world.agent("silent", "time.sleep(300)")
    world.agent("chatty", "for _ in range(10): print('.', flush=True); time.sleep(0.2)")
    world.agent("building", "subprocess.run(['sleep', '2'], start_new_session=True); print('built')")
    server = world.server()
    stalled = ask(server, "silent", idle_timeout_s=1)
    assert (stalled["state"], stalled["failure"], stalled["expired_deadline"]) == (
        "timed_out",
        "timeout",
        "idle_deadline",
    )
    assert ask(server, "chatty", idle_timeout_s=1)["state"] == "completed"
    assert ask(server, "building", idle_timeout_s=1)["state"] == "completed"
