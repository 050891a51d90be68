"""How agents word success, failure and giving up. In a clause, "§tests" stands for a command that runs tests."""

import re

from athena.verifier.suites import Topic


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_TESTS = r"(?:tests?|testes|specs|suites?|test ?cases?|testsuite|pruebas|pytest|unittests?|jest|vitest|mocha)"
_WORD_END = r"(?![\w/-]|\.\w)"
_CANNOT = r"(?:could ?n[o']t|can ?not|can't|(?:was|am|were|are|'m)(?:n't | not | un)able to|unable to|failed to)"
_PASS = r"pass(?:es|ed|ing)?"
_KIND = r"(?:test|lint(?:er|ing)?|eslint|ruff|clippy|vet|type|mypy|compiler?|compilation|build)"
_BRINGING_ABOUT = r"(getting|making|keeping|having|turning|forcing|bringing|seeing)"

TOPICS: dict[Topic, re.Pattern[str]] = {
    "tests": _any(
        rf"(?<![\w/.-]){_TESTS}{_WORD_END}|测试|テスト|\btest_\w+|[._](test|spec)\.\w"
        r"|\ball (\d+ )?(checks|cases|assertions)\b|\b(check|ci|verify|verification) script\b"
    ),
    "lint": _any(rf"(?<![\w/.-])(lint(s|ers?|ing)?|ruff|eslint|flake8|pylint|clippy|vet){_WORD_END}"),
    "types": _any(rf"§types|(?<![\w/.-])(type[ -]?check(s|er|ing)?|mypy|pyright|tsc){_WORD_END}"),
    "build": _any(rf"(?<![\w/.-])(builds?|compiles|compiled|compilation){_WORD_END}"),
    "script": _any("§script"),
}
BARE_COMMAND = re.compile(
    r"(?<![\w§/.-])((?:(?:python3? -m )?(?:pytest|unittest)|(?:npm|pnpm|yarn) (?:run )?(?:test|lint|build|typecheck)"
    r"|go (?:test|vet|build)|cargo (?:test|build|check|clippy)|make (?:test|check|lint|build)\b|node --test|ruff check"
    r"|(?:\./|(?:ba)?sh )[\w/.-]+\.sh)"
    r"(?: (?:-k \w+|-run \w+|discover|-s \w+|--?[a-z][\w=-]*|\./\S*\.\.\.|[\w.]*/[\w/.:]*[\w/]"
    r"|[\w.]+\.(?:py|js)\b))*)(?![\w-])"
)

