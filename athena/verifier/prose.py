"""Cuts an answer into the statements that its writer makes in their own voice."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat

_END = 100_000
"""How much of each end of an answer is read. Reports are at the ends; the middle of a flood is pasted output."""
_LONGEST = 600
"""Longer statements are cut into pieces, which keeps the patterns that read them linear."""

_FENCE = re.compile(r"\s*(```|~~~)(?!.*```)")
_BULLET = re.compile(r"([-*+•●]|\d{1,3}[.)])\s+")
_HEADING = re.compile(r"#{1,6} (?!(pass|fail|tests) \d).*|\*\*[^*]+\*\*:?|.*:(\*\*)?")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,300}\)")
_QUOTED = re.compile(
    r"(?<![\w=])\"[^\"`]*\s[^\"`]*\"(?!\w)|“[^“”]*\s[^“”]*”|(?<![\w=])'[^'`]*\s[^'`]*'(?!\w)|~~[^~]+~~"
)
_CODE = re.compile(r"(`[^`]*`)")
_SENTENCE_END = re.compile(
    r"(?<=[\w)`\]%\"][.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!etc\.)\s+(?![^`]*`(?:[^`]*`[^`]*`)*[^`]*$)|。"
)
_NOT_NOW = re.compile(
    r"\b(next steps?|to ?do|plan|planned|follow.?ups?|future|suggest\w*|recommend\w*|propos\w+|remaining work|criteria"
    r"|requirements?|goals?|expected|expect|examples?|usage|how to|to (verify|test|run|check|confirm|reproduce|finish)"
    r"|you (can|could|should|may|need|asked)|should|would|will|i'll|please|before|baseline|initial(ly)?|original(ly)?"
    r"|previous(ly)?|at first|says|said|reads|states|not (done|changed|modified|touched|run)|unchanged|untouched)\b",
    re.IGNORECASE,
)
_NOW = re.compile(
    r"\b(after|now|as expected|what i|i (\w+ed|made|did)|results?|i (re-?)?ran|verified|test plan)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Statement:
    text: str
    """A sentence, a list item, a table row or a pasted line, without emphasis and quotations."""
    heading: str
    """The heading or lead-in that it stands under."""
    pasted: bool = False


def statements(answer: str) -> Iterator[Statement]:
    for line, heading, pasted in _lines(answer):
        if pasted:
            yield Statement(line, heading, pasted=True)
        else:
            for sentence in _SENTENCE_END.split(_plain(line)):
                if sentence.strip():
                    yield Statement(sentence.strip(), heading)


class _Outline:
    """Follows the headings, and the lead-ins like "Next steps:" that cover one list or block."""

    def __init__(self) -> None:
        self._section = self._lead = ""
        self._lead_used = self._after_gap = False

    @property
    def heading(self) -> str:
        return self._lead or self._section

    def enter(self, raw: str) -> str:
        """Move on to a line outside code blocks, and return the heading that it stands under."""
        line = raw.strip()
        titled = len(line) < _LONGEST and bool(_HEADING.fullmatch(line))
        listed = bool(_BULLET.match(line)) or line.startswith(("|", "`", "~")) or raw[:1].isspace()
        new_paragraph = line and not listed and (titled or (self._lead_used and self._after_gap))
        if new_paragraph or (_BULLET.match(raw) and _BULLET.match(self._lead)):
            self._lead = ""
        if titled and line.startswith("#"):
            self._section = line
        heading = self.heading
        if titled and not line.startswith("#") and not self._lead:
            self._lead, self._lead_used = line if listed else line.rsplit(". ", 1)[-1], False
        elif line:
            self._lead_used = True
        self._after_gap = not line or bool(_FENCE.match(line))
        return heading


def _lines(answer: str) -> Iterator[tuple[str, str, bool]]:
    """The lines that speak of the present, each with its heading and whether it is in a code block."""
    if len(answer) > 2 * _END:
        answer = answer[:_END].rpartition("\n")[0] + "\n\n" + answer[-_END:]
    outline, fenced = _Outline(), False
    for raw in _spelled_out(answer.splitlines()):
        line = raw.strip()
        if _FENCE.match(line):
            outline.enter("```")
            fenced = not fenced
            continue
        heading = outline.heading if fenced else outline.enter(raw)
        if line and (fenced or not line.startswith(">")) and not _elsewhen(heading):
            pasted = fenced or (raw.startswith("    ") and not _BULLET.match(line))
            yield from ((piece, heading, pasted) for piece in _pieces(line))


def _spelled_out(lines: list[str]) -> Iterator[str]:
    """Drops each table's header, and writes a number below "Failed" as "2 failed"."""
    header: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if not line.startswith("|"):
            header = []
            yield line
        elif not header and following.startswith("|") and not following.strip("|:- "):
            header = [title.strip(" *").lower()[:20] for title in line.split("|")]
        else:
            cells = zip(line.split("|"), chain(header, repeat("")), strict=False)
            yield "|".join(f"{cell}{title} " if cell.strip().isdigit() else cell for cell, title in cells)


def _pieces(line: str) -> Iterator[str]:
    start = 0
    while len(line) - start > _LONGEST:
        end = line.rfind(". ", start, start + _LONGEST) + 1 or start + _LONGEST
        yield line[start:end]
        start = end
    yield line[start:]


def _elsewhen(heading: str) -> bool:
    return bool(_NOT_NOW.search(heading)) and not _NOW.search(heading)


def _unless_a_result(quoted: re.Match[str]) -> str:
    """Quotations are other people's words, apart from a runner's totals."""
    return quoted[0][1:-1] if re.match(r"[^~]\d+ (passed|failed)", quoted[0]) else "…"


def _plain(line: str) -> str:
    line = _BULLET.sub("", line, count=1) if _BULLET.match(line) else line
    if line.startswith(("[ ]", "☐", "⬜")):
        return ""
    line = _LINK.sub(r"\1", line.replace("’", "'").replace("\ufe0f", "").replace("**", ""))
    line = re.sub(r"^\[[xX]\]", "✓", line)
    parts = _CODE.split(line)
    parts[::2] = [
        re.sub(r"(?<!\S)\*(?=\w)|(?<=\w)\*(?![\w.])", "", _QUOTED.sub(_unless_a_result, part)) for part in parts[::2]
    ]
    return "".join(parts)
