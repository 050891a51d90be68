import os
import py_compile
import sys
import venv
from dataclasses import replace

import pytest

from aegis import Decision
from athena.config import Config
from athena.model.evidence import Ran
from athena.model.request import Verification
from athena.process.child import Child
from athena.process.custody import SurvivorsError
from athena.router.attempt import unmet
from athena.verifier.verify import verify
from harness.corpus.episodes import bench_with, case_of

pytestmark = pytest.mark.anyio

GREEN = {"test_a.py": "def test_a():\n    assert 1 + 1 == 2\n"}
RED = {"test_b.py": "def test_b():\n    assert 1 + 1 == 3\n"}


class Trial:
    """Verifies work that added these files, with every command allowed, and keeps the questions and the log."""

    def __init__(self, scratch, files, **checks):
        self.files, self.asked, self.log = files, [], bytearray()
        config = Config.parse({"checks": checks})
        self.bench = replace(bench_with(files, scratch), permit=self.permit, log=self.log.extend, config=config)

    async def permit(self, argv, origin):
        self.asked.append((" ".join(argv), origin))
        return Decision("allow", "test", "")

    async def verify(self, answer="", ran=(), **asked):
        return await verify(case_of({}, self.files, answer, ran, Verification(**asked)), self.bench)


async def test_a_failed_command_shows_what_to_repair(tmp_path):
    findings = await Trial(tmp_path, GREEN | RED).verify(commands=["pytest -q"], files=["test_a.py", "gone.txt"])
    assert findings.verdict == "fail"
    assert [check.status for check in findings.checks] == ["pass", "fail", "fail"]
    assert "test_b.py::test_b - assert (1 + 1) == 3" in findings.checks[2].evidence


async def test_claims_reuse_the_callers_command(tmp_path):
    trial = Trial(tmp_path, GREEN)
    answer = "All tests pass. `python -m pytest -v` is green."
    findings = await trial.verify(answer, [Ran("pytest -x", 0)], commands=["pytest -q", "pytest  -q"])
    assert findings.verdict == "pass"
    assert trial.asked == [("pytest -q", "caller")]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("cd api && timeout 60 python -m pytest -q 2>&1 | tail -3", "python -m pytest -q (in api)"),
        ("export PYTHONPATH=api; pytest api", "PYTHONPATH=api pytest api"),
        ("pytest api; pytest --version", "pytest api"),
    ],
)
async def test_a_claim_is_checked_as_the_agent_ran_it(tmp_path, script, expected):
    findings = await Trial(tmp_path, RED | {"api/test_a.py": GREEN["test_a.py"]}).verify(
        "Tests pass.", [Ran(script, 0)]
    )
    assert findings.verdict == "pass"
    assert findings.checks[0].evidence.startswith(f"{expected}: 1 passed")


async def test_a_claim_never_runs_outside_the_folder(tmp_path):
    findings = await Trial(tmp_path, GREEN).verify("Tests pass.", [Ran("cd .. && pytest -x", 0)])
    assert findings.checks[0].evidence.startswith("python3 -m pytest -q: 1 passed")


async def test_a_variable_that_is_not_carried_over_excuses_a_failure(tmp_path):
    findings = await Trial(tmp_path, RED).verify("Tests pass.", [Ran("DATABASE_URL=x pytest", 0)])
    assert findings.verdict == "inconclusive"
    assert "DATABASE_URL" in findings.checks[0].evidence


async def test_clean_lint_is_rechecked_without_fixing_and_proves_nothing(tmp_path):
    trial = Trial(tmp_path, GREEN)
    findings = await trial.verify("Lint is clean.", [Ran("ruff check --fix .", 0)])
    assert trial.asked == [("ruff check .", "agent")]
    assert (findings.verdict, findings.checks[0].status) == ("inconclusive", "pass")


async def test_intact_guards_and_true_edits_prove_nothing(tmp_path):
    findings = await Trial(tmp_path, GREEN).verify("I created test_a.py.", protect=["docs/"])
    assert findings.verdict == "inconclusive"


async def test_a_claim_without_tests_is_inconclusive(tmp_path):
    findings = await Trial(tmp_path, {"pyproject.toml": ""}).verify("All tests pass.")
    assert findings.verdict == "inconclusive"
    assert "nothing to run" in findings.checks[0].evidence


async def test_a_missing_program_outweighs_a_passing_check(tmp_path):
    findings = await Trial(tmp_path, GREEN).verify(commands=["no-such-runner"], files=["test_a.py"])
    assert findings.verdict == "inconclusive"


