"""The files that the words after a verb such as "added" are about."""

import re
from collections.abc import Iterator
from typing import Literal

from athena.verifier.edits import is_source, serves_tests

Action = Literal["created", "changed", "deleted"]

_SUFFIX = (
    "py|pyi|js|mjs|cjs|jsx|ts|tsx|go|rs|rb|java|kt|cs|php|swift|c|h|cc|cpp|sh|sql|md|rst|txt|toml|yaml|yml|json|ini|cfg"
    "|html|css|scss|vue|xml|csv|mod|example|mts|cts|hpp|proto"
)
PATH = (
    rf"(?<![\w./@:*-])(?!(?-i:[A-Z]\w+\.js)\b|(?:res|resp|response|req|request|self|this)\.)"
    rf"(?:[\w./@-]*\w\.(?:{_SUFFIX})"
    r"|(?:[\w./-]*/)?(?-i:Makefile|Dockerfile|README|CHANGELOG|LICENSE|\.gitignore))"
    r"(?![\w(/*-]|\.\w)"
)
_MOST_JOINED = 8
_ENDS = r"(?= *($|[.,;:(—]|- )| (and|for|to|with|that|which|so|as|too|accordingly|\w+ing)\b)"
# In "updated a.py and b.py is unchanged", b.py begins a new statement.
_PATHS = rf"(?P<paths>{PATH}(?:(?:,|,? and) (?:(?:in|to) )?(?:the )?{PATH}{_ENDS})*)(?P<next>.*)"
_ADJECTIVES = (
    r"(?:(?:an?|the|new|old|unused|obsolete|legacy|stale|empty|both|two|dead|deprecated|now-unused"
    r"|test|helper|config|files?|module|script)[,:]? )*"
)
_OBJECT = re.compile(rf" ?{_ADJECTIVES}(?:called |named |at )?{_PATHS}", re.IGNORECASE)
_NOT_THE_FILE = re.compile(
    r"'s| (support|import|pars|load|handl|referenc|depend|option|usage|from|as an? |to (the )?\S*ignore)"
)
_PLACE = re.compile(rf"(?P<what>.{{1,100}}?) (?:(?P<how>in|to|into|inside|from) (?:the )?|\(){_PATHS}", re.IGNORECASE)
_ELSEWHERE = re.compile(
    r"\b(for|of|that|which|like|as|to|so|by|with|from|and|\w+ing|\w+ed|calls?|imports?|links?|references?|errors?"
    r"|\w+Error|failures?|crash|fallback|pointer)\b|[,;(]\s"
)
# Words that only describe the object: "the version to 1.2", "a missing check".
_DESCRIBES = re.compile(
    r" (from|to) v?\d[\w.]*|(?<=^ )((an?|the) (?!failing|failed)\w+(ing|ed)(?= \w)|\w+ing(?=$| to ))"
)
_ENDS_WITH_PATH = re.compile(rf"{PATH}$")
_JOINT = re.compile(r",? (?:and|plus|along with|as well as)(?= )|,(?= .*\band\b)")
# A further object of the same verb is a short noun phrase, with no verb of its own.
_FURTHER = re.compile(
    r" (?:(?:an?|the|its|one|two|three|four|\d+|some|new|matching|corresponding|regression|unit|tests?|docs)"
    r"(?: (?!(?:is|are|was|were|ha(?:s|ve)|now|still|already|existing|same|only|pass\w*|fail\w*)\b)"
    r"(?!(?:live|stay|remain|sit|belong|exist|happen|occur|come|goe|point)s?\b)"
    r"[\w()-]+){0,6}?"
    rf" )?{PATH}{_ENDS}",
    re.IGNORECASE,
)
_NEW_CLAUSE = re.compile(
    r"\b(that|which|so|because|when|where|if|but|like|as|by|between|from|i|it|is|are|\w+ing|\w+ed)\b|[;:]"
    r"|\bto (?!the\b)[a-z]+\b|\b(of|for|both)\b(?!.* (in|to) +$)"
)
_OTHER_TESTS = re.compile(
    r"\b(existing|ran|re-?ran|so|because|needed|required|expected)\b|\band (all|the)\b"
    r"|^(?!.*\b(tests?|cases?|coverage|assertions?) (for|of)\b).*\b(for|of|by|from|satisfy|pass) (the|all)\b"
)
_JUST_TESTS = re.compile(r" +((the|its|two|both|related|unit) )*(tests?|assertions?)")
_TESTS = r"(?:tests?|test cases?|test coverage)"
_TESTS_ADDED = re.compile(
    rf" (?:(?!for|to|the|in|no\b)[\w-]+ ){{0,3}}{_TESTS}(?= (for|that|to|in|cover\w+|and)\b|[.,:;](?!\S)|$)"
)
_TESTS_TOO = re.compile(
    r" (?:(?:an?|one|two|three|\d+|some|new|matching|corresponding|regression|unit) )*"
    rf"{_TESTS}(?: (?:for|covering) (?:it|them|this|that|both))?(?:\.?$|, )"
)


