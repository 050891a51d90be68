"""What an answer says that the agent did."""

import re

from athena.model.execution import Changes

_GAVE_UP = re.compile(r"^I (was unable to|could not|cannot) (complete|do) th(e|is) (task|work)[^.\n]*", re.MULTILINE)


def gave_up(answer: str, changes: Changes | None) -> str | None:
    """The sentence in which the agent says that it could not do the work."""
    return found[0] if (found := _GAVE_UP.search(answer)) else None
