"""The tools and commands keep their shapes when the work is done elsewhere."""

import base64
import json
import random
import ssl
import subprocess
import zlib

import pytest

from tests.router.scripts import BUGGY, CHECK, FIX, QUOTA
from tests.world import until

pytestmark = pytest.mark.real

FIXED = "def total(price, off):\n    return price - off\n"


def push(world, files):
    world.write(files, commit=True)
    world.git("push", "-q", "origin", "main")


def test_a_task_ends_as_a_verified_branch_that_a_person_can_accept_and_undo(world, team):
    push(world, {f"shop/{name}": text for name, text in BUGGY.items()})
    work = {"verification": CHECK, "working_directory": str(world.project / "shop"), "idempotency_key": "fix"}
    handle = team.submit(FIX, **work)
    assert "No worker serves" in team.get(handle, wait_s=0)["summary"]
    assert until(lambda: team.server.call("get_task")["tasks"])[0]["task_handle"] == handle
    machine = team.hire()

    task = team.get(handle)
    execution, branch = task["execution"], f"athena/{handle}"
    assert (task["state"], task["branch"], team.branches()) == ("completed", branch, {branch})
    assert (execution["verification"]["verdict"], execution["changes"]) == ("pass", {"modified": ["cart.py"]})
    assert team.on_remote("show", f"{branch}:shop/cart.py") == world.git("show", f"{branch}:shop/cart.py") == FIXED
    assert "+    return price - off" in world.cli("diff", execution["execution_id"]).stdout
    assert list((machine.state / "worktrees").iterdir()) == []
    assert team.offer(FIX, **work)["created"] is False
    assert "different request" in team.offer("pass", **work)["error"]

    assert world.cli_json("task", "accept", handle)["merged"]
    assert (world.project / "shop/cart.py").read_text() == FIXED
    world.cli("undo", "--yes", execution["execution_id"])
    assert (world.project / "shop/cart.py").read_text() == BUGGY["cart.py"]
    assert [each["state"] for each in world.cli_json("task", "list")["tasks"]] == ["completed"]
    assert world.cli_json("task", "discard", handle)["state"] == "completed"
    assert (team.branches(), world.git("branch", "--list", branch)) == (set(), "")


def test_dependents_start_from_results_and_a_failure_stops_only_its_own(team):
    needed = [team.submit(f"Path('{name}').write_text('{name}')") for name in "ab"]
    both = team.submit("Path('c').write_text(Path('a').read_text() + Path('b').read_text())", depends_on=needed)
    reader = team.submit("print(Path('c').read_text(), 'Done.' in prompt)", depends_on=[both], profile="research")
    broken = team.submit("sys.exit(1)")
    doomed = team.submit("pass", depends_on=[broken])
    assert team.get(both, wait_s=0)["waiting_on"] == needed
    assert "no task" in team.offer("pass", depends_on=["task_nobody"])["error"]
    team.hire("one"), team.hire("two")

    assert team.get(reader)["execution"]["output"] == "ab True\nDone."
    task = team.get(doomed)
    assert (task["state"], task["summary"]) == ("failed", f"It depends on {broken}, which did not complete.")


def test_a_retry_goes_on_from_the_last_try_and_is_judged_with_it(world, team):
    team.hire()
    code = f"Path('README').write_text('x') if not Path('{team.signals}/again').exists() else Path('new').touch()"
    handle = team.submit(code, verification={"protect": ["README"], "max_repairs": 0})
    assert team.get(handle)["state"] == "failed"
    (team.signals / "again").touch()
    world.cli("task", "retry", handle).check_returncode()

    task = team.get(handle)
    assert (task["state"], task["execution"]["failure"]) == ("failed", "verification_failed")
    assert task["execution"]["changes"] == {"added": ["new"], "modified": ["README"]}
    assert world.git("ls-tree", "--name-only", task["branch"]).split() == ["README", "new"]


def test_a_race_ends_as_the_winners_branch(world, team):
    push(world, BUGGY)
    machine = team.machine()
    machine.agent("slow", f"{team.signal('began')}; time.sleep(300)")
    machine.agent("fixer", f"wait_for('{team.signals}/began'); {FIX}; print('Done.')")
    team.start_worker(machine)
    task = team.get(team.submit("Fix", "slow", "fixer", race=True, verification=CHECK))
    assert (task["state"], task["execution"]["provider"], machine.survivors()) == ("completed", "fixer", [])
    assert team.on_remote("show", f"{task['branch']}:cart.py") == FIXED


def test_a_higher_priority_goes_first(team):
    team.hire(max_concurrent=1)
    team.submit(f"{team.signal('began')}; wait_for('{team.signals}/go')")
    team.await_signal("began")
    handles = [team.submit(f"open('{team.signals}/order', 'a').write('{n}')", priority=n) for n in (0, 5, 9)]
    until(lambda: all("free worker" in team.get(handle, wait_s=0.5)["summary"] for handle in handles))
    (team.signals / "go").touch()
    assert [team.get(handle)["state"] for handle in handles] == ["completed"] * 3
    assert (team.signals / "order").read_text() == "950"


def test_a_task_leaves_a_worker_that_is_out_of_quota_for_one_that_is_not(team):
    spent = team.machine("spent")
    spent.agent("obey", QUOTA, adapter="claude")
    worker = team.start_worker(spent)
    handle = team.submit("print(machine)")
    until(lambda: "out of quota" in team.get(handle, wait_s=0)["summary"])
    worker.terminate()
    team.hire("fresh")
    assert worker.wait(20) == 0
    assert team.get(handle)["state"] == "completed"


