"""Worktrees, merges, races and housekeeping, through tasks and runs."""

import venv

import pytest

from tests.router.scripts import BUGGY, CHECK, FIX
from tests.world import until

FIXED = "def total(price, off):\n    return price - off\n"


@pytest.fixture(autouse=True)
def repository(world):
    world.write(BUGGY | {".gitignore": ".env\n", ".worktreeinclude": ".env\n", "notes.txt": "old\n"}, commit=True)
    world.write({"notes.txt": "uncommitted\n", ".env": "A=1"})


def read(world, name):
    return (world.project / name).read_text()


def after_go(world, code):
    return f"Path('{world.root}/began').touch(); wait_for('{world.root}/go'); {code}"


def test_a_task_starts_from_the_users_files_and_ends_as_a_branch_without_litter(world, caller):
    world.configure(worktrees={"setup": "cp .env installed"})
    code = f"assert Path('notes.txt').read_text() + Path('installed').read_text() == 'uncommitted\\nA=1'; {FIX}"
    status = world.git("status", "--porcelain")
    task = caller.get(handle := caller.submit(code, verification=CHECK))

    assert (task["state"], task["branch"]) == ("completed", f"athena/{handle}")
    assert task["execution"]["changes"] == {"modified": ["cart.py"]}
    assert world.git("show", "--format=", "--name-only", task["branch"]) == "cart.py\n"
    assert (world.git("status", "--porcelain"), read(world, "cart.py")) == (status, BUGGY["cart.py"])
    world.git("checkout", "-f", task["branch"])
    assert read(world, "cart.py") == FIXED


def test_a_run_can_ask_for_a_worktree_and_resume_in_it(world, caller):
    first = caller.server.call("run_combo", **world.work("obey", prompt=FIX, isolation="worktree"))
    again = world.work("obey", prompt="Path('copy').write_text(Path('cart.py').read_text())")
    second = caller.server.call("run_combo", **again, resume=first["execution_id"])
    assert second["branch"] == first["branch"] == f"athena/{first['execution_id']}"
    assert world.git("show", f"{first['branch']}:copy") == FIXED
    assert "did not touch your files" in world.cli("undo", first["execution_id"]).stderr


def test_a_repository_with_its_own_filters_is_worked_on_in_place(world, caller):
    world.git("config", "filter.git-crypt.clean", "git-crypt clean")
    assert "branch" not in caller.get(caller.submit(FIX))
    assert read(world, "cart.py") == FIXED


@pytest.mark.parametrize("profile", ["code_agent", "research"])
def test_a_dependent_starts_from_its_dependencies_files(world, caller, profile):
    needed = [caller.submit(f"Path('{name}').write_text('{name}')") for name in "ab"]
    handle = caller.submit("print(Path('a').read_text() + Path('b').read_text())", depends_on=needed, profile=profile)
    assert caller.get(handle)["execution"]["output"] == "ab\nDone."


def test_verified_work_is_merged_beside_uncommitted_changes_and_can_be_undone(world, caller):
    head, staged = world.git("rev-parse", "HEAD"), world.git("ls-files", "--stage")
    task = caller.get(caller.submit(FIX, verification=CHECK, merge=True))
    assert (task["state"], task["merged"]) == ("completed", True)
    assert (read(world, "cart.py"), read(world, "notes.txt")) == (FIXED, "uncommitted\n")
    assert (world.git("rev-parse", "HEAD"), world.git("ls-files", "--stage")) == (head, staged)
    assert list((world.state / "worktrees").iterdir()) == []
    world.cli("undo", "--yes", task["execution"]["execution_id"])
    assert read(world, "cart.py") == BUGGY["cart.py"]


@pytest.mark.parametrize(
    ("meanwhile", "why"),
    [
        ({"cart.py": "def total(price, off):\n    return 7\n"}, "conflicts with other changes in: cart.py"),
        ({"test_more.py": "from cart import total\nassert total(1, 1) == 2\n"}, "does not pass together"),
    ],
)
def test_a_conflict_or_a_failure_of_the_combination_awaits_a_person(world, caller, meanwhile, why):
    handle = caller.submit(after_go(world, FIX), verification=CHECK, merge=True)
    until((world.root / "began").exists)
    world.write(meanwhile)
    before = read(world, "cart.py")
    (world.root / "go").touch()
    task = caller.get(handle)
    assert (task["state"], read(world, "cart.py")) == ("awaiting_human_review", before)
    assert why in task["summary"]
    assert world.git("show", f"{task['branch']}:cart.py") == FIXED


def test_unverified_work_is_merged_only_when_a_person_accepts_it(world, caller):
    accepted, discarded = (caller.submit(f"Path('{name}').touch()", merge=True) for name in "ab")
    dependent = caller.submit("assert Path('a').exists()", depends_on=[accepted])
    assert [world.cli("task", "wait", each).returncode for each in (accepted, discarded)] == [3, 3]
    assert caller.get(dependent, wait_s=0)["waiting_on"] == [accepted]
    assert not (world.project / "a").exists()

    assert world.cli_json("task", "accept", accepted)["state"] == "completed"
    assert world.cli_json("task", "discard", discarded)["state"] == "cancelled"
    assert [(world.project / name).exists() for name in "ab"] == [True, False]
    assert discarded not in world.git("branch")
    assert caller.get(dependent)["state"] == "completed"


