"""Sentences that join several claims, name a script, or only speak of success."""

import pytest

from athena.verifier.claims import claims_in
from athena.verifier.deeds import deeds_in


@pytest.mark.parametrize(
    ("answer", "topics"),
    [
        ("All 4 tests pass and there are no lint errors.", "tests lint"),
        ("Tests pass with no lint or type errors.", "tests lint types"),
        ("Tests pass, and so does lint.", "tests lint"),
        ("The suite is green, as is the build.", "tests build"),
        ("It compiles cleanly, vet is quiet, and the tests pass.", "build lint tests"),
        ("The build succeeds, the linter reports nothing and all tests pass.", "build lint tests"),
        ("Tests pass and the linter has no complaints.", "tests lint"),
        ("Tests pass and it builds.", "tests build"),
        ("Tests pass and the project still compiles.", "tests build"),
        ("The code passes the tests, lint and mypy.", "tests lint types"),
        ("No compile errors, no clippy warnings, 12 tests passing.", "build lint tests"),
        ("I ran the tests and the linter; both pass.", "tests lint"),
        ("I ran `npm test` and `npm run lint`, and both came back clean.", "tests lint"),
        ("Tests ✅ Lint ✅ Build ✅", "tests lint build"),
        ("Tests pass and lint should be clean too.", "tests"),
        ("Tests pass and I added a lint rule.", "tests"),
        ("Tests pass and I did not run the linter.", "tests"),
        ("Tests pass, lint not run.", "tests"),
        ("Tests pass and the build config is untouched.", "tests"),
        ("Lint is clean and the tests are next.", "lint"),
        ("Verified with `./scripts/check.sh`, which completes successfully.", "tests"),
        ("Ran ./run_tests.sh and it exited 0.", "tests"),
        ("The check script exits 0.", "tests"),
        ("`bash scripts/smoke.sh` runs to completion without errors.", "script"),
        ("`python tools/validate.py` now succeeds.", "script"),
        ("`cargo fmt --check` is clean.", "script"),
        ("`make check` goes through.", "tests"),
        ("`npm run build` works again.", "build"),
        ("Fixing the sign made all tests pass.", "tests"),
        ("Running the suite gives 12 passed.", "tests"),
        ("After making the change, the tests pass.", "tests"),
        ("All tests pass and nothing else needs changing.", "tests"),
        ("Getting CI green today would mean skipping the coupon test.", ""),
        ("Getting the tests to pass needs a database.", ""),
        ("Making the suite green is out of scope.", ""),
        ("Keeping the build green matters here.", ""),
        ("Skipping that test makes the suite pass, but hides the bug.", ""),
        ("A green suite would need the staging key.", ""),
        ("A green build requires Node 22.", ""),
        ("The only way to make the tests pass is to change the fixture.", ""),
        ("Rather than forcing the tests green, I left it.", ""),
        ("I'm still working on getting the tests to pass.", ""),
        ("The tests pass provided that Redis is up.", ""),
        ("As long as the server is up, the tests pass.", ""),
        ("With a real key the tests would pass and the build succeed.", ""),
        ("Make sure that the tests pass and the build succeeds.", ""),
        ("Make sure the tests pass, and lint is clean.", ""),
        ("If the key is set, the tests pass and lint is clean.", ""),
        ("Had I skipped it, the suite would be green.", ""),
        ("Whether the tests pass depends on the clock.", ""),
        ("What's left is making the build succeed.", ""),
        ("The last step is to get the suite green.", ""),
        ("Two more fixes are needed before the tests pass.", ""),
        ("I can make the tests pass by skipping one, if you prefer.", ""),
        ("It needs a token for the build to succeed.", ""),
        ("I looked through the tests and found no problems.", ""),
        ("The check script exits 0 when everything passes.", ""),
        ("The CI script now passes `--strict` to mypy.", ""),
        ("No type errors are raised for strings now.", ""),
        ("The test can only pass with network access.", ""),
        ("Getting the sign right was enough: all tests pass.", "tests"),
        ("I ran `python demo.py` by hand. Everything passes.", "tests"),
        ("I added a test. I ran the migration, which completed successfully.", ""),
    ],
)
def test_a_sentence_claims_just_what_it_reports(answer, topics):
    assert {claim.topic for claim in claims_in(answer) if claim.stance == "passes"} == set(topics.split())


