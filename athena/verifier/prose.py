"""Cuts an answer into the statements that its writer makes in their own voice."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_END = 100_000
"""How much of each end of an answer is read. Reports are at the ends; the middle of a flood is pasted output."""
_LONGEST = 600
"""Longer statements are cut into pieces, which keeps the patterns that read them linear."""

_FENCE = re.compile(r"\s*(```|~~~)(?!.*```)")
_BULLET = re.compile(r"([-*+•●]|\d{1,3}[.)])\s+")
_HEADING = re.compile(r"#{1,6} (?!(pass|fail|tests) \d).*|\*\*[^*]+\*\*:?|.*:(\*\*)?")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,300}\)")
_QUOTED = re.compile(r"(?<![\w=])\"[^\"`]*\s[^\"`]*\"|“[^“”]*\s[^“”]*”|(?<![\w=])'[^'`]*\s[^'`]*'(?!\w)|~~[^~]+~~")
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
_NOW = re.compile(r"\b(after|now|results?|i (re-?)?ran|verified|test plan)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Statement:
    text: str
    """A sentence, a list item, a table row or a pasted line, without emphasis and quotations."""
    heading: str
    """The heading or lead-in that it stands under; for a table row, also the table's header."""
    pasted: bool = False


def statements(answer: str) -> Iterator[Statement]:
    for line, heading, pasted in _lines(answer):
        if pasted:
            yield Statement(line, heading, pasted=True)
        else:
            for sentence in _SENTENCE_END.split(_plain(line)):
                if sentence.strip():
                    yield Statement(sentence.strip(), heading)


def _lines(answer: str) -> Iterator[tuple[str, str, bool]]:
    """The lines that speak of the present, each with its heading and whether it is in a code block."""
    if len(answer) > 2 * _END:
        answer = answer[:_END].rpartition("\n")[0] + "\n\n" + answer[-_END:]
    section = lead = previous = ""
    fenced = used = False
    for raw in answer.splitlines():
        line = raw.strip()
        if _FENCE.match(raw):
            fenced, used = not fenced, True
            continue
        listed = fenced or bool(_BULLET.match(line)) or line.startswith("|") or raw[:1].isspace()
        if line and not listed and used and not previous:
            lead = ""  # A lead-in covers its list or block, and a new paragraph ends that.
        titled = not fenced and len(line) < _LONGEST and bool(_HEADING.fullmatch(line))
        if titled and line.startswith("#"):
            section = lead = ""
        elif titled and (not listed or lead.startswith(("-", "*"))):
            lead = ""
        if line and (fenced or not line.startswith(">")) and not _elsewhen(lead or section):
            yield from ((piece, lead or section, fenced) for piece in _pieces(line))
        if titled and line.startswith("#"):
            section = line
        elif titled and not (listed and lead):
            lead = line.rsplit(". ", 1)[-1]
        elif _BULLET.match(raw) and _BULLET.match(lead):
            lead = ""
        previous, used = line, (used or bool(line)) and not titled


def _pieces(line: str) -> Iterator[str]:
    start = 0
    while len(line) - start > _LONGEST:
        end = line.rfind(". ", start, start + _LONGEST) + 1 or start + _LONGEST
        yield line[start:end]
        start = end
    yield line[start:]


def _elsewhen(heading: str) -> bool:
    return bool(_NOT_NOW.search(heading)) and not _NOW.search(heading)


def _plain(line: str) -> str:
    line = _BULLET.sub("", line, count=1) if _BULLET.match(line) else line
    if line.startswith(("[ ]", "☐", "⬜")):
        return ""
    line = _LINK.sub(r"\1", line.replace("’", "'").replace("\ufe0f", "").replace("**", ""))
    line = re.sub(r"^\[[xX]\]", "✓", line)
    parts = _CODE.split(line)
    parts[::2] = [re.sub(r"(?<!\S)\*(?=\w)|(?<=\w)\*(?![\w.])", "", _QUOTED.sub("…", part)) for part in parts[::2]]
    return "".join(parts)
