import sys

from harness.p0_gate import Check, passes


def python(code):
    return [sys.executable, "-c", code]


def test_a_failed_check_shows_its_whole_output(capsys):
    assert not passes(Check("lint", python("print('first'); exit('second')")))
    output = capsys.readouterr().out
    assert all(text in output for text in ("first", "second", "FAIL lint"))


def test_passing_tests_show_only_their_closing_line(capsys):
    assert passes(Check("tests", python("print('...'); print('3 passed in 1s')"), shows_closing_line=True))
    assert capsys.readouterr().out.startswith("3 passed in 1s\nPASS tests")


def test_a_skip_fails_a_check_that_may_not_skip():
    assert not passes(Check("real", python("print('2 passed, 1 skipped in 1s')"), may_skip=False))


def test_a_missing_program_fails_its_check(tmp_path):
    assert not passes(Check("absent", [str(tmp_path / "absent")]))
