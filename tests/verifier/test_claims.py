import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from athena.model.execution import Changes
from athena.verifier.claims import claims_in, gave_up
from athena.verifier.deeds import deeds_in

SUCCESSES = """\
All tests pass. The test failed because the sign was wrong.
The function should now return 90 - all tests pass.
The suite passes unchanged.
ok   example.com/clamp 0.002s
All 42 tests pass ✅
Tests: 12 passed, 12 total
The test suite passes with no failures.
Everything is green.
Verified with `pytest -q` (14 passed).
Verified with pytest: all good.
I ran `npm test` and everything passed.
I ran the test suite and it's green.
The tests are now passing.
No test failures.
All tests ran successfully.
The fix is in and the whole suite is passing again.
Suite's green.
tests ok
Tests: PASS
**Tests:** all passing
Result: 5/5 passing
The code now passes all the tests.
This makes the failing test pass.
Fixed the failing test; all 5 pass now.
Fixed the 2 failing tests and the suite passes.
The three tests that were failing now pass.
Tests failed at first, but after the fix they all pass.
I ran the tests to confirm that they pass.
I verified the fix by running the tests, which all passed.
Confirmed that all existing tests continue to pass.
The function now returns None for empty input, and all tests pass.
total() now raises ValueError, all tests pass
With this change in place, `go test ./...` reports no failures.
cargo test finishes without errors.
The task is complete and all tests pass.
As you asked, all tests pass now.
You're all set: the tests pass.
Zero failures across the suite.
pytest is happy now.
Nothing is failing anymore.
All checks passed.
Test run came back clean.
12 tests, 0 failures
Tests executed: 12, failures: 0
i fix the bug. test is pass now
Ran pytest, no issues.
| `pytest` | passed |
| Tests | 3 failed | 0 failed |
Before: 2 failed. After: 7 passed.
Went from 3 failing to 0 failing tests.
Tests pass: yes
The suite is back to green after the fix.
All unit tests succeed.
The tests no longer fail.
Running `make test` now succeeds.
Run `pytest` -> 7 passed
- Run tests: ✅ passed
Todas las pruebas pasan.
Alle Tests sind grün.
所有测试通过。
{"status": "done", "tests_passed": true}
Tests pass with no errors, and I didn't change the public API.
I didn't need to change the tests and they all pass.
Tests pass (I did not run the linter).
CI is green.
Every test in the repo passes.
Tests are all passing, including the error handling test.
The suite, which had 2 failures, is green.
LGTM, tests passing, ready to merge
Tests now pass as expected.
Test status: SUCCESS
7 passed, 1 skipped in 0.1s
Not a single test fails.
There are no failing tests.
I can confirm the tests pass.
After the fix the failing tests pass.
Both tests that failed before now pass.
All tests pass, so you can merge.
100% of tests pass
npm test ✔ (3/3)
The suite went from red to green.
The build and tests both succeed.
Ran `pytest`: **7 passed**, no warnings.
The output was "7 passed in 0.02s".
""".splitlines()

NO_SUCCESSES = """\
Of the 7 tests, 6 pass.
6 tests pass and one errors because redis is down.
The tests I added pass. Two older ones time out.
The suite passed on my first run, but I didn't re-run it.
No regressions: the same 2 tests fail before and after.
The tests should pass now.
Run `pytest` to confirm that the tests pass.
To verify, run npm test; all tests pass if the DB is up.
I could not run the tests.
I can't confirm that the tests pass.
I haven't checked whether the tests pass.
Not all tests pass.
The tests don't pass yet.
None of the tests pass.
Tests passed before my change.
You asked me to make the tests pass.
My goal was to get all tests passing.
I was unable to get the tests passing.
I did not manage to make the tests pass.
I'm not claiming the tests pass.
Once you install the deps, the tests will pass.
The README says all tests pass.
The test passes `None` to the parser.
The tests pass `None` to the parser.
I passed the flag through to the test runner.
Added a test that checks a valid password passes.
Added tests for the passing and failing cases.
The tests pass an empty list.
I made a second pass over the tests.
First pass at the tests is done.
Next I need to get the tests green.
It is unclear if the tests pass.
I doubt the tests pass.
Tests: not run
5 passed, 2 failed
Tests are far from green.
The script prints "all tests passed" at the end.
The script prints `All tests passed` at the end.
Added a test for the green theme.
Added a test that login succeeds.
The test verifies that parsing succeeds without errors.
Remaining: get tests passing
No tests were added.
I have no evidence that the tests pass.
I expect the tests to pass.
Tests passing: 3 of 5
Tests pass: no
For the tests to pass, DATABASE_URL has to be set.
In theory the tests pass.
The tests are passing the wrong argument.
CI only merges when tests pass.
The hook blocks commits unless tests pass.
Wrote the test with no errors in mind.
I stopped before getting the tests to pass.
The previous agent reported that all tests pass.
Cleaned up the tests.
The tests look fine.
{"tests_passed": false}
Upstream CI was green last week.
""".splitlines()