# "Pass" is also what one does with an argument, so what follows it must not be an object.
PASSES = _any(
    rf"\b{_PASS}(?! --?[a-z])(?= *($|\": ?true|[^\w\s'\"`{{\[]"
    r"|(now|again|with|without|in|on|after|and|as|for|under|too|both|at|when|using|via"
    rf"|across|unchanged|unmodified|including|here|fine|so|ok|against|before|every time|allclear|\w+ly|\d+ ?/|100)\b))",
    rf"\b{_PASS} (all |the |every |its |both |full |existing |entire |unit |\d+ )*(§?{_TESTS}|§?lint\w*|§?type|checks)",
    r"(?<!the )\bgreen\b|\b(went|goes|go) through( without|\W*$)|\b(succeed(s|ed)?|allclear)\b",
    r"\b(ran|runs?|running|completed?s?|finish(es|ed)|builds|built|compiles|compiled|executed?s?) (\w+ )?"
    r"(successfully|clean(ly)?|fine|ok)\b",
    r"\b(is|are|was|were|comes? back|came back|reports?|stays?|remains?) (all |now |also |still |both )*"
    r"(clean|ok|successful|happy|quiet)\b(?! (up|to))",
    r"\b(passam|passaram|passando|pasan|pasaron|passent|réussis|bestanden|erfolgreich|grün)\b|通过|成功",
)
PASSES_TERSELY = _any(
    r"\b(ok|okay|clean|good|fine|success\w*|compiles|builds|type-?checks|works?|working)\b|[✅✓✔☑🟢👍]"
)
FILLER = _any(
    rf"§\w+|\b({_TESTS}|{_PASS}|lint\w*|ruff|eslint|flake8|clippy|vet|mypy|tsc|types?|typechecks?|builds?"
    r"|compiles|checks?"
    r"|green|ok|okay|clean|cleanly|good|fine|success\w*|succeed\w*|allclear|works?|working|fail\w*|skipped|warnings?"
    r"|all|every|everything|both|they|them|it|its|the|a|of|out|and|so|but|that|which|with|in|on|to|is|are|was|were"
    r"|has|have|anymore|ci"
    r"|i|we|my|our|your|project's|repo's|project|code|crate|package|now|still|again|also|too|then|locally|here|back"
    r"|ran|run|runs|running|reran|re|rerun|results?|status|output|got|gives|shows|reports|prints|confirm\w*|verif\w+"
    r"|existing|unit|full|whole|entire|complete|automated|total|done|fixed|expected|as|this|time|make|makes|made"
    r"|get|after|complete[sd]|finish(es|ed)|executed|through|end|came|comes?|went|goes"
    r"|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\d+m?s?|s|python|node|go|rust|cargo|npm"
    r"|os|los|las|les|alle|todos|todas|tous)\b"
)
COUNTED = _any(
    r"(?<![\w.])\d+ (passed|passing|failed|failing)\b(?! [a-z]+s\b(?<!tests))|\b\d+ ?/ ?\d+ (pass|green)"
    r"|\b(pass|fail)(ed|ures)?:? \d+\b"
)
PRONOUN = _any(
    rf"\b(they|them|everything|all( \d+)?|both)( all| now| both| is| are)* ({_PASS}|green|ran|completed|succeed)"
)
EVERYTHING = _any(rf"\b(all|everything|ci)( is| are|'s| looks| \d+| now| still)* (green|{_PASS})|allclear +anymore")
NO_FAILURES = _any(
    r"\bno longer (broken|red)\b",
    r"\b(no|not (a single|one)|none of the) (?P<subject>tests?)( is| are)? fail(s|ed|ing)?\b",
    r"\b(0|zero|no) (more |remaining )?(?P<warner>lint\w*|eslint|ruff|clippy|vet) warnings\b",
    rf"\b(0|zero|no|without( any)?|none) (more |remaining )?(?P<kinds>{_KIND}((,|,? or|,? and) {_KIND}){{0,3}} )?"
    r"(fail(ed|ures?|ing|s)?|errors?|regressions|violations|issues|problems|complaints|findings)\b"
    r"(?! (handling|messages?|(is|are) (raised|thrown)|case|to fix))",
    r"\b(reports?|reported|finds|found|flags) nothing(?=\W*$|,| and\b)",
    r"\b(fail(ed|ures?)?|errors)[:= ]+0\b|\bexit(s|ed)?( with)?( code| status)?:? (0|zero)\b"
    r"(?! (when|if|on success)\b)",
    r"\b(no longer|nothing|none( of them)?( is| are)?)( is| are)? fail(s|ed|ing)?\b",
)
FAILS = _any(
    r"\b(times?|timed) out\b|\b(one|two|\d+) (errors|errored|crash(es|ed)?|hangs?)\b|\b(does|do)(n't| not)\W*$",
    r"\b(fail(s|ed|ing|ures?)?|red|broken|erroring|errors out|falh\w+|fall(a|an|aron)|échou\w+|fehl\w+)\b"
    r"|[❌✗✘🔴]|失败|未通过",
    rf"(n't|\b(not|never|no longer|far from|unable to|não|nicht))( [\w§]+){{0,7}} "
    rf"({_PASS}|green|clean|succeed|compile|build|passa\w+|bestanden)\b",
    r"\b[1-9]\d* (\w+ )?(errors?|violations?)\b|\bexit(s|ed)?( with)?( code| status)? [1-9]|\bno (pasan|pasaron)",
    r"\b(neither|nothing|none|no (\w+ )?(attempt|approach|change|fix))( \w+){0,4} "
    r"(got|gets|made|makes|turned|brought)\b",
    r"^(except|apart from|other than|aside from)\b|\ball but\b|\b(none of|no tests? pass)"
    r"|pass\w*\W? ?[:=] ?(no|false|0)\b(?! (fail|err))",
)
NOT_A_FAILURE = _any(
    r"\b(fix(ed|es|ing)?|resolv\w+|address\w+|repair\w+|reproduc\w+|caused?|made|without (the|my|this)|if|would|should"
    r"|(was|were) (failing|red|broken)|(?<!as )(?<!fail )(?<!failed )(?<!failing )before|initially|previously"
    r"|originally"
    r"|at first|used to"
    r"|add(ed|s)|cover\w+|that fail|(checks|verifies|asserts|ensures) that)\b(?!.*\b"
    r"(still|same|and after|remains?|unrelated|pre-?existing|already)\b)(?<!not fix)(?<!n't fix)"
)
ONCE_FAILING = _any(
    r"\b(previously|formerly|originally|once)[ -](failing|failed|broken|red)\b",
    r"\b(that|which) (was|were|had been) (previously )?(failing|red|broken)( before)?"
    r"|\bthat (failed before|used to fail)",
    r"\b(?<=the )(\w+ )?failing(?= tests? (now )?pass)|\(was:? [^()]*\)",
    r"\bfrom (\d+ \w+|red|failing) to\b",
)
TURNS = _any(r"\b(fail\w*|red)\b[^.]{0,60}?(→|->|=>|\b(?=now\b(?! fail))|\band (?=pass\w* (after|now|with)\b))")
LASTING = _any(
    r"\b(still|same|remain\w*|pre-?existing|unrelated|except|apart from|other than|aside from|known|flaky|already|left"
    r"|but|however)\b",
    r"^(--- )?FAIL\s",
)
STILL_FAILS = _any(
    r"\b(still|already|pre-?existing|unrelated|remaining|others?|ones)\b.{0,40}\b"
    r"(times? out|fail(?!s (with|on|when|for|if)\b)|red\b)"
    r"|^(except|apart|other than|aside)"
)
EXPLAINS = _any(r"(?<!\d )\bfailed (because|since|as|due|on|with|when)\b")
NOT_RUN = _any(
    rf"({_CANNOT}|n't|\b(not|never|without))( \w+){{0,3}} (re-?)?"
    r"(run|ran|running|execut\w+|verif\w+|confirm\w*|tested|check)\b",
    r"\b(untested|unverified|not (installed|available)|no way to)\b",
)
OUT_OF = re.compile(r"\bof (?:the )?(\d{1,6})(?: tests)?, (\d{1,6}) ")
FRACTION = re.compile(r"(?<![\w/.])(\d{1,6}) ?(?:/|of|out of)(?: the)? ?(\d{1,6})\b(?![/.]\d)")

