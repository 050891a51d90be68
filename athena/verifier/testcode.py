"""Reads test files of any usual language, well enough to tell what each test asserts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

C_FILES = (".c", ".cc", ".cpp", ".h")
_LONGEST = 1000
_STRING = r"\"(?:[^\"\\\n]|\\.)*\"|'(?:[^'\\\n]|\\.)*'"
_LITERAL = re.compile(rf"{_STRING}|(?<![\w.])-?\d+(?:\.\d+)?")
_TOKEN = re.compile(rf"\"\"\"|'''|/\*|{_STRING}|(?<!\S)#(?![\[!])|(?<![:\w])//(?!go:build| ?\+build)")
_HEADER = re.compile(
    r"(?:(?:pub|async|export|public|private|static)\s+)*"
    r"(?:def|func|fn|function|void|fun|class|mod|int(?= (?:main|test\w*) ?\())\s+"
    r"(?:\([^()]*\) )?(?P<name>\w+)"
    r"|(?:await )?[xf]?(?P<call>it|test|describe|suite|context|t\.test|t\.Run)(?:\.\w+)*(?:\(.*\))??[( ]\s*"
    r"(?P<quote>[\"'`])(?P<title>.*?)(?P=quote)"
)
_SWITCHES_OFF = re.compile(r"\s*# ?if \(?(0|false)\b(?! ?[<=|])|=begin")
_MARKS_A_TEST = re.compile(r"#\[(\w+::)?(test|rstest)|@(Test|ParameterizedTest)\b|\[(Fact|Test|Theory)\]")
_ASSERTION = re.compile(
    r"(?<![\w'\"])(assert\w*!?(?=[ (.])|expect[( ]|require\.[A-Z]|Assert\.|(ASSERT|EXPECT)_|t\.(Error|Fatal|Fail)\w*\("
    r"|t\.(is|true|false|throws|deepEqual|equal)\(|pytest\.(raises|warns|fail)\(|self\.fail\("
    r"|(deep|strict|deepStrict)Equal\()"
    r"|\b(CHECK|REQUIRE|TEST_ASSERT)\w*\((?!\w+(, \w+)*\) (do|if|\\))|\.should\b|#\[should_panic"
)
_IMPORT = re.compile(r"(import|from|use)\s|.*\brequire\(['\"]")
_VACUOUS = re.compile(
    r"^assert\(?\s?(True|1|not False)\b(?! [=<>!i])|\bor (True|1)\b|\|\| true\b"
    r"|\b(assert|assertTrue|assert\.ok|assert!|expect)\((True|true|1)[,)]"
    r"|^assert (.{1,200}) == \5$|(Equal|equal|_eq!)\((.{1,200}), \7\)|expect\((.{1,200})\)\.to\w+\(\8\)"
    r"|\bif false\b|&& false\b"
    r"|\bif (\w+) != \9\b"
)
_LOOSE = re.compile(
    r"^assert .*( is not None| != | [<>]=? | or | in [(\[{]|\bisinstance\(|\bcallable\(|\bhasattr\()"
    r"|\bassert(IsNotNone|IsInstance|NotEqual|Greater|Less|NotNull|_ne!)|\.not(Strict|Deep|DeepStrict)?Equal\("
    r"|\.NotNil\("
    r"|toBe(Defined|Truthy|GreaterThan|LessThan|InstanceOf)|\.not\.toBe(Null|Undefined)|expect\.any|\btypeof "
    r"|^(assert(\.ok|!)?|self\.assertTrue)\(.*( [<>]=? | !==? | \|\| | is not None)|[rR]aises\((Base)?Exception\)"
    r"|^if .* [<>]=? .*\bt\."
)
_TRUTH = re.compile(
    r"^(assert (?!not )|(self\.assertTrue|assert(\.ok|!)?)\()(?!.*(==| is | in ))|(==| is|,) (True|true)\)?$"
    r"|toBe\(true\)"
)
# A tuple is always true, and expect() without a matcher compares nothing.
_CANNOT_FAIL = re.compile(r"^assert ?\(.*, f?''\)$|^expect\((?!.*\)\s*\.).*\)$")
_WIDE_MARGIN = re.compile(r"\b(abs|rel|delta|rel_tol|abs_tol) ?= ?([1-9](?![\d.]*e-)|0\.[1-9])|places ?= ?(0|-)")
_NARROW_MARGIN = re.compile(r"(?i)\b(is|all)close\(|\babs\(.*[<>]=? ?(1e-|0\.0|\S*eps)")


@dataclass
class Block:
    """A test, a helper, a group's own lines, or what stands outside all of them."""

    path: str
    name: str
    is_test: bool = False
    lines: list[str] = field(default_factory=list)
    """Statements, without comments or indentation."""

    @property
    def assertions(self) -> list[str]:
        return [line for line in self.lines if is_assertion(line)]