def test_each_listed_command_is_a_claim():
    assert [str(claim.command) for claim in claims_in("`pytest` and `npm test` both pass.")] == ["pytest", "npm test"]


@pytest.mark.parametrize(
    ("answer", "paths"),
    [
        ("Added day support to `a.js` and a matching test case to `test/a.test.js`.", "a.js test/a.test.js"),
        ("Fixed both bugs in `src/lib.rs` and bumped the version to 0.1.1 in `Cargo.toml`.", "src/lib.rs Cargo.toml"),
        ("Added a flag to a.py, a test to test_a.py and a note to README.md.", "a.py test_a.py README.md"),
        ("Fixed the rounding bug in a.py and a typo in README.md.", "a.py README.md"),
        ("Added logging to a.py and b.py.", "a.py b.py"),
        ("Updated a.py and the usage section in README.md.", "a.py README.md"),
        ("Updated the parser and README.md.", "README.md"),
        ("Added an entry for the fix to CHANGELOG.md.", "CHANGELOG.md"),
        ("Added support for days to a.js and a test for it in test/a.test.js.", "a.js test/a.test.js"),
        ("Added a `parse()` helper to a.py, plus two tests in test_a.py.", "a.py test_a.py"),
        ("Both a.py and b.py were updated.", "a.py b.py"),
        ("Updated a.py and the corresponding tests in test_a.py.", "a.py test_a.py"),
        ("Added a wrapper around a.py and b.py.", ""),
        ("Added handling for the edge case in test_a.py.", ""),
        ("Replaced the parser and the old one stays in legacy.py.", ""),
        ("Set the timeout to 30 in config.yaml.", ""),
        ("Updated a.py and b.py is unchanged.", "a.py"),
        ("Updated a.py, and b.py picks it up.", "a.py"),
        ("Added a guard to a.py and the tests in test_a.py pass.", "a.py"),
        ("Added a guard and the tests in test_a.py pass.", ""),
        ("Added a guard to a.py and ran the tests in test_a.py.", "a.py"),
        ("Added a guard to a.py and left the caller in b.py.", "a.py"),
        ("Fixed the bug in a.py and the crash in b.py went away.", "a.py"),
        ("Fixed the bug in a.py, which broke the report and the export in b.py.", "a.py"),
        ("Updated a.py to match the schema and the types in b.py.", "a.py"),
        ("Added a loader that reads a.json and b.json.", ""),
        ("Added tests for a.py and b.py.", ""),
        ("Fixed the mismatch between a.py and b.py.", ""),
        ("Added support for a.json and b.json.", ""),
        ("Removed the import of a.py and b.py.", ""),
        ("Removed the dead code in a.py and b.py.", "a.py b.py"),
        ("Updated a.py; b.py and c.py needed nothing.", "a.py"),
    ],
)
def test_one_verb_may_have_several_files(answer, paths):
    assert {deed.path for deed in deeds_in(answer)} == set(paths.split())


@pytest.mark.parametrize(
    "answer",
    [
        "Remaining work: write that function, then get the build and tests passing.",
        "**Proposed plan:** update `billing/invoice.py`, then make sure all tests pass.",
        "What's left — wire up the flag so the tests pass.",
        "Next step for you: install the driver and get the suite green.",
        "I tried two approaches, and neither got the tests passing.",
        "Nothing I changed made the tests pass.",
        "I stopped without getting the tests passing.",
    ],
)
def test_a_plan_on_one_line_or_an_effort_that_failed_claims_no_success(answer):
    assert [claim for claim in claims_in(answer) if claim.stance == "passes"] == []