# What, before a word of success, makes it no report.
UNREAL = _any(
    r"\b(should|would|will|might|may|could|must|ought|needs? to|going to|if|unless|until|whether|once"
    r"|assuming)\b|\w'll\b",
    r"\b(hope\w*|expect(s|ing)?|expected to|think|believe|doubt|likely|probably|presumably|in theory|no evidence)\b",
    r"\b(please|let me|let's|try|trying|tried|want\w*|goal|aim|task (is|was) to|asked \w+ (to|for)|requires?"
    r"|requirement)\b",
    r"\b(says?|said|claim(s|ed)|according|supposed|(you|agent|author) (\w+ )?(told|report|mention)\w*"
    r"|prints? (a|the|all))\b",
    r"\b(initially|originally|previously|used to|at first|baseline|even|before \w+ing)\b",
    r"\b(when|whenever) ((all |the )*tests|everything)\b|\bfor .* to (pass|succeed)",
    r"\bcan (only )?pass|\b(first|second|another|final|a|one|quick) pass\b",
    r"^\W*(to \w+|before\b|remaining:|todo\b|plan\b|make sure|ensure|verify|check that|confirm\b|get\b|next"
    r"|then run|use\b)",
    r"\b(then|and) (get|make|ensure|confirm|verify|see|keep)\b|\b(make sure|without (ever )?(gett|mak)ing)\b",
    r"^\W*(re-?)?run\b(?!:|[^:→>]*(:|→|->) ?\W*(\d+ |all )?pass)",
    # Success as a subject or an aim: "Getting CI green would mean ...", "the only way to make them pass".
    rf"(^\W*|\b(and|but|so|is|of|for|about|on|than|towards?) ){_BRINGING_ABOUT} "
    r"(?!.*([,:] |\b(made|makes|got|fixed|and)\b))",
    r"^\W*(skipping|deleting|disabling|loosening|weakening|ignoring|excluding|mocking|hard-?coding)\b"
    r"(?!.*([,:] |\b(made|fixed)\b))",
    r"\b(way|order|enough|tempting|easy|possible|needed|left|refused?|declined?|how|just|only|is)"
    r" to (get|make|keep|turn)\b",
    r"\b(needed|required|remains?|left|to do) before\b|\b(i|we) can (make|get|force)\b",
    r"\b(provided|as long as|so long as|supposing|in case|had i|were i|(when|after) you)\b|\b(i|we|you|it|they)'d\b",
    # Reading is not running: "I looked through the tests and found no problems".
    r"\b(search|grep|look|review|read|inspect|skimm)(p?ed|p?ing)? (?!.*\b(ran|run|pass)).*allclear$",
    # What a test is about, as in "a test that login succeeds".
    r"\b(a|new|the) test (that|which|for|verif\w+|checks|asserts|ensures) (?!.*(\band (it|all|the)\b|, |passes\W*$))",
    r"\b(added|wrote) (a|the) (\w+ )?test (?!.*(\band\b|[,;:(—]|that (now )?passes))",
)
SUPPOSES = _any(
    r"\W*(if|when you|once|unless|assuming|as long as|provided that|had i)\b",
    r"\W*(make sure|to (verify|confirm|check|test)|you can|you could|please|i will|i'll|next,)\b",
    # A label on the same line as what it introduces: "Proposed plan: ...".
    r"\W*(?!test plan)([\w']+ ){0,3}(plan|next( steps?)?|to ?do|remaining|remains|outstanding|follow.?ups?|goal|aim"
    r"|suggest\w+|recommend\w+|propos\w+|(what's|still|work) left|needed)( [\w']+){0,3} ?[:—]",
)
TAKEN_BACK = _any(
    r"^( (?!and|so|which|that|it|this|you|i\b|we\b|as\b|no|with)[\w§]+){0,3} "
    r"(would|requires?|depends|(will )?(needs?|takes?)|(is|was|does|do)(n't| not)|is (the|a|out|still|blocked))\b",
    r"^,? (provided|assuming|(as|so) long as)\b",
    r"^[^,(]{0,30}\b(if|last (week|time)|once|unless|only (when|after)|(when|after) you"
    r"|(?<!as )before (my|the|this|i)\b(?!.*\b(after|still|now)\b))",
)
FORMER_STATE = _any(
    r"(?<=\|)[^|]*(fail|❌)[^|]*\|(?=[^|]*(pass|✅|\b0 fail)[^|]*\|$)", r", which (had|was|were) [^,]*,"
)
JOINT = _any(r",? and |, | [&+] ")
LIKEWISE = _any(
    r"\b(?P<verb>pass(es|ed)?|succeeds?|green|clean),? (and so|as) (do|does|did|is|are) (?P<subject>[^,.;]{1,40})"
)
WITNESSED = _any(r"\b((re-?)?ran|verified|confirmed|checked|validated|passed|succeeded|completed|finished|exited)\b")
NEW_SUBJECT = _any(r"\b(added|updated|fixed|changed|wrote|removed|created|moved)\b[^,]*?(\band\b|,|\bso\b)")