def test_the_largest_prompts_arrive_whole(team):
    team.hire()
    noise = base64.b85encode(random.Random(1).randbytes(838_000)).decode()
    for filler in (noise, "\x01" * len(noise)):
        prompt = f"{filler}\nprint(len(prompt))"
        task = team.get(team.submit(prompt, profile="research", working_directory=None))
        assert task["execution"]["output"] == f"{len(prompt)}\nDone."


def test_no_secret_reaches_temporal_and_no_git_credential_an_agent(world, team, temporal):
    machine = team.machine()
    machine.env |= {"SSH_AUTH_SOCK": str(machine.root / "no-agent"), "SHOP_TOKEN": "made-up-secret-1"}
    machine.config["providers"]["obey"]["pass_env"] = ["SHOP_TOKEN"]
    machine.configure()
    team.start_worker(machine)
    hook = team.remote / "hooks" / "pre-receive"
    hook.write_text(f'#!/bin/sh\necho "$SSH_AUTH_SOCK" > {team.signals}/socket\n')
    hook.chmod(0o755)
    code = "token = os.environ['SHOP_TOKEN']; Path('a').write_text(token); print(token, os.getenv('SSH_AUTH_SOCK'))"
    handle = team.submit(code)

    assert team.get(handle)["execution"]["output"] == "[redacted] None\nDone."
    assert (team.signals / "socket").read_text() == f"{machine.root}/no-agent\n"
    history = b"".join(payloads(json.loads(temporal.cli("workflow", "show", "-w", handle, "-o", "json").stdout)))
    assert b"[redacted] None" in history
    assert b"made-up-secret-1" not in history


def payloads(node):
    if isinstance(node, dict) and "metadata" in node and "data" in node:
        data = base64.b64decode(node["data"])
        yield zlib.decompress(data) if base64.b64decode(node["metadata"]["encoding"]) == b"binary/zlib" else data
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from payloads(child)


def test_a_worker_applies_its_own_list_and_its_own_policy(world, team):
    machine = team.hire()
    typed = world.cli_json("task", "submit", "pass", "-p", "obey", "--check", "true")
    task = team.get(typed["task_handle"])
    assert (task["state"], "must be given on" in task["summary"]) == ("awaiting_human_review", True)
    assert task["execution"]["approval_id"] in machine.cli("approve").stdout
    assert world.cli_json("cancel", typed["task_handle"])["state"] == "cancelled"

    machine.configure(cluster={"repositories": []})
    task = team.get(team.submit(team.signal("ran")))
    assert (task["state"], "does not list" in task["summary"]) == ("failed", True)
    assert not (team.signals / "ran").exists()


def test_what_cannot_travel_is_refused_and_nothing_is_pushed(world, team):
    def refusal(prompt="pass", **more):
        return team.offer(prompt, **more)["error"]

    assert "cannot reach your files" in refusal(merge=True)
    assert "cannot work in your folder" in refusal(isolation="in_place")
    assert "looks like a secret" in refusal("Use ghp_" + "a" * 36)
    assert "in no git repository" in refusal(working_directory=str(world.root / "tmp"))
    (world.project / "empty").mkdir()
    assert "no folder in commit" in refusal(working_directory=str(world.project / "empty"))
    world.write({"draft.txt": "private"})
    assert "uncommitted files, which a worker cannot see: draft.txt" in refusal()
    world.write({".gitignore": ".env\n", ".worktreeinclude": ".env\n"}, commit=True)
    assert "is not on origin" in refusal()
    world.write({".env": "A=1"})
    assert "never leave this machine: .env" in refusal()
    world.write({".gitattributes": "*.txt filter=lfs\n"})
    assert "Git LFS" in refusal()
    world.configure(cluster={"repositories": []})
    assert "among repositories" in refusal()
    assert (team.on_remote("log", "--all", "--format=%s"), team.server.call("get_task")["tasks"]) == ("Add files\n", [])


def test_a_sandboxed_agent_can_use_git_in_the_workers_clone(team):
    machine = team.machine()
    machine.configure(policy={"sandbox": "required"})
    team.start_worker(machine)
    task = team.get(team.submit("Path('a').touch(); subprocess.run(['git', 'status', '--short'], check=True)"))
    assert (task["state"], task["execution"]["output"]) == ("completed", "?? a\nDone.")


def test_an_agent_cannot_redirect_the_push_through_the_clones_configuration(team):
    team.hire()
    redirect = ["git", "config", f"url.{team.signals}/elsewhere.insteadOf", str(team.remote)]
    task = team.get(team.submit(f"Path('a').touch(); subprocess.run({redirect}, check=True)"))
    assert (task["state"], team.branches()) == ("completed", {task["branch"]})


def test_tls_with_a_client_certificate(world, team):
    cert, key = str(world.root / "cert.pem"), str(world.root / "key.pem")
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, *names]
    subprocess.run(make, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED
    team.behind_a_cable(world, context)

    world.configure(cluster={"tls": True})
    assert "cannot be used" in team.offer("pass")["error"]
    world.configure(cluster={"tls_ca": cert, "tls_cert": cert, "tls_key": key, "api_key": "made-up-key"})
    assert team.offer("pass")["created"]