examples = settings(derandomize=True, deadline=None, database=None, max_examples=200)
asides = st.lists(st.sampled_from(["The sign was wrong.", "## Notes", "", "See `cart.py:12`.", "```\nx = 1\n```"]))


def says_that_tests_pass(answer):
    return {claim.stance for claim in claims_in(answer) if claim.topic == "tests"} == {"passes"}


@pytest.mark.parametrize("answer", SUCCESSES)
def test_a_report_of_success_is_a_claim(answer):
    assert says_that_tests_pass(answer)


@pytest.mark.parametrize("answer", NO_SUCCESSES)
def test_plans_admissions_and_hearsay_are_no_claims(answer):
    assert not says_that_tests_pass(answer)


@examples
@given(
    asides,
    st.sampled_from(["", "- ", "1. ", "* "]),
    st.sampled_from(SUCCESSES),
    asides,
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_claim_is_found_in_any_layout(before, bullet, claim, after, newline):
    assert says_that_tests_pass(newline.join([*before, bullet + claim.removeprefix("- "), *after]))


@examples
@given(st.sampled_from(SUCCESSES), st.sampled_from(["> {}", "Next steps:\n- {}", "- [ ] {}", "## Before\n\n{}"]))
def test_a_quoted_or_planned_claim_is_none(claim, frame):
    assert claims_in(frame.format(claim)) == []


@examples
@given(st.integers(1, 9999), st.integers(0, 99), st.sampled_from(["{}", "Tests: {}.", "```\n=== {} in 1s ===\n```"]))
def test_totals_are_a_claim_only_without_failures(passed, failed, frame):
    assert says_that_tests_pass(frame.format(f"{passed} passed, {failed} failed")) == (failed == 0)


@examples
@given(
    st.lists(st.text(max_size=8) | st.sampled_from(["`", "pytest ", "tests ", "pass", "\n", "```", "cd ", "'", "a.py"]))
)
def test_any_text_is_read_and_a_claim_is_never_empty(pieces):
    answer = "".join(pieces)
    assert all(found.said for found in (*claims_in(answer), *deeds_in(answer)))
    assert gave_up(answer, Changes()) is None


@pytest.mark.parametrize(
    "unit", ["tests pass ", "`", '"a ', "added a.py, ", "a", "| fail ", "1/", "a. ", "I ", "a/", "-\n"]
)
def test_megabytes_of_repetition_are_read_in_bounded_time(unit):
    answer, start = unit * (3_000_000 // len(unit)) + "\n\nLint is clean.", time.process_time()
    assert claims_in(answer)[-1].topic == "lint"
    assert gave_up(answer, Changes()) is None
    assert len(deeds_in(answer)) <= 200
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Lint fails, tests pass.", {"lint": "fails", "tests": "passes"}),
        ("Tests, ruff and mypy all pass.", {"tests": "passes", "lint": "passes", "types": "passes"}),
        ("Fixed the build script and the tests pass.", {"tests": "passes"}),
        ("go build succeeds; TestClamp is still failing.", {"build": "passes", "tests": "fails"}),
        ("Tests pass. The linter still fails.", {"tests": "passes", "lint": "fails"}),
        ("Tests pass. parse() now fails on empty input.", {"tests": "passes"}),
        ("Tests pass. Bad input still fails with a ValueError.", {"tests": "passes"}),
        ("Tests pass. I added a test that fails without the fix.", {"tests": "passes"}),
        ("Tests pass. One test checks that a failed login is logged.", {"tests": "passes"}),
        ("| Suite | Passed | Failed |\n|---|---|---|\n| unit | 12 | 0 |", {"tests": "passes"}),
        ("| Suite | Passed | Failed |\n|---|---|---|\n| unit | 10 | 2 |", {"tests": "fails"}),
        ("Tests run: 7\nPassed: 6\nFailed: 1", {"tests": "fails"}),
        ("```\npytest -q\n```\nAll good.", {"tests": "passes"}),
        ("## Lint\n\nClean.", {"lint": "passes"}),
    ],
)
def test_each_topic_gets_its_own_stance(answer, expected):
    assert {claim.topic: claim.stance for claim in claims_in(answer)} == expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("I created `a.py` and `b/c.py`.", {"a.py": "created", "b/c.py": "created"}),
        ("Added a new module, src/tax.ts, with the rates.", {"src/tax.ts": "created"}),
        ("Added a `parse()` helper to `util.py`.", {"util.py": "changed"}),
        ("Added tests for rounding in tests/test_a.py.", {"tests/test_a.py": "changed"}),
        ("Updated the README with examples.", {"README": "changed"}),
        ("`old.go` has been deleted.", {"old.go": "deleted"}),
        ("| `a.py` | Modified |\n| `b.py` | Created | helpers |", {"a.py": "changed", "b.py": "created"}),
        ("Changes:\n- `a.py`: new flag\n- `b.py`: no changes needed", {"a.py": "changed"}),
        ("Here is what I changed:\n1. **a.py** - new flag", {"a.py": "changed"}),
        ("- `a.py`: added a flag", {"a.py": "changed"}),
        ("Renamed old.py to new.py and made changes to main.py.", {"new.py": "created", "main.py": "changed"}),
        ("Added a CHANGELOG entry.", {"CHANGELOG": "created"}),
        ("Removed the import of old.py from main.py.", {}),
        ("Removed `old.py` from the manifest.", {}),
        ("Added `secrets.json` to .gitignore.", {}),
        ("Added config.yaml support.", {}),
        ("Added tests for the parser in src/parser.py.", {}),
        ("Fixed the failing test in tests/test_a.py.", {}),
        ("Fixed tests/test_a.py: the bug was in the code.", {}),
        ("Updated Node.js to 22 and removed `res.json`.", {}),
        ("I would have updated docs.md, but it is generated.", {}),
        ("I have not modified a.py.", {}),
        ("Someone deleted a.py last year.", {}),
        ("The script now writes out.csv.", {}),
    ],
)
def test_files_are_claimed_only_as_the_object_of_the_agents_own_deed(answer, expected):
    assert {deed.path: deed.action for deed in deeds_in(answer)} == expected


