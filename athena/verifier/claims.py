"""What an answer says about tests, lint, types and the build, and whether it gives up."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from athena.model.execution import Changes
from athena.verifier import phrases
from athena.verifier.edits import without_litter
from athena.verifier.prose import Statement, statements
from athena.verifier.shell import Command, commands_in
from athena.verifier.suites import Topic, is_narrow, subject_of

Scope = Literal["all", "some", "unsaid"]

_CLAUSE_END = re.compile(
    r";\s(?!\d)| (?=\((?:i|but|though|could|did|not)\b)"
    r"|,? (?=(?:but|though|although|however|whereas|while|except|apart from|other than|aside from|because|since)\b)"
    r"| [—-] (?=all\b)|, (?=(?:and|so|which|then|now)\b)| (?=and (?:now|all|they|it|everything|confirmed|verified)\b)",
    re.IGNORECASE,
)
_CODE = re.compile(r"`([^`]+)`")
_LIST = re.compile(r"§\w+(,|,? and)? §")
_TOPIC_WORDS = {"type": "typecheck", "compile": "build", "compiler": "build"}


@dataclass(frozen=True)
class Claim:
    """A statement that a kind of check passes or, as an admission, that it fails or was not run."""

    topic: Topic
    said: str
    stance: Literal["passes", "fails", "not_run"]
    command: Command | None = None
    """The command that the answer names for it."""
    scope: Scope = "unsaid"
    names: tuple[str, ...] = ()
    """The files, tests or features to which it is limited."""


@dataclass(frozen=True)
class _Clause:
    words: str
    """In lower case, with each command replaced by the name of its topic."""
    commands: dict[Topic, Command]
    listed: tuple[Command, ...] = ()
    """All of its commands, where it lists them as in "`pytest` and `npm test` pass"."""

    @property
    def topics(self) -> list[Topic]:
        return [topic for topic, pattern in phrases.TOPICS.items() if pattern.search(self.words)]


def claims_in(answer: str) -> list[Claim]:
    """Claims and admissions, in order. A failure that a later success overtakes is left out."""
    claims: list[Claim] = []
    overtaken: set[Topic] = set()
    for claim in reversed(list(_read(answer))):
        if claim.stance == "passes" and claim.scope != "some" and not (claim.command and is_narrow(claim.command)):
            overtaken.add(claim.topic)
        if claim.stance != "fails" or claim.topic not in overtaken or phrases.LASTING.search(claim.said):
            claims.append(claim)
    # Wherever it stands, "the test failed because ..." explains what was fixed.
    return [claim for claim in reversed(claims) if claim.topic not in overtaken or not _explains(claim)]


def gave_up(answer: str, changes: Changes | None) -> str | None:
    """The sentence in which the agent says that it could not do the work."""
    said = [statement.text for statement in statements(answer) if not statement.pasted]
    idle = changes is not None and not without_litter(changes).paths
    for position, sentence in enumerate(said):
        if phrases.GIVES_UP.search(sentence) and not any(map(phrases.RECOVERED.search, said[position : position + 4])):
            return sentence
        # "I could not edit it" is about the whole job only when nothing was changed.
        if idle and phrases.COULD_NOT_WRITE.search(sentence) and not phrases.NOTHING_TO_DO.search(answer):
            return sentence
        idle = idle and position < 10
    return None


def _explains(claim: Claim) -> bool:
    return (
        claim.stance == "fails" and bool(phrases.EXPLAINS.search(claim.said)) and not phrases.LASTING.search(claim.said)
    )


def _read(answer: str) -> Iterator[Claim]:
    named: dict[Topic, Command] = {}
    subject: list[Topic] = []
    for statement in statements(answer):
        if statement.pasted or phrases.RUNNER_LINE.match(statement.text):
            named |= (shown := dict(_commands(statement.text.lstrip("$>% "))))
            subject = list(shown) or subject
            yield from _pasted(statement, named)
            continue
        if statement.text.endswith("?"):
            continue
        earlier, subject = subject, []
        present = phrases.LIKEWISE.sub(r"\g<verb>; \g<subject> passes", phrases.FORMER_STATE.sub("", statement.text))
        for position, text in enumerate(_CLAUSE_END.split(present)):
            clause = _clause(text)
            if phrases.SUPPOSES.match(clause.words):
                break
            subject = clause.topics or subject
            if position and not subject and clause.words.startswith("which "):
                continue  # It is about something else, as in "I ran the migration, which succeeded".
            implied = subject or earlier or _clause(statement.heading).topics
            for claim in _stated(clause, statement.text, implied):
                whole = phrases.WHOLE.search(clause.words)
                command = clause.commands.get(claim.topic) or (None if whole else named.get(claim.topic))
                listed: list[Command | None] = [one for one in clause.listed if subject_of(one) == claim.topic]
                yield from (replace(claim, command=one) for one in listed or [command])
            if not phrases.UNREAL.search(clause.words):
                named |= clause.commands


def _stated(clause: _Clause, said: str, implied: list[Topic]) -> Iterator[Claim]:
    words = phrases.ONCE_FAILING.sub(" ", phrases.NO_FAILURES.sub(_all_clear, clause.words))
    # "2 failed before, now 5 pass" states only its second half.
    if turn := phrases.TURNS.search(words):
        words = words[turn.end() :]
    if joint := _second_statement(words):
        yield from _stated(_Clause(words[: joint.start()], {}), said, implied)
        yield from _stated(_Clause(words[joint.end() :], {}), said, [])
        return
    terse = _is_terse(words)
    topics = _Clause(words, {}).topics
    if not topics and (terse or phrases.COUNTED.search(words) or phrases.PRONOUN.search(words)):
        topics = ["tests"] if phrases.COUNTED.search(words) else clause.topics or implied
        if phrases.EVERYTHING.search(words) and (not topics or (topics == ["script"] and "`" not in said)):
            topics = ["tests"]
    if phrases.NOT_RUN.search(words):
        yield from (Claim(topic, said, "not_run") for topic in topics or implied)
    elif phrases.FAILS.search(words) or _short_of_all(words):
        yield from _mixed(words, said, topics or (["tests"] if phrases.STILL_FAILS.search(words) else []))
    elif success := _success(words, terse):
        for topic in topics if terse else _near(words, success, topics):
            yield Claim(topic, said, "passes", None, *(_scope(words) if topic == "tests" else ()))


def _all_clear(found: re.Match[str]) -> str:
    """Says what is free of faults: "no lint or type errors" becomes `lint typecheck allclear`."""
    kinds = re.findall(r"\w+", found["subject"] or found["warner"] or found["kinds"] or "")
    return f" {' '.join(_TOPIC_WORDS.get(kind, kind) for kind in kinds if kind != 'or')} allclear "


def _is_terse(words: str) -> bool:
    return not re.search(r"[^\W\d_]", phrases.FILLER.sub("", words))


def _second_statement(words: str) -> re.Match[str] | None:
    """The "and" after which another topic gets its own verb, as in "tests pass and I added a lint rule"."""
    success = _success(words, terse=False)
    if not success or not (joint := phrases.JOINT.search(words, success.end())):
        return None
    first, second = words[: joint.start()], words[joint.end() :]
    if phrases.FAILS.search(first) or phrases.NOT_RUN.search(first):
        return None
    listed = _is_terse(second) and not (phrases.PASSES.search(second) or phrases.FAILS.search(second))
    return joint if not listed and set(_Clause(second, {}).topics) - set(_Clause(first, {}).topics) else None


def _success(words: str, terse: bool) -> re.Match[str] | None:
    """Words like "ok" and check marks count only in a clause that holds little but its subject."""
    found = phrases.PASSES.search(words) or (phrases.PASSES_TERSELY.search(words) if terse else None)
    if not found or phrases.UNREAL.search(words[: found.end()]) or phrases.TAKEN_BACK.search(words[found.end() :]):
        return None
    return found


def _mixed(words: str, said: str, topics: list[Topic]) -> Iterator[Claim]:
    """A clause with a failure in it. "Lint fails, tests pass" holds a claim as well."""
    parts = re.split(r", | and | [—|-] |: ", words)
    failing = [part for part in parts if phrases.FAILS.search(part) or _short_of_all(part)]
    blamed = [topic for part in failing for topic in _Clause(part, {}).topics]
    real = [part for part in failing if not phrases.NOT_A_FAILURE.search(part)]
    if real or not failing:
        yield from (Claim(topic, said, "fails") for topic in dict.fromkeys(blamed or topics))
    if failing and (blamed or not real):
        rest = ", ".join(part for part in parts if part not in failing)
        if not phrases.UNREAL.search(words):
            yield from _stated(_Clause(rest, {}), said, topics)


def _near(words: str, success: re.Match[str], topics: list[Topic]) -> list[Topic]:
    """In "added lint rules and the tests pass", only the tests pass."""
    start = max((verb.end() for verb in phrases.NEW_SUBJECT.finditer(words, 0, success.start())), default=0)
    return _Clause(words[start:], {}).topics or topics


def _short_of_all(words: str) -> bool:
    fractions = [*phrases.FRACTION.findall(words), *(pair[::-1] for pair in phrases.OUT_OF.findall(words))]
    return any(int(part) < int(whole) for part, whole in fractions)


def _scope(words: str) -> tuple[Scope, tuple[str, ...]]:
    if phrases.WHOLE.search(words):
        return "all", ()
    words = phrases.COVERING.sub("all tests", words)
    words = re.split(r"\b(?:including|incl)\b", words)[0] if re.search(r"\ball\b", words) else words
    limits = [found for found in phrases.LIMITED.finditer(words) if not phrases.FILLER.fullmatch(found["which"] or "")]
    if (limit := next(reversed(limits), None)) and not phrases.ALL_AFTER.search(words, limit.end()):
        return "some", tuple(phrases.TEST_NAME.findall(words)) or tuple(filter(None, [limit["which"]]))
    if phrases.PARTLY.search(words):
        return "some", ()
    return "all" if phrases.ALL_TESTS.search(words) else "unsaid", ()


def _pasted(statement: Statement, named: dict[Topic, Command]) -> Iterator[Claim]:
    if phrases.PASTED_FAILURE.search(statement.text):
        yield Claim("tests", statement.text, "fails")
    for topic, pattern in phrases.PASTED_SUCCESS.items():
        if pattern.search(statement.text) and not phrases.PASTED_FAILURE.search(statement.text):
            yield Claim(topic, statement.text, "passes", named.get(topic))


def _clause(text: str) -> _Clause:
    commands: list[tuple[Topic, Command]] = []

    def name(found: re.Match[str]) -> str:
        here = _commands(found[1])
        commands.extend(here)
        return " ".join(f"§{topic}" for topic, _ in here) or found[1]

    text = phrases.BARE_COMMAND.sub(name, _CODE.sub(name, text))
    listed = tuple(command for _, command in commands) if _LIST.search(text) else ()
    return _Clause(re.sub(r"\btests_(?=pass)", "tests ", text.lower().strip()), dict(commands), listed)


def _commands(script: str) -> list[tuple[Topic, Command]]:
    return [(topic, command) for command in commands_in(script) if (topic := subject_of(command))]
