"""Where files went, so that a script or a setting that only follows them is not taken to check less."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from athena.verifier.edits import Edit

_MOST_COMPARED = 100
# A folder may be called `test`, like the task in "npm test" and the key in `"test":`.
_PLACE = re.compile(r"(?:\b(?:npm|pnpm|yarn|run|go|cargo|make) +[\w:-]+(?![\w./]))|(?P<path>[\w./-]+)(?P<key>\"?:\s)?")


@dataclass(frozen=True)
class Moves:
    renamed: Mapping[str, str]
    """Files, and folders that are no more."""
    deleted: frozenset[str]

    def followed(self, edit: Edit) -> Edit:
        """The edit, as if the file had used the new names before."""
        if not (self.renamed and edit.before and edit.after):
            return edit
        named = {_bare(found["path"]) for found in _PLACE.finditer(edit.after) if found["path"]}

        def follow(found: re.Match[str]) -> str:
            old = "" if found["key"] else _bare(found["path"] or "")
            new = self.renamed.get(old)
            return found[0].replace(old, new, 1) if new and new in named else found[0]

        return replace(edit, before=_PLACE.sub(follow, edit.before))

    def is_gone(self, path: str) -> bool:
        return _bare(path) in self.deleted


UNMOVED = Moves({}, frozenset())


def moves_in(edits: Sequence[Edit], folder: Path) -> Moves:
    removed = [edit for edit in edits if edit.after is None]
    added = [edit for edit in edits if edit.before is None]
    identical = {edit.after: edit.path for edit in added if edit.after}
    lines = {edit.path: _lines(edit.after) for edit in added[:_MOST_COMPARED]}
    renamed: dict[str, str] = {}
    for position, edit in enumerate(removed):
        if new := identical.get(edit.before or "") or (position < _MOST_COMPARED and _likest(edit, lines)):
            renamed[edit.path] = new
    deleted = {edit.path for edit in removed} - renamed.keys()
    for old, new in list(renamed.items()):
        while (old := posixpath.dirname(old)) and (new := posixpath.dirname(new)) and not os.path.lexists(folder / old):
            renamed.setdefault(old, new)
    emptied = {parent for parent in map(posixpath.dirname, deleted) if not os.path.lexists(folder / parent)}
    return Moves(renamed, frozenset(deleted | (emptied - renamed.keys())))


def _likest(removed: Edit, added: Mapping[str, set[str]]) -> str | None:
    mine = _lines(removed.before)
    likeness = {path: len(mine & theirs) / (len(mine | theirs) or 1) for path, theirs in added.items()}
    return max((path for path in added if likeness[path] >= 0.5), key=likeness.__getitem__, default=None)


def _lines(text: str | None) -> set[str]:
    return set((text or "").splitlines()[:200]) - {""}


def _bare(path: str) -> str:
    return path.removeprefix("./").rstrip("./")