def test_the_first_to_be_verified_wins_a_race_and_the_rest_are_cancelled(world, caller):
    world.agent("liar", f"Path('{world.root}/lied').touch(); print('Done.')")
    world.agent("slow", f"Path('half').touch(); Path('{world.root}/began').touch(); time.sleep(300)")
    world.agent("fixer", f"wait_for('{world.root}/lied'); wait_for('{world.root}/began'); {FIX}")
    handle = caller.submit("Fix", "liar", "slow", "fixer", race=True, merge=True, verification=CHECK)
    task = caller.get(handle)
    assert (task["state"], task["branch"], task["execution"]["provider"]) == ("completed", f"athena/{handle}", "fixer")
    assert (read(world, "cart.py"), world.survivors()) == (FIXED, [])
    (slow,) = (each for each in caller.server.call("list_executions")["executions"] if each["provider"] == "slow")
    assert slow["state"] == "cancelled"
    assert "half" in world.git("ls-tree", f"athena/{slow['execution_id']}")


@pytest.mark.parametrize("limit", [{"days": 1e-9}, {"max_gb": 1e-9}])
def test_old_files_expire_but_unmerged_work_does_not(world, caller, limit):
    world.git("commit", "-qam", "Notes")
    unmerged, merged, deleted = (caller.get(caller.submit(f"Path('{name}').touch()")) for name in "abc")
    run = caller.server.call("run_combo", **world.work("obey", prompt=FIX))
    world.git("merge", merged["branch"])
    world.git("branch", "-D", deleted["branch"])
    assert world.cli("clean").stdout.startswith("The files of 0 ")

    world.configure(retention=limit)
    assert world.cli("clean").stdout.startswith("The files of 3 ")
    assert [path.name for path in (world.state / "worktrees").iterdir()] == [unmerged["task_handle"]]
    assert [path.name for path in (world.state / "executions").iterdir()] == [unmerged["execution"]["execution_id"]]
    assert "expired" in caller.server.call("get_execution", execution_id=run["execution_id"])["notes"][0]
    assert world.cli_json("task", "accept", unmerged["task_handle"])["merged"]


@pytest.mark.parametrize(("amount", "state"), [("+ 0", "completed"), ("* 999", "awaiting_human_review")])
@pytest.mark.parametrize("pointer", ["shop.pth", "__editable___shop_finder.py"])
def test_an_editable_install_is_tested_on_the_worktrees_files(world, caller, pointer, amount, state):
    world.write(
        {".gitignore": ".venv\n", "lib/shop.py": "total = 7", "check.py": "import shop; assert shop.total == 7"}
    )
    venv.create(world.project / ".venv", symlinks=True)
    (packages,) = world.project.glob(".venv/lib/python*/site-packages")
    (packages / "only_here.py").touch()
    if pointer.endswith(".py"):
        source = f"import sys, os; sys.path.append(os.path.dirname('{world.project}/lib/shop'))"
        (packages / "hook.pth").write_text(f"import {pointer[:-3]}")
    (packages / pointer).write_text(source if pointer.endswith(".py") else str(world.project / "lib"))
    world.configure(policy={"check_commands": ["python"], "sandbox": "auto"})
    checks = {"commands": ["python -c 'import only_here'", "python check.py"], "max_repairs": 0}
    task = caller.get(caller.submit(f"open('lib/shop.py', 'a').write(' {amount}')", verification=checks, merge=True))
    assert task["state"] == state


def test_a_retry_after_a_conflict_starts_afresh_and_keeps_the_old_work(world, caller):
    handle = caller.submit(
        after_go(world, "open('notes.txt', 'a').write('agent\\n')"), verification={"files": ["notes.txt"]}, merge=True
    )
    until((world.root / "began").exists)
    world.write({"notes.txt": "mine\n"})
    (world.root / "go").touch()
    held = caller.get(handle)
    assert "with git" in held["next"]
    world.cli("task", "retry", handle)
    assert (caller.get(handle)["state"], read(world, "notes.txt")) == ("completed", "mine\nagent\n")
    assert world.git("show", f"athena/{held['execution']['execution_id']}:notes.txt") == "uncommitted\nagent\n"


def test_a_merge_that_was_undone_can_be_accepted_again(world, caller):
    handle = caller.submit(FIX, verification=CHECK, merge=True)
    caller.get(handle)
    world.cli("undo", "--yes", handle)
    assert "merged" not in caller.get(handle)
    assert world.cli_json("task", "accept", handle)["summary"].startswith("A person accepted it. It is merged")
    assert read(world, "cart.py") == FIXED