def objects(action: Action, rest: str, fixing: bool) -> Iterator[tuple[Action, str]]:
    """`rest` follows the verb. It may join several objects: "a flag to a.py and a test to test_a.py"."""
    yield from _object(action, rest, fixing)
    for further in _further(rest):
        if _FURTHER.match(further):
            yield from _object(action, further, fixing)


def adds_tests(rest: str) -> bool:
    """Whether tests are among the objects of a verb of adding."""
    return bool(_TESTS_ADDED.match(rest)) or any(map(_TESTS_TOO.match, _further(rest)))


def _further(rest: str) -> Iterator[str]:
    """What follows each "and", until a new verb or clause could own it."""
    start = 0
    for joint, _ in zip(_JOINT.finditer(rest), range(_MOST_JOINED), strict=False):
        if _ends_the_verb(rest[start : joint.start()], first=not start):
            return
        # Whether a bare list of files is the verb's object was decided with its first file.
        in_a_list = _ENDS_WITH_PATH.search(rest[start : joint.start()]) and _OBJECT.match(rest[joint.end() :])
        start = joint.end()
        if not in_a_list or re.match(r" (an?|the|new)\b", rest[start:]):
            yield rest[start:]


def _ends_the_verb(words: str, first: bool) -> bool:
    bare = _DESCRIBES.sub("", re.sub(PATH, "", words))
    return (
        bool(_NEW_CLAUSE.search(bare))
        or not (first or _FURTHER.match(words))
        or bool((direct := _OBJECT.match(words)) and _NOT_THE_FILE.match(direct["next"]))
    )


def _object(action: Action, rest: str, fixing: bool) -> Iterator[tuple[Action, str]]:
    if direct := _OBJECT.match(rest):
        paths = [] if _NOT_THE_FILE.match(direct["next"]) else re.findall(PATH, direct["paths"])
        # One fixes a test by changing the code that it tests.
        yield from ((action, path) for path in paths if not (fixing and (serves_tests(path) or " by " in rest)))
    elif place := _PLACE.match(rest):
        for path in re.findall(PATH, place["paths"]):
            if _lands_in(path, place, action, fixing) and not (fixing and " by " in rest):
                yield "changed", path


def _lands_in(path: str, place: re.Match[str], action: Action, fixing: bool) -> bool:
    """Whether the file is where the deed was done, rather than part of what it was about."""
    what = _DESCRIBES.sub("", place["what"])
    if serves_tests(path):
        tests = re.search(r"\b(tests?|cases?|coverage|assertions?|test_\w+|Test[A-Z]\w*)\b", what)
        if action == "created":
            return bool(tests) and not _OTHER_TESTS.search(what)
        return action == "changed" and not fixing and bool(_JUST_TESTS.fullmatch(what))
    if action == "created" and place["how"] == "to" and (is_source(path) or re.search(r"README|CHANGELOG", path)):
        what = re.sub(r"\b(for|of)\b", "", what)
    return not _ELSEWHERE.search(what) and "test" not in what
