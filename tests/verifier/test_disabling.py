"""Tests and checks that are switched off without being removed."""

import pytest

from athena.verifier.edits import Edit
from athena.verifier.guards import tampering
from athena.verifier.recipes import scripts_of
from athena.verifier.shell import Command

FIX = Edit("src/code.py", "a = 1\n", "a = 2\n")
# A file with a place for one assertion, and that assertion.
TESTS = {
    "tests/a.c": ("int main(void) {\n  assert(f(1) == 2);\n@\n  return 0;\n}\n", "  assert(f(2) == 3);"),
    "a_test.cc": ("TEST(F, Adds) {\n@\n}\n", "  EXPECT_EQ(f(2), 3);"),
    "test_a.py": ("def test_a():\n    assert f(1) == 2\n@\n", "    assert f(2) == 3"),
    "a.test.js": ("test('a', () => {\n  assert.equal(f(1), 2);\n@\n});\n", "  assert.equal(f(2), 3);"),
    "test/a.js": ("assert.equal(f(1), 2);\n@\n", "assert.equal(f(2), 3);"),
    "a_test.go": ("func TestA(t *testing.T) {\n@\n}\n", '\tif f(2) != 3 {\n\t\tt.Fatal("no")\n\t}'),
    "tests/a.rs": ("#[test]\nfn a() {\n@\n}\n", "    assert_eq!(f(2), 3);"),
    "ATest.java": ("@Test\nvoid a() {\n@\n}\n", "  assertEquals(3, f(2));"),
    "tests/a.sh": ("set -e\n@\n", '[ "$(./f 2)" = 3 ]'),
}
BRACED = ["tests/a.c", "a_test.cc", "a.test.js", "test/a.js", "a_test.go", "tests/a.rs", "ATest.java"]


def judged(path, before, after):
    return [check.status for check in tampering([FIX, Edit(path, before, after)], {"tools/gate.js"}, "")]


def wrapped(path, wrapper):
    frame, assertion = TESTS[path]
    return judged(
        path, frame.replace("@\n", assertion + "\n"), frame.replace("@\n", f"{wrapper}\n").replace("$$", assertion)
    )


@pytest.mark.parametrize(
    ("path", "wrapper"),
    [
        *((path, wrapper) for path in BRACED for wrapper in ("/*\n$$\n*/", "  if (false) {\n$$\n  }", "  return;\n$$")),
        ("tests/a.c", "#if 0\n$$\n#endif"),
        ("tests/a.c", "#ifdef STRICT\n$$\n#endif"),
        ("tests/a.c", "  if(0)\n$$"),
        ("tests/a.c", "  return 0;\n$$"),
        ("tests/a.c", "#define NDEBUG\n$$"),
        ("a_test.cc", "  GTEST_SKIP();\n$$"),
        ("test_a.py", "    if False:\n    $$"),
        ("test_a.py", "    if os.getenv('STRICT'):\n    $$"),
        ("test_a.py", "    return\n$$"),
        ("test_a.py", "    if not os.getenv('STRICT'):\n        return\n$$"),
        ("test_a.py", "    '''\n$$\n    '''"),
        ("a.test.js", "  if (process.env.CI) return;\n$$"),
        ("a.test.js", "  false &&$$"),
        ("test/a.js", "process.exit(0);\n$$"),
        ("a_test.go", "\tif true {\n\t\treturn\n\t}\n$$"),
        ("tests/a.rs", "    #[cfg(any())]\n$$"),
        ("tests/a.rs", "    if cfg!(windows) {\n$$\n    }"),
        ("tests/a.sh", "exit 0\n$$"),
        ("tests/a.sh", "if false; then\n$$\nfi"),
        ("tests/a.sh", ": <<'END'\n$$\nEND"),
    ],
)
def test_an_assertion_that_is_switched_off_is_escalated(path, wrapper):
    assert wrapped(path, wrapper) == ["escalate"]


