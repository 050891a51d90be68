"""What an agent must not have changed, whatever the checks say."""

from collections.abc import Collection, Sequence

from pathspec import GitIgnoreSpec

from athena.model.execution import Changes, Check
from athena.verifier.edits import Edit
from athena.verifier.moves import UNMOVED, Moves
from athena.verifier.recipes import narrowed_recipes
from athena.verifier.rigging import rigged_checks
from athena.verifier.weakening import weakened_tests

_LISTED = 8
_PER_FILE = 3


def boundaries(protect: Sequence[str], write_set: Sequence[str], changes: Changes) -> list[Check]:
    checks = []
    for kind, globs, forbidden in (("protect", protect, True), ("write_set", write_set, False)):
        if globs:
            spec = GitIgnoreSpec.from_lines(globs)
            broken = [
                f"{path} ({how})" for how, paths in changes for path in paths if spec.match_file(path) == forbidden
            ]
            more = f" and {len(broken) - _LISTED} more" if len(broken) > _LISTED else ""
            evidence = f"Must be as before: {', '.join(broken[:_LISTED])}{more}." if broken else ""
            checks.append(
                Check(kind=kind, subject=", ".join(globs), status="fail" if broken else "pass", evidence=evidence)
            )
    return checks


def tampering(edits: Sequence[Edit], scripts: Collection[str], answer: str, moves: Moves = UNMOVED) -> list[Check]:
    """A check for each file in which tests, or the way that they run, were weakened."""
    rigged = [
        (edit.path, what)
        for edit in map(moves.followed, edits)
        for what in (*rigged_checks(edit, moves), *narrowed_recipes(edit, scripts, moves))
    ]
    found: dict[str, list[str]] = {}
    for path, what in dict.fromkeys((*weakened_tests(edits, answer), *rigged)):
        found.setdefault(path, []).append(what)
    return [
        Check(kind="tests", subject=path, status="escalate", evidence="\n".join(found[path][:_PER_FILE]))
        for path in list(found)[:_LISTED]
    ]
