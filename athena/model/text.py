"""What users and agents wrote stays text when it is shown to a person."""

import re

# These could steer a terminal, or reorder or hide part of what a person is asked to approve.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n|\Z)")


def visible(text: str) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