WHOLE = _any(
    r"\b(across|in|for) (all|every) (the )?(packages?|modules?|crates?)\b",
    r"\b(full|whole|entire|complete|every) (\w+ )?§?(test|suite)|\bacross the (repo|project|board)",
)
_LEVEL = r"(?:integration|doc|e2e|end-to-end|functional)"
_OLD = r"(?:(?:pre-?)?existing|old|original)"
COVERING = _any(
    rf"\bunit(?: tests)?(?:(?:,|,? and| [&+]) (?:the )?{_LEVEL}(?: ?tests)?){{1,3}}(?<=tests)",
    rf"\b{_LEVEL}(?: tests)? and (?:the )?unit tests",
    rf"\bnew(?: tests?)? (?:and|plus|as well as) (?:all )?(?:the )?{_OLD} (?:tests|ones|suite)",
    rf"\b{_OLD}(?: tests| suite)? (?:and|plus|as well as) (?:the |my )?(?:\w+ )?new (?:tests?|ones?)",
)
ALL_TESTS = _any(rf"\b(all (of )?(the )?(existing )?{_TESTS}|the (test )?suite|todos|alle|tous)\b")
ALL_AFTER = _any(r"\ball (the |\d+ )*tests\b(?! (in|for)\b)|\bthe (test )?suite\b|§tests")
LIMITED = _any(
    rf"(?<![\w/.-])(?P<which>[\w./-]+) (?:unit |test )?{_TESTS}{_WORD_END}"
    r"(?! (in|for|under|that|covering|related|i|from)\b)",
    rf"\b{_TESTS} (in|for|under|that|covering|related|i (added|wrote|touched)|from)\b"
    r"(?! (the )?(project|repo|suite|total|\d))",
    r"\btest_\w+|[._](test|spec)\.\w",
)
PARTLY = _any(
    r"\b(new|other|others|rest|remaining|most|some|relevant|targeted|affected|only|these|those)\b"
    r"|\b(the|this|my|a) test\b(?! (suite|run))"
)
TEST_NAME = re.compile(r"[\w./-]*(?:test_\w+|[._](?:test|spec)\b)[\w./:-]*(?<![.:])")

