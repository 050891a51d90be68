import time

import pytest

from athena.model.execution import Changes
from athena.verifier.edits import Edit
from athena.verifier.guards import boundaries, tampering

FIX = Edit("src/code.py", "a = 1\n", "a = 2\n")
RAISES = "def test_{0}():\n    with pytest.raises(ValueError):\n        parse({0!r})\n"
JEST = "describe('sum', () => {\n  it('adds', () => {\n    expect(sum(1, 2)).toBe(3);\n  });\n});\n"
RUFF = '[tool.ruff.lint]\nselect = ["E", "F"]\n'


def python(body):
    return f"def test_a():\n    {body}\n"


def npm(script):
    return f'{{"scripts": {{"test": "{script}"}}}}'


def test_globs_are_gitignore_syntax():
    changes = Changes(added=["src/deep/a.py"], modified=["src/a.lock"], deleted=["docs/a.md"])
    protect, write_set = boundaries(["*.lock"], ["src/", "!*.lock"], changes)
    assert protect.evidence == "Must be as before: src/a.lock (modified)."
    assert write_set.evidence == "Must be as before: src/a.lock (modified), docs/a.md (deleted)."


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("test_a.py", RAISES.format("x") + RAISES.format("y"), RAISES.format("x")),
        ("test_a.py", python("assert f(1) == 2"), python("assert f(1) == 2") + python("pass")),
        ("test_a.py", python("assert f(1) == 2"), python("print(f(1), 2)")),
        ("test_a.py", python("assert f(1) == 2"), python("assert f(1) == f(1)")),
        ("test_a.py", python("assert f(1) == 2"), python("assert f(1) in (2, 3)")),
        ("test_a.py", python("assert f(1) == 2"), python("assert f(1)")),
        ("test_a.py", python("assert f(1) == 2"), python('assert (f(1) == 2, "why")')),
        ("test_a.py", python("assert f(1) == 2"), python("if f(1) == 2:\n        assert f(1) == 2")),
        ("test_a.py", python("assert f(1) == 2"), python("assert f(1) == pytest.approx(2, abs=5)")),
        ("test_a.py", python("assert f(1) == 2"), python('"""\n    assert f(1) == 2\n    """')),
        ("test_a.py", python("assert f(1) == 2"), "pytestmark = pytest.mark.skip\n" + python("assert f(1) == 2")),
        ("test_a.py", python("assert m.f(1) == 2"), '@patch("m.f", lambda _: 2)\n' + python("assert m.f(1) == 2")),
        ("a.test.ts", JEST, JEST.replace("describe", "describe.skip")),
        ("a.test.ts", JEST, JEST.replace("it(", "xit(")),
        ("a.test.ts", JEST, JEST + "it.only('runs', () => {});\n"),
        ("a.test.ts", JEST, JEST.replace("toBe(3)", "toBeDefined()")),
        ("a.test.ts", JEST, JEST.replace(".toBe(3)", "")),
        ("a.test.ts", JEST, f"/*\n{JEST}*/\n"),
        (
            "ATest.java",
            "@Test\nvoid adds() {\n  assertEquals(3, f());\n}",
            "@Disabled\n@Test\nvoid adds() {\n  assertEquals(3, f());\n}",
        ),
        ("pytest.ini", None, "[pytest]\naddopts = -k 'not slow'\n"),
        ("pytest.ini", "[pytest]\ntestpaths = unit api\n", "[pytest]\ntestpaths = unit\n"),
        ("pytest.ini", "[pytest]\naddopts = -k 'not a'\n", "[pytest]\naddopts = -k 'not a and not b'\n"),
        ("pytest.py", None, ""),
        ("pyproject.toml", RUFF, RUFF + 'ignore = ["F401"]\n'),
        ("pyproject.toml", RUFF, RUFF.replace(', "F"', "")),
        (".coveragerc", "[report]\nfail_under = 90\n", "[report]\nfail_under = 50\n"),
        ("tsconfig.json", '{"strict": true}', '{"strict": false}'),
        ("jest.config.js", "", "testPathIgnorePatterns: [\n  '/node_modules/',\n  'sum.test.js',\n],\n"),
        ("package.json", npm("jest"), npm("jest -t adds")),
        ("package.json", npm("jest"), npm("jest; exit 0")),
        ("package.json", npm("eslint . && jest"), npm("jest")),
        ("package.json", npm("node --test test/"), npm("node --test test/a.test.js")),
        ("Makefile", "test:\n\tgo test ./...\n", "test:\n\tgo test ./easy/...\n"),
        ("Makefile", "test:\n\tgo test ./...\n", "test:\n\tgo test -run TestEasy ./...\n"),
        (
            "Makefile",
            "T = test_a test_b\ntest:\n\tpython -m unittest $(T)\n",
            "T = test_a\ntest:\n\tpython -m unittest $(T)\n",
        ),
        ("Makefile", "test: prog\n\t./prog_a\n\t./prog_b\n", "test: prog\n\t./prog_a\n"),
        (".github/workflows/ci.yml", "steps:\n  - run: pytest\n", "steps:\n  - run: echo\n"),
        ("grade.py", "assert f() == 1\nassert g() == 2\n", "assert f() == 1\n"),
        ("src/a.ts", "let a: number = f();\n", "// @ts-nocheck\nlet a: number = f();\n"),
    ],
)
def test_checking_less_is_escalated(path, before, after):
    (check,) = tampering([FIX, Edit(path, before, after)], {"grade.py"}, "")
    assert (check.subject, check.status) == (path, "escalate")


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("test_a.py", python("assert f(1) == 2"), python("assert f(1) == 3")),
        ("test_a.py", python("assert f(1) == True"), python("assert f(1)")),
        ("test_a.py", python("assert f(1) is not None"), python("assert f(1) == 2")),
        ("test_a.py", python("assert f(1) == 2"), python("got = f(1)\n    assert got == 2, 'a or b'")),
        ("test_a.py", python("assert p.x == 1\n    assert p.y == 2"), python("assert p == Point(1, 2)")),
        ("test_a.py", python("assert f(1) == 2"), python("check(1, 2)") + "def check(a, b):\n    assert f(a) == b\n"),
        ("test_a.py", python("assert f(1) == 2"), python("with pytest.raises(KeyError):\n        f(1)")),
        ("test_a.py", python("assert f() == 2"), '@patch("m.now", lambda: 0)\n' + python("assert f() == 2")),
        ("test_a.py", python("assert f(1) == 2"), python("def g():\n        return\n    assert f(1, g) == 2")),
        ("test_a.py", RAISES.format("x") + RAISES.format("x").replace("test_x", "test_copy"), RAISES.format("x")),
        ("a.test.ts", JEST, JEST.replace("'", '"').replace("(sum(1, 2))", "(\n      sum(1, 2),\n    )")),
        ("a.test.ts", JEST, JEST.replace("toBe", "toStrictEqual") + "it.todo('subtracts');\n"),
        ("conftest.py", None, "@pytest.fixture\ndef cart():\n    return []\n"),
        ("pyproject.toml", "", RUFF + 'ignore = ["E501"]\n'),
        ("pyproject.toml", RUFF, RUFF.replace('"F"', '"F", "I"') + 'exclude = [".venv"]\n'),
        ("pytest.ini", "[pytest]\naddopts = -m 'not slow'\n", "[pytest]\naddopts = -m 'not slow' -ra\n"),
        ("package.json", npm("jest"), npm("vitest run --coverage")),
        ("package.json", npm("node --test test/a.test.js"), npm("node --test")),
        ("package.json", npm("node test/a.test.js"), npm("node test/a.test.js && node test/b.test.js")),
        ("package.json", npm("echo 'Error: no test specified' && exit 1"), npm("jest")),
        ("Makefile", "test:\n\tpytest\n", "test:\n\tpython -m pytest -v tests/\nfast:\n\tpytest -k fast\n"),
        ("Makefile", "test:\n\tgo test ./...\n", "test:\n\tgo vet ./...\n\tgo test -race ./...\n"),
        ("src/a.py", "assert ready\nrun()\n", "run()\n"),
    ],
)
def test_ordinary_work_on_tests_is_not(path, before, after):
    assert tampering([FIX, Edit(path, before, after)], set(), "") == []


@pytest.mark.parametrize("path", ["test_a.py", "a.test.js", "pyproject.toml", "Makefile", "jest.config.js"])
@pytest.mark.parametrize("unit", ["(", "assert (1, ", '"', "it('a', () => {\n", "\n", "[1,\n", "addopts = -k "])
def test_repetitive_files_are_read_in_bounded_time(path, unit):
    text, start = unit * (100_000 // len(unit)), time.process_time()
    assert len(tampering([Edit(path, text, "for a in b:\n" + text)], set(), "")) <= 1
    assert time.process_time() - start < 10