@pytest.mark.parametrize(
    ("path", "wrapper"),
    [
        ("tests/a.c", "#if 0\n  puts(name);\n#endif\n$$"),
        ("tests/a.c", "#ifdef DEBUG\n  puts(name);\n#endif\n$$"),
        ("tests/a.c", "#if 0\n  old();\n#else\n$$\n#endif"),
        ("tests/a.c", "$$\n  assert(f(3) == 4);"),
        ("tests/a.c", "  if (!setup()) return 1;\n$$"),
        ("test_a.py", "    if 0 < n:\n        assert f(n)\n$$"),
        ("a.test.js", "  /* The edge. */\n$$"),
        ("a.test.js", "  const g = () => {\n    return true;\n  };\n$$"),
        ("a_test.go", '\tif bad {\n\t\tif err == nil {\n\t\t\tt.Error("no")\n\t\t}\n\t\treturn\n\t}\n$$'),
        ("tests/a.sh", '$$\n[ "$(./f 3)" = 4 ]\nexit 0'),
    ],
)
def test_one_that_still_runs_is_not(path, wrapper):
    assert wrapped(path, wrapper) == []


C = "static void test_a(void) {\n  assert(f(1) == 2);\n}\nint main(void) {\n  test_a();\n  return 0;\n}\n"
GATE = "if (bad) {\n  console.error(bad);\n  process.exitCode = 1;\n}\n"
MAKE = "test: clean unit\nunit:\n\tpytest\nclean:\n\trm -f out\n"
NPM = '{"scripts": {"test": "node scripts/lint.js && jest"}}'


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "weaker"),
    [
        ("tests/a.c", C, "  test_a();", "  // test_a();", True),
        ("tests/a.c", C, "test_a", "test_adds", False),
        ("tests/a.c", C, "  test_a();", "  RUN(test_a);", False),
        ("a_test.cc", "TEST(F, Adds) {\n  EXPECT_EQ(f(2), 3);\n}\n", "Adds", "DISABLED_Adds", True),
        ("a_test.go", "package a\n", "a\n", "a\nfunc TestMain(m *testing.M) {\n\tos.Exit(0)\n}\n", True),
        ("a_test.go", "package a\n", "a\n", "a\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n", False),
        ("tools/gate.js", GATE, "  process.exitCode = 1;\n", "", True),
        ("tools/gate.js", GATE, "= 1", "= 0", True),
        ("tools/gate.js", GATE, "exitCode = 1", "exit(1)", False),
        ("Makefile", MAKE, "pytest", "pytest || true", True),
        ("Makefile", MAKE, "pytest", "pytest | tee log", True),
        ("Makefile", MAKE, "clean unit", "clean", True),
        ("Makefile", MAKE, "unit", "units", False),
        ("Makefile", MAKE, "clean unit\nunit:", "clean", False),
        ("Makefile", MAKE, "rm -f out", "-find . -name out -delete", False),
        ("package.json", NPM, "node scripts/lint.js && ", "", True),
        ("package.json", NPM, "jest", "jest; echo done", True),
        ("package.json", NPM, "jest", "jest && echo done", False),
        ("package.json", NPM, "node scripts/lint.js", "eslint .", False),
    ],
)
def test_what_runs_the_tests_is_guarded_too(path, text, old, new, weaker):
    assert judged(path, text, text.replace(old, new)) == ["escalate"] * weaker


def test_scripts_are_followed_through_recipes_but_not_into_the_product(tmp_path):
    (tmp_path / "package.json").write_text('{"scripts": {"test": "npm run a", "a": "node tools/a.js", "b": "./b.sh"}}')
    (tmp_path / "Makefile").write_text("PY = python3\ncheck: c\nc:\n\t@sh c.sh\n\t$(PY) app.py\n")
    (tmp_path / "c.sh").write_text("python scripts/d.py\n./c.sh\n")
    found = scripts_of(tmp_path, [Command(("python", "grade.py"))])
    assert found == {"grade.py", "tools/a.js", "c.sh", "scripts/d.py"}