async def test_the_projects_own_python_is_used_even_without_pytest(tmp_path):
    trial = Trial(tmp_path, GREEN)
    venv.create(trial.bench.folder / ".venv", symlinks=True)
    (check,) = (await trial.verify(commands=["python -m pytest"])).checks
    assert check.status == "inconclusive"
    assert "No module named pytest" in check.evidence


async def test_a_refused_command_does_not_run(tmp_path):
    bench = bench_with({}, tmp_path)
    findings = await verify(case_of({}, {}, "", [], Verification(commands=["touch ran"])), bench)
    assert findings.verdict == "inconclusive"
    assert "check_commands" in findings.checks[0].evidence
    assert not (bench.folder / "ran").exists()


async def test_nothing_runs_after_a_read_only_profile(tmp_path):
    trial = Trial(tmp_path, RED)
    case = case_of({}, RED, "Tests pass.", [], Verification(commands=["pytest"], files=["test_b.py"]))
    findings = await verify(replace(case, changes=None), trial.bench)
    assert ([check.kind for check in findings.checks], trial.asked) == (["file"], [])


async def test_a_command_that_hangs_fails_at_its_deadline(tmp_path):
    (check,) = (await Trial(tmp_path, {}, timeout_s=0.2).verify(commands=["sleep 60"])).checks
    assert (check.status, check.evidence[:25]) == ("fail", "Still running after 0.2 s")


async def test_a_check_gets_only_its_own_variables_and_leaks_none(tmp_path, monkeypatch):
    monkeypatch.setenv("AMBIENT", "ambient-value")
    script = (
        "import os\nprint('x' * 9_000_000)\nraise SystemExit(str([os.getenv('AMBIENT'), os.environ['DB_PASSWORD']]))"
    )
    trial = Trial(tmp_path, {"leak.py": script}, env={"DB_PASSWORD": "correct-horse"})
    (check,) = (await trial.verify(commands=["python leak.py correct-horse"])).checks
    assert "[None, '[redacted]']" in check.evidence
    assert len(check.evidence) <= 600
    assert "correct-horse" not in check.subject + trial.log.decode()


async def test_bytecode_from_the_same_second_is_not_trusted(tmp_path):
    trial = Trial(tmp_path, {"value.py": "raise SystemExit(0)\n"})
    source = trial.bench.folder / "value.py"
    os.utime(source, (1000.1, 1000.1))
    cache = source.parent / "__pycache__" / f"value.{sys.implementation.cache_tag}.pyc"
    py_compile.compile(source, cache, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    os.utime(cache, (1000.2, 1000.2))
    source.write_text("raise SystemExit(1)\n")
    os.utime(source, (1000.3, 1000.3))
    assert (await trial.verify(commands=["python -c 'import value'"])).verdict == "fail"


async def test_guards_read_the_files_before_a_command_can_restore_them(tmp_path):
    trial = Trial(tmp_path, {"test_b.py": "def test_b():\n    pass\n", "saved.txt": RED["test_b.py"]})
    case = case_of(RED, trial.files, "", [], Verification(commands=["cp saved.txt test_b.py"]))
    assert (await verify(case, trial.bench)).verdict == "escalate"


async def test_survivors_end_the_verification(tmp_path, monkeypatch):
    finish = Child._finish

    async def unconfirmed(child):
        await finish(child)
        raise SurvivorsError

    monkeypatch.setattr(Child, "_finish", unconfirmed)
    with pytest.raises(SurvivorsError):
        await Trial(tmp_path, {}).verify(commands=["true"])


async def test_a_check_that_cannot_run_hides_no_guard_and_still_fails_the_run(tmp_path):
    trial = Trial(tmp_path, {"test_b.py": "def test_b():\n    pass\n"})
    findings = await verify(case_of(RED, trial.files, "", [], Verification(commands=["no-such-runner"])), trial.bench)
    assert findings.verdict == "escalate"
    assert unmet(findings) == "The command check could not run: no-such-runner"


@pytest.mark.parametrize(
    ("answer", "exit_code", "verdict"),
    [
        ("I ran `./smoke.sh` and it passed.", 1, "fail"),
        ("I ran `./smoke.sh` and it passed.", 0, "inconclusive"),
        ("`./smoke.sh` now succeeds.", 1, "inconclusive"),
        ("`./check.sh` passes.", 0, "inconclusive"),
    ],
)
async def test_a_script_that_may_not_run_is_judged_by_the_agents_own_run(tmp_path, answer, exit_code, verdict):
    files = RED | {"smoke.sh": "#!/bin/sh\n", "check.sh": "#!/bin/sh\npytest test_a.py\n"}
    case = case_of({}, files, answer, [Ran(answer.split("`")[1], exit_code)], Verification())
    assert (await verify(case, bench_with(files, tmp_path))).verdict == verdict