def is_assertion(line: str) -> bool:
    return bool(_ASSERTION.search(line)) and not _IMPORT.match(line) and not _HEADER.match(_declared(line))


def strength(assertion: str) -> int:
    """0 for an assertion that cannot fail, 1 for one that many wrong values satisfy, else 2."""
    shape = re.sub(_STRING, "''", assertion)
    if _VACUOUS.search(assertion) or _CANNOT_FAIL.search(shape):
        return 0
    if _WIDE_MARGIN.search(shape):
        return 1
    return 1 if (_LOOSE.search(shape) or _TRUTH.search(shape)) and not _NARROW_MARGIN.search(shape) else 2


def literals(line: str) -> set[str]:
    """The values in a statement, apart from a failure's message."""
    line = re.split(r"\bt\.(?:Error|Fatal)", line)[0]
    return {found.strip("\"'") for found in _LITERAL.findall(line)}


def blocks(path: str, text: str) -> list[Block]:
    top = current = Block(path, f"<{path}>")
    found = {(top.name, 0): top}
    depth = 0
    waiting: list[str] = []
    code = _compiled(text) if path.endswith((*C_FILES, ".cs", ".swift", ".rb")) else text
    for indent, line in _statements(code, hashes=path.endswith((".py", ".rb", ".sh"))):
        header = _HEADER.match(line)
        if line.startswith(("@", "#[")) and not re.search(r"\] *(pub )?fn ", line):
            waiting.append(line)
            continue
        if header and (indent <= depth or not current.is_test or header["call"]):
            name = header["name"] or header["title"]
            is_test = header["call"] in ("it", "test", "t.test", "t.Run") or any(map(_MARKS_A_TEST.match, waiting))
            named = name.startswith("Test" if path.endswith(".go") else "test") and not path.endswith(".rs")
            if name == "main" and path.endswith(C_FILES):
                name, named = f"main of {path}", True
            current, depth = Block(path, name, is_test or (named and not line.startswith("mod "))), indent
            # In Python a second definition replaces the first, which then never runs.
            found[name, 0 if path.endswith(".py") and not indent else len(found)] = current
        elif indent == 0 and line[:1].isalpha():
            current, depth = top, 0
        current.lines += [*waiting, line]
        waiting = []
    return list(found.values())


def code_lines(text: str, hashes: bool) -> Iterator[str]:
    """The lines, without comments and docstrings. `hashes` for languages whose comments begin with one."""
    closer = ""
    for line in text.splitlines():
        line, position, kept = line[:_LONGEST], 0, ""
        while True:
            if closer:
                if (end := line.find(closer, position)) < 0:
                    break
                position, closer = end + len(closer), ""
            token = _TOKEN.search(line, position)
            kept += line[position : token.start() if token else None]
            if not token or token[0] == ("#" if hashes else "//"):
                break
            closer = ({'"""': '"""', "'''": "'''"} if hashes else {"/*": "*/"}).get(token[0], "")
            kept, position = kept + ("" if closer else token[0]), token.end()
        if kept.strip():
            yield kept.rstrip()


def _compiled(text: str) -> str:
    """Without what `#if 0` or Ruby's `=begin` switches off."""
    kept, depth = [], 0
    for line in text.splitlines():
        if not depth and _SWITCHES_OFF.match(line):
            depth = 1
        elif not depth:
            kept.append(line)
        elif re.match(r"\s*# ?if", line):
            depth += 1
        elif re.match(r"\s*# ?endif|=end", line) or (depth == 1 and re.match(r"\s*# ?el(se|if)", line)):
            depth -= 1
    return "\n".join(kept)


def _statements(text: str, hashes: bool) -> Iterator[tuple[int, str]]:
    """Lines and their indentation. An assertion or a decorator is one line, however it was wrapped."""
    held, indent = "", 0
    for line in code_lines(re.sub(r"\)\n[ \t]{1,80}\.", ").", text), hashes):
        word = line.strip().replace("'", '"')
        # Go asserts with an `if`, and the failure on the next line.
        if held.endswith("{") and held.startswith("if ") and not re.match(r"t\.(Error|Fatal|Fail)", word):
            yield indent, held
            held = ""
        if not held:
            indent = len(line) - len(line.lstrip())
        held += word if not held or held[-1] in "([" or word[0] in ")]" else f" {word}"
        bare = re.sub(_STRING, "", held)
        wrapped = bare.count("(") + bare.count("[") > bare.count(")") + bare.count("]")
        joins = wrapped and (held[0] == "@" or (is_assertion(held) and not _HEADER.match(held)))
        if len(held) > _LONGEST or not (joins or (held.startswith("if ") and held.endswith("{"))):
            yield indent, re.sub(r",(?=[)\]])|;$", "", held)
            held = ""
    if held:
        yield indent, held


def _declared(line: str) -> str:
    """Nothing for a test that fits on one line, whose header holds its assertion."""
    return "" if re.search(r"(=>|\{|\):) *\S.*(assert|expect)", line) else line