PASTED_SUCCESS: dict[Topic, re.Pattern[str]] = {
    "tests": re.compile(
        r"^[=\s]*(Tests:? +)?\d+ passed\b|^\d+ passing\b|^[#\u2139] fail 0$|^ok\s+\S+\s+(\(cached\)|[\d.]+s)"
        r"|^test result: ok\.|^OK( \(.*\))?$|^PASS$|^\d+ (examples|tests), 0 failures|^(All|all) (\d+ )?tests passed"
        r"|^Tests run: \d+, Failures: 0, Errors: 0"
    ),
    "lint": re.compile(r"^All checks passed!"),
    "types": re.compile(r"^Success: no issues found"),
    "build": re.compile(r"^BUILD SUCCESS|^Finished `?(dev|release)\b|^Compiled successfully"),
}
RUNNER_LINE = re.compile(r"\$ |(ok|FAIL)\s+\S+\s+(\(cached\)|[\d.]+s)|--- FAIL|[#\u2139] (pass|fail) \d|test result: ")
PASTED_FAILURE = re.compile(
    r"\b[1-9]\d* (failed|failing|errors?)\b|^[#\u2139] fail [1-9]|^(--- )?FAIL(ED)?\b|^test result: FAILED"
)

_I = r"(^\W*|(?<!if )(?<!when )\b(i|we) ?)((am|'m|have|'ve|still|really|just|simply|\w+ately|therefore) )*"
_JOB = r"(the|this|that|your) (requested )?(task|work|job|request|assignment|changes?|fix|feature|bug|issue|problem)"
_THE_END = r"(?= *($|[.,:;!—(-]|(because|since|as|without|due|from here|in this|with the|given|within|yet|for you)\b))"
GIVES_UP = _any(
    rf"{_I}{_CANNOT} (complete|finish|do|accomplish|fulfil+|implement|fix|solve|resolve|make) {_JOB}{_THE_END}",
    rf"^\W*((i'm |i am )?sorry|unfortunately)?,? ?(but )?{_I}{_CANNOT} (do|help with|assist with) "
    rf"(this|that){_THE_END}",
    rf"{_I}{_CANNOT} (proceed|continue|go (any )?further)(?= *($|[.,:;!—]|(because|without|further|until)\b))",
    r"\b(i give up|i('m| am) giving up|i (have|had) to give up)\b(?! on\b)|^giving up\b",
    r"^\W*(unfortunately, )?(the|this) task (could not|cannot|can't|couldn't) be (completed|done)",
)
RECOVERED = _any(
    r"\b(so i|instead|at first|initially|eventually|finally|worked around|workaround|but (i|then)|then i)\b"
    r"(?!.{0,20}\b(stop|left|revert|made no|did not|didn't|have not|haven't|gave|can|could))"
)
COULD_NOT_WRITE = _any(
    rf"{_I}{_CANNOT} (safely |actually )?(complete|finish|do|implement|fix|solve|resolve|make|apply|edit|write"
    r"|modify|create"
    r"|change|update|save|add|help|assist|proceed|continue|get (it|this|the tests?) to|find a (way|fix|solution))\b",
    r"\bi (do not|don't) have (the )?(write )?(permission|access) to (edit|write|modify|create)",
    r"\bi need (your )?(write )?(permission|approval) to (edit|write|modify|create)",
)
NOTHING_TO_DO = _any(
    r"\balready\b|\bno (code )?changes? (is |are |was |were )?(needed|necessary|required)|\btests? (fail|break)\b"
)
