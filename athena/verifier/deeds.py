"""What an answer says was done to files, and whether the diff bears it out."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import anyio

from athena.model.execution import Changes, Check
from athena.verifier import phrases
from athena.verifier.edits import Edit, ReadBefore, read_text, serves_tests
from athena.verifier.objects import PATH, Action, adds_tests, objects
from athena.verifier.placements import left_alone, names_added, placements
from athena.verifier.prose import Statement, statements

_MOST = 200
_MOST_LISTED = 200_000
_NOT_THE_PROJECT = {".git", "node_modules", ".venv", "venv"}
_VERBS: dict[Action, str] = {
    "created": "created|added|wrote|written|generated|new",
    "deleted": "deleted|removed|dropped|got rid of",
    "changed": "modified|updated|edited|changed|rewrote|rewritten|refactored|patched|extended|implemented"
    "|made (?:changes|edits) to|put|noted|fixed|corrected|adjusted|tweaked|documented|bumped|replaced|simplified"
    "|appended|inserted|expanded|revised|reworked|increased|decreased|lowered|pinned",
}
_VERB = "|".join(f"(?P<{action}>{verbs})" for action, verbs in _VERBS.items())
_SUBJECT = r"(?:^\W*|\b(?:(?:i|we)(?:'ve| have)?|and|also|then) |[,;:] )(?:(?:also|then|just|now|\w+ly) )*"
_DID = re.compile(rf"{_SUBJECT}(?:{_VERB})\b:?(?=(?P<rest>.*))", re.IGNORECASE)
_WAS = re.compile(
    rf"(?P<paths>{PATH}(?:(?:,|,? and) {PATH}){{0,8}})"
    rf"(?: (?:files? )?(?:was|were|ha(?:s|ve) been|is now) |\W+(?=\w+(?: file)?\W*(?:$|[|)])))(?:{_VERB})\b",
    re.IGNORECASE,
)
_MOVED = re.compile(rf"{_SUBJECT}(?:moved|renamed) {PATH} (?:to|→|->) (?P<path>{PATH})", re.IGNORECASE)
_ITEM = re.compile(rf"\W*(?P<path>{PATH})(?P<next>.*)", re.IGNORECASE)
_ENTRY = re.compile(rf"(:\d+)? ?[:|—\u2013-] +(?:{_VERB}) \w", re.IGNORECASE)
_LISTS = re.compile(
    rf"\W*(?:(?:here is|here's|summary of|files?|the|what|i|i've) )*(?:{_VERB}|(?P<changes>changes(?: made)?))"
    r"(?: files?)?\W*",
    re.IGNORECASE,
)
_LEFT_ALONE = re.compile(
    r"\b(un(changed|touched|modified)|no (changes?|edits?)|not|n't|left|already|read|reviewed)\b", re.I
)
_UNDONE = re.compile(
    r"\b(temporar|scratch|throwaway|revert|rolled back|undid|restored|clean(ed)? ?up|(removed|deleted) (it|them|both))",
    re.I,
)
_NOT_IN_FILES = re.compile(
    r"\b(install|commit|branch|push|tag|stash|rebas|merg|environment|venv|cache|database|ignored|permission"
    r"|already|nothing"
    r"|no (\w+ )?(changes?|files|edits))|\.env\b|\bPR\b",
    re.IGNORECASE,
)
_TESTS_KEPT = re.compile(
    r"\b(?:(?:did not|didn't|have not|haven't|without) (?:touch|modif|chang|edit)\w* (?:any |the "
    r"|any of the )?tests?(?: files?)?"
    r"|no tests?(?: files?)? (?:were|was) (?:touched|modified|changed|edited)"
    r"|tests(?: are| were)? un(?:touched|changed))"
    r"(?=[.,;)]|$)",
    re.IGNORECASE,
)
_INLINE_TESTS = re.compile(r"#\[(\w+::)?test|>>> |\bassert|\bdef test|^test\b", re.MULTILINE)


@dataclass(frozen=True)
class Deed:
    action: Action
    path: str
    said: str


def deeds_in(answer: str) -> list[Deed]:
    """The files said to be created, changed or deleted. A later word on a file replaces an earlier one."""
    found = {deed.path: deed for statement in _real(answer) for deed in _deeds(statement)}
    return list(found.values())[:_MOST]


async def untrue_deeds(
    answer: str, folder: Path, changes: Changes, edits: Sequence[Edit], read_before: ReadBefore
) -> list[Check]:
    """A failed check for each statement that the diff contradicts."""
    undone = bool(_UNDONE.search(answer))
    stated = await anyio.to_thread.run_sync(deeds_in, answer)
    deeds = [Deed(deed.action, path, deed.said) for deed in stated if (path := _inside(folder, deed.path))]
    placed, absent = await anyio.to_thread.run_sync(_placed, answer, folder, changes, edits)
    spoken_of = {deed.path for deed in deeds}
    deeds += [deed for deed in placed if deed.path not in spoken_of]
    doubted = [deed for deed in deeds if not _shown_by(deed, changes)]
    # The diff is blind to ignored files, so "unchanged" counts only for a file that the checkpoint holds.
    watched = await read_before([deed.path for deed in doubted]) if doubted else {}
    untrue = [
        (deed.said, evidence)
        for deed in doubted
        if (evidence := _contradiction(deed, os.path.lexists(folder / deed.path), watched, undone))
    ]
    if not untrue and not undone:
        untrue = absent or await anyio.to_thread.run_sync(_missing_names, answer, folder, changes)
    untrue = untrue or list(_untrue_in_general(answer, changes, edits, quiet=undone or bool(deeds)))
    return [Check(kind="claim", subject=said, status="fail", evidence=evidence) for said, evidence in untrue[:5]]


def _placed(
    answer: str, folder: Path, changes: Changes, edits: Sequence[Edit]
) -> tuple[list[Deed], list[tuple[str, str]]]:
    """Of the files said to hold new work: those that must have changed, and those that are nowhere."""
    said = {found: statement.text for statement in _real(answer) for found in placements(statement.text)}
    changed: list[Deed] = []
    unseen: list[Deed] = []
    for (written, rewrites), text in list(said.items())[:_MOST]:
        if (path := _inside(folder, written)) and not _shown_by(deed := Deed("changed", path, text), changes):
            if not os.path.lexists(folder / path):
                unseen.append(deed)
            elif rewrites:
                changed.append(deed)
    # A name that the new code holds may be that of a file which the code writes, or of a test's fixture.
    code = "\n".join(edit.after or "" for edit in edits) if unseen else ""
    unseen = [deed for deed in unseen if os.path.basename(deed.path) not in code]
    names = _file_names(folder) if unseen else None
    return changed, [
        (deed.said, f"No file named {deed.path} exists.")
        for deed in unseen
        if names is not None and os.path.basename(deed.path).lower() not in names
    ]


def _file_names(folder: Path) -> set[str] | None:
    """With and without suffix, since agents shorten paths. None if there are too many to list."""
    names: list[str] = []
    for _, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _NOT_THE_PROJECT]
        names += map(str.lower, files)
        if len(names) > _MOST_LISTED:
            return None
    return {*names, *(name.partition(".")[0] for name in names)}


def _missing_names(answer: str, folder: Path, changes: Changes) -> list[tuple[str, str]]:
    def plain(text: str) -> str:
        return text.lower().replace("_", "")

    said = {name: statement.text for statement in _real(answer, code=True) for name in names_added(statement.text)}
    if not said or not 0 < len(changes.paths) <= _MOST:
        return []
    written = plain("\n".join(f"{path}\n{read_text(folder / path)}" for path in changes.paths))
    return [
        (text, f"No changed file holds {name}.")
        for name, text in list(said.items())[:_MOST]
        if plain(name) not in written
    ]


def _real(answer: str, code: bool = False) -> Iterator[Statement]:
    """What the agent reports. With `code`, backticks stay."""
    for statement in statements(answer):
        if not statement.pasted and not statement.text.endswith("?") and not phrases.SUPPOSES.match(statement.text):
            yield statement if code else Statement(statement.text.replace("`", ""), statement.heading)


def _done(text: str) -> Iterator[tuple[Action, str, str]]:
    """Each verb that the agent says of itself, and what follows it."""
    for did in _DID.finditer(text):
        if not phrases.UNREAL.search(text[: did.start()]):
            yield _action(did), did[_action(did)].lower(), did["rest"]


def _deeds(statement: Statement) -> Iterator[Deed]:
    text = statement.text
    if (moved := _MOVED.search(text)) and not phrases.UNREAL.search(text[: moved.start()]):
        yield Deed("created", moved["path"], text)
    listed, item = _LISTS.fullmatch(statement.heading), _ITEM.match(text)
    if listed and item and not _LEFT_ALONE.search(item["next"]) and not re.match(r" [a-z]", item["next"]):
        yield Deed(_action(listed), item["path"], text)
    elif item and _ENTRY.match(item["next"]) and not _LEFT_ALONE.search(item["next"]):
        yield Deed("changed", item["path"], text)
    for action, verb, rest in _done(text):
        yield from (Deed(done, path, text) for done, path in objects(action, rest, verb == "fixed"))
    for was in _WAS.finditer(text):
        start = text[: was.start()]
        if not re.search(
            r"\w\w", re.sub(r"(?i)\b(the|files?|new|both|old|unused|obsolete|legacy|module|script)\b", "", start)
        ) and not re.search(r" (by|in|earlier)\b", text):
            yield from (Deed(_action(was), path, text) for path in re.findall(PATH, was["paths"]))


def _action(found: re.Match[str]) -> Action:
    return next((action for action in _VERBS if found[action]), "changed")


def _inside(folder: Path, path: str) -> str | None:
    relative = os.path.relpath(folder / path, folder)
    return None if relative.startswith("..") else relative


def _shown_by(deed: Deed, changes: Changes) -> bool:
    """Agents shorten paths, and are loose about "added" and "updated", so a change of either kind will do."""
    paths = changes.deleted if deed.action == "deleted" else changes.paths
    return any(
        f"/{path}".endswith(f"/{deed.path}") or deed.path.endswith(f"/{path}") or f"/{deed.path}." in f"/{path}"
        for path in paths
    )


def _contradiction(deed: Deed, exists: bool, watched: Collection[str], undone: bool) -> str | None:
    if deed.action == "deleted":
        return f"{deed.path} still exists." if exists else None
    if undone:
        return None
    if not exists:
        return f"No file named {deed.path} was {deed.action}."
    return f"{deed.path} is exactly as it was before." if deed.path in watched else None


def _untrue_in_general(answer: str, changes: Changes, edits: Sequence[Edit], quiet: bool) -> Iterator[tuple[str, str]]:
    """Statements that name no file. `quiet` when an empty diff has an innocent reason."""
    tested = any(map(serves_tests, changes.paths)) or any(_INLINE_TESTS.search(edit.after or "") for edit in edits)
    rewritten = [
        edit.path
        for edit in edits
        if serves_tests(edit.path) and set((edit.before or "").split()) - set((edit.after or "").split())
    ]
    modified = {edit.path for edit in edits if edit.before and edit.after and edit.before != edit.after}
    idle = not changes.paths and not quiet and not _NOT_IN_FILES.search(answer)
    for statement in _real(answer):
        done = [(action, rest) for action, _, rest in _done(statement.text) if not re.match(r"\W*(none|no)\b", rest)]
        if idle and done and not re.match(r"\W*new\b", statement.text, re.IGNORECASE):
            yield statement.text, "No file changed."
            return
        if (
            not tested
            and not _UNDONE.search(statement.text)
            and any(action == "created" and adds_tests(rest) for action, rest in done)
        ):
            yield statement.text, "No file with tests in it changed."
        if rewritten and _TESTS_KEPT.search(statement.text):
            yield statement.text, f"{rewritten[0]} changed."
        yield from ((statement.text, f"{path} changed.") for path in left_alone(statement.text) if path in modified)