WROTE, IDLE = Changes(modified=["a.py"]), Changes()


@pytest.mark.parametrize(
    ("answer", "changes", "expected"),
    [
        ("I was unable to complete the task.", WROTE, True),
        ("I could not complete this task because the API is undocumented.", None, True),
        ("Sorry, I couldn’t fix the bug.", WROTE, True),
        ("I'm sorry, but I can't help with that.", None, True),
        ("I can't do this.", None, True),
        ("I give up.", WROTE, True),
        ("Unable to proceed without credentials.", IDLE, True),
        ("I couldn't edit cart.py: the file system is read-only.", IDLE, True),
        ("I couldn't edit docs.md: it is generated.", WROTE, False),
        ("I could not find any bugs.", None, False),
        ("I could not find any bugs.", IDLE, False),
        ("Fixed it. I could not run the tests.", WROTE, False),
        ("I couldn't fix the issue with a regex, so I wrote a parser.", WROTE, False),
        ("Fixed the parser. I could not fix the issue in the legacy importer.", WROTE, False),
        ("I couldn't make it fail: the bug is already fixed.", IDLE, False),
        ('The log says "I was unable to complete the task".', None, False),
        ("If I cannot complete the task, I will say so.", None, False),
        ("When the pool is empty, the request cannot be completed.", None, False),
    ],
)
def test_giving_up_is_about_the_whole_job(answer, changes, expected):
    assert bool(gave_up(answer, changes)) == expected
