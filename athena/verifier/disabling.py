"""Finds tests that are still there, and no longer run or no longer count."""

import re
from collections.abc import Iterator

from athena.verifier.edits import is_test
from athena.verifier.testcode import C_FILES, Block, is_assertion

_NEVER = r"(False|false|0|None|null|! ?(true|1)|not True|1 ===? [02]|0 ===? 1|cfg!\(any\(\)\))"
_DISABLES = {
    "is now skipped": re.compile(
        r"\bmark\.(skip|xfail)|pytest\.(skip|xfail|importorskip)\(|^@(unittest\.)?(skip|expectedFailure)"
        r"|\b[sS]kipTest\b"
        r"|\b(it|test|describe|suite|t|this|ctx)\.(skip|todo|failing|fails)\b|^x(it|test|describe)\b"
        r"|\b(skip|todo): ?(true|\")"
        r"|\bDISABLED_|\b(GTEST_SKIP|TEST_IGNORE)|\bassume(True\(false|False\(true)|^#\[cfg_attr\(.*\bignore\b"
        r"|\bt\.Skip|^#!?\[(ignore|cfg\((any\(\)|not\(test|feature|FALSE|false))|^@(Disabled|Ignore)"
        r"|^// ?(go:|\+)build|__test__ = False"
    ),
    "now expects to fail": re.compile(r"^#\[should_panic\]"),
    "now has code that never runs": re.compile(
        rf"^(if|while) ?\(?{_NEVER}\)?( ?[:{{]|$| (and|&&) |(?<=\)) )"
        r"|^(false|0) && |^for \w+ in (\[\]|\(\)|range\(0\)|0\.\.0\b)"
        r"|^# ?define (NDEBUG|assert\()|\b(os\._exit|sys\.exit|process(\.|::)exit|os\.Exit)\(0?\)"
    ),
}
_WRAPS = {
    "now asserts only under a condition": re.compile(r"^# ?if|^if[ (](?!.*\b(t\.|return|__name__|raise|throw))"),
    "now hides its failures": re.compile(
        r"^except( \(?(AssertionError|Exception|BaseException)\b.*)?:|\bcatch ?[({]|\brecover\(\)|catch_unwind"
        r"|suppress\((AssertionError|Exception|BaseException)"
    ),
}
_LEAVES = re.compile(
    r"(if\b.*[:){] ?)?(continue|return( None| undefined| Ok\(\(\)\)| done\(\)| Promise\.resolve\(\))?);?( ?})?"
)
_LEAVES_C = re.compile(r"(if\b.*[){] ?)?(continue|return( 0| EXIT_SUCCESS)?|exit\((0|EXIT_SUCCESS)\));?( ?})?")
_INCIDENTAL = re.compile(r"(f?print\w*!?|puts|(console|log\w*|os|shutil|fs)\.\w+|t\.Logf?)\((?!0\))|# ?include")
_REPORTS = re.compile(r"\bt\.(Error|Fatal|Fail)|\bfail\(")


def switched_off(old: Block, now: Block) -> Iterator[str]:
    # A condition or a handler is suspect only around assertions that were there already.
    same = bool(now.assertions) and set(now.assertions) <= set(old.assertions)
    wraps = _WRAPS if same and old.is_test else {}
    for what, pattern in (_DISABLES | wraps).items():
        if len(marks := _marks(now, pattern)) > len(_marks(old, pattern)):
            yield f"{what}: {marks[-1]}"
    known = set(old.assertions)
    if old.is_test and _unreached(now, known) & (known - _unreached(old, known)):
        yield "now returns before its assertions."
    elif _returns_at_once(now) and not _returns_at_once(old) and (known or now.lines[0].startswith("describe")):
        yield "now returns at once."


def no_longer_called(before: dict[str, Block], after: dict[str, Block]) -> Iterator[tuple[str, str]]:
    """In C a test runs only if it is called, and in Go only if TestMain, where there is one, runs it."""
    for name in sorted(_mentioned(before) - _mentioned(after)):
        if (test := after.get(name)) and test.is_test:
            yield test.path, f"{name} is no longer called."
    main = after.get("TestMain")
    if main and main.path.endswith(".go") and not any(re.search(r"\.Run\(\)|\(m[,)]", line) for line in main.lines[1:]):
        yield main.path, "TestMain does not run the tests."


def _marks(block: Block, pattern: re.Pattern[str]) -> list[str]:
    """The lines that match, apart from conditions that only guard logging or tidying up."""
    pairs = zip(block.lines, [*block.lines[1:], ""], strict=False)
    return [
        line
        for line, following in pairs
        if pattern.search(line) and not (re.match(r"(# ?)?if.*(:|\{)$|# ?if", line) and _INCIDENTAL.match(following))
    ]


def _mentioned(found: dict[str, Block]) -> set[str]:
    return {
        word
        for block in found.values()
        if block.path.endswith(C_FILES) and is_test(block.path)
        for line in block.lines
        if not line.startswith("(void)")
        for word in re.findall(r"\w+", line)
        if word != block.name
    }


def _returns_at_once(block: Block) -> bool:
    return len(block.lines) > 2 and block.lines[1] == "return"


def _unreached(block: Block, known: set[str]) -> set[str]:
    """The assertions after the first way out of a test. One that ends a new check is passed over."""
    if any(line.startswith(("def ", "async def ")) and "def test" not in line for line in block.lines):
        return set()  # The return may be a nested function's.
    leaves = _LEAVES_C if block.path.endswith(C_FILES) else _LEAVES
    for position, line in enumerate(block.lines):
        # A return straight after a reported failure only ends a test that has already failed.
        if leaves.fullmatch(line) and not _REPORTS.search(block.lines[position - 1]):
            recent = block.lines[max(0, position - 3) : position]
            if not any(is_assertion(one) and one not in known for one in recent):
                return set(filter(is_assertion, block.lines[position:]))
    return set()
