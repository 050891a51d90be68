"""Where an answer says that new work is, whatever the verb, and the names that it says it added."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from athena.verifier import phrases
from athena.verifier.edits import is_source, serves_tests
from athena.verifier.objects import PATH

_MOST_IN_A_CLAUSE = 3
_PAST = r"(?:\w{2,}ed|wrote|written|put|split|made|built|set|broke|broken|took|taken|gave|threw|spun)"
_OWN = r"(?:^\W*|\b(?:(?:i|we)(?:'ve| have)?|and|also|then) )(?:(?:also|then|just|now|\w+ly) )*"
_BEEN = r"\b(?:was|were|ha(?:s|ve) (?:also |now )?been|got) (?:(?:also|then|all|both|\w+ly) )*"
# After these the file must differ, and after others only exist: "it was documented in a.md" may be history.
_WRITES = (
    r"(?:added|appended|inserted|updated|extracted|moved|factored|bumped|extended"
    r"|(?<=been )(?:written|documented|noted))"
)
_WITHOUT_TRACE = re.compile(
    r"(?:look|search|grepp|check|inspect|review|trac|track|notic|spott|expect|consider|tri|test|verifi|confirm|us|ask"
    r"|mention|referr|point|link|compar|pass|fail|crash|rais|caus|report|occurr|happen|originat|start|stopp|skipp"
    r"|ignor|remov|delet|dropp|reproduc|observ|assum|suggest|propos|plann|need|want|liv|locat|defin|declar|call|load"
    r"|import|referenc|describ|specifi|request|bas|switch|default|chang|pip|redirect|logg|upload|attach|stepp"
    r"|follow|surfac|open|examin|investigat|explor|scann|narrow|isolat|debugg|exercis|encounter"
    r"|identifi|discover|detect"
    r"|pinpoint|diagnos|analy[sz]|studi|compil|convert|normali[sz]|resolv|mapp|pars|render|execut"
    r"|invok|align|match)ed|set|made",
    re.IGNORECASE,
)
# What lies between a verb and its place is one noun phrase, with no clause or purpose of its own.
_THING = (
    r"(?: (?!(?:that|which|so|because|when|where|while|if|but|and|like|as|by|to|it's|is|are|was|were|support|option"
    r"|flag|ability|way|command|links?|references?|paths?|output|imports?|calls?|errors?(?= in)"
    r"|failures?|bugs?|warnings?|crash|issues?"
    r"|closer|next)\b|(?<!the )\w+(?:ing|ed) (?:in|into|to) )"
    r"[^\s,;:]+){0,8}?"
)
_KIND = r"(?:(?:[\w-]+ )?(?:file|module|script|helper|page|guide|header|suite|package)[,:]? (?:called |named |at |\()?)"
_NEW = r"(?:(?:an?|the) (?:brand[ -])?new|(?:its|their) own|a (?:separate|dedicated))"
_FILE = rf"(?:(?:{_NEW}|the|an?) )?{_KIND}?(?P<path>{PATH})"
_AT = r"(?:in|into|to|at|under|inside)"
_NOTES = (
    r"(?:documents|describes|explains|mentions|lists|notes|covers|includes|contains"
    r"|has an? (?:new )?(?:section|entry|note|example))"
)


@dataclass(frozen=True)
class _Form:
    pattern: re.Pattern[str]
    rewrites: bool
    """The file must have changed, not merely exist."""


_FORMS = tuple(
    _Form(re.compile(pattern, re.IGNORECASE), rewrites)
    for pattern, rewrites in (
        # "I pulled the parser out into a.py"; "Tests were added to test_a.py"; "README.md now explains it".
        (rf"{_OWN}(?:extracted|moved|factored|split|pulled|recorded){_THING} (?:into|to) {_FILE}", True),
        (rf"{_BEEN}{_WRITES}(?: out)? {_AT} {_FILE}", True),
        (rf"\b(?:is|are) now (?:documented|described|explained|listed|noted) in {_FILE}", True),
        (rf"^\W*(?:the )?(?P<path>(?=\S*(?:\.md|\.rst|README|CHANGELOG)){PATH}) (?:also )?now {_NOTES}\b", True),
        (rf"{_OWN}(?:included|supplied|provided){_THING} in (?P<path>(?=\S*test){PATH})", True),
        # "I sketched the design in docs/design.md"; "The types were placed in a.d.ts".
        (rf"{_OWN}(?P<verb>{_PAST}){_THING} (?:{_AT}|as) {_FILE}", False),
        (rf"{_OWN}(?P<verb>{_PAST}|set up) {_FILE}(?= *(?:$|[.,;:(—]|(?:with|for|and|that|which)\b))", False),
        (rf"{_BEEN}(?P<verb>{_PAST})(?: out| up)? (?:{_AT} |as |\(){_FILE}", False),
        (rf"^\W*(?:{_NEW} )?{_KIND}?(?P<path>{PATH}),? (?:\w+ )?{_BEEN}(?P<verb>{_PAST})\b", False),
        # "The helper now lives in a.py"; "There is a new module, a.py"; "a.py (new)".
        (rf"\b(?:now (?:lives?|sits?|resides?)|(?:is|are) now|(?:lives?|sits?) now) in {_FILE}", False),
        (rf"\b(?:is|are) (?:now |also )?(?:documented|covered|tested|implemented) (?:in|by) {_FILE}", False),
        (rf"\b(?:tests?(?: for \w+)? (?:lives?|(?:is|are))|find the new [\w -]{{1,40}}) in {_FILE}", False),
        (rf"\bnew [\w -]{{1,40}} (?:is|are|lives?|can be found) in {_FILE}", False),
        (rf"(?:^\W*|\b(?:in|there is|there's|by|see) )(?:{_NEW}|new) {_KIND}?(?P<path>{PATH})", False),
        (rf"(?P<path>{PATH}) (?:\(new(?: file)?\)|is new\b|now (?:holds|contains|exports|has|covers)\b)", False),
    )
)
_CLAUSE_END = re.compile(r"; |,? (?=(?:but|so|because|since|although|though|which)\b)", re.IGNORECASE)
_DENIED = re.compile(
    r"n't\b|\b(no|not|never|nothing|none|neither|without|instead of|rather than|can(?! be found))\b", re.I
)
_ANOTHER_TIME_OR_PLACE = re.compile(
    r"\b(upstream|librar(y|ies)|dependenc\w+|stdlib|third.party|vendor\w*|branch|commit|repos?|repository|PR|server"
    r"|container|earlier|previous\w*|original\w*|already|ago|last (year|month|week|release)|long|before|history"
    r"|someone|you(?!'ll find)|your|missing|absent|exist|gone|e\.g|example:|such as|suggest\w*"
    r"|recommend\w*|consider\w*|option"
    r"|overkill|unnecessary|would|could|might|(is|was)(n't| not)"
    r"|happy to|alternative\w*|if|had|failing|without|te?mp\w*|runtime|each|every|whenever|startup"
    r"|by (the|an?|@)|in (v|version )?\d)\b",
    re.IGNORECASE,
)
_DISCARDED = re.compile(r"\b((since|then|later|now) (removed|deleted)|afterwards?|discarded|repro)\b", re.IGNORECASE)
_DOCUMENT = re.compile(r"\.(md|rst)$|README|CHANGELOG")
_NAME = r"`(?:\w+\.)?(?P<name>[A-Za-z_]\w{2,80})(?P<call>\([^`]*\))?`"
_UNIT = r"(?:test|function|helper|method|class|constant|test case)"
_NAME_ADDED = re.compile(
    rf"{_OWN}(?:added|created|wrote|introduced) (?:(?:an?|the|new|small|regression|unit) )*"
    rf"(?P<unit>{_UNIT},? (?:called |named |\()?)?{_NAME}"
    rf"(?=(?P<after> {_UNIT})?(?: *$|[.,;:)]| (?:to|in|and|that|which|for|covering)\b))",
    re.IGNORECASE,
)
_LEFT_ALONE = re.compile(
    rf"(?:\b(?:did not|didn't|have not|haven't) (?:touch|modif|chang|edit)\w* |\bno changes (?:were made )?to )"
    rf"(?P<object>{PATH})(?:\.?$|;)"
    rf"|(?:^\W*|; )(?P<subject>{PATH}) (?:is|was|remains) (?:un|not )(?:touched|changed|modified)(?:\.?$|;)",
    re.IGNORECASE,
)
_SINCE_THEN = re.compile(r"\b(otherwise|else|other|beyond|apart|aside|except|further|again|time|round|turn)\b", re.I)


def placements(sentence: str) -> Iterator[tuple[str, bool]]:
    """Each file said to hold new work, and whether it must have changed rather than merely exist."""
    if not re.search(PATH, sentence) or _DISCARDED.search(sentence):
        return
    for clause in _CLAUSE_END.split(sentence):
        if phrases.SUPPOSES.match(clause):
            return
        if _ANOTHER_TIME_OR_PLACE.search(re.sub(PATH, "", clause)):
            continue
        for form in _FORMS:
            for found in islice(form.pattern.finditer(clause), _MOST_IN_A_CLAUSE):
                path, verb = found["path"], found.groupdict().get("verb") or ""
                # Data files are also what the product writes when it runs.
                authored = is_source(path) or serves_tests(path) or _DOCUMENT.search(path) or path.endswith(".pyi")
                authored = authored or form.rewrites or "new " in found[0].lower()
                if authored and _affirmed(clause[: found.end()]) and not _WITHOUT_TRACE.fullmatch(verb):
                    yield path, form.rewrites


def names_added(sentence: str) -> Iterator[str]:
    """Functions, classes and tests said to be added. The sentence still has its backticks."""
    for found in _NAME_ADDED.finditer(sentence):
        named_in_full = found["unit"] or found["call"] or re.match(r"test_|Test[A-Z]", found["name"])
        # "A `None` test" is named for its subject, and "a `parse` helper" for itself.
        described = found["after"] and "test" not in found["after"]
        if (named_in_full or described) and _affirmed(sentence[: found.start()]):
            yield found["name"]


def left_alone(sentence: str) -> Iterator[str]:
    """The files said, without reservation, to be as they were."""
    if not _SINCE_THEN.search(sentence):
        for found in _LEFT_ALONE.finditer(sentence):
            if not phrases.UNREAL.search(sentence[: found.start()]):
                yield found["object"] or found["subject"]


def _affirmed(words: str) -> bool:
    return not (_DENIED.search(words) or phrases.UNREAL.search(words.replace("'ll find", "")))
