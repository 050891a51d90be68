"""A caller's regular expressions run on RE2, whose time is linear."""

from typing import Any

import re2

from athena.model.errors import UsageError


def compile_pattern(text: str, *, is_regex: bool, **settings: object) -> Any:
    """For bytes. `^` and `$` match at each line."""
    options = re2.Options()
    for name, value in {"log_errors": False, "literal": not is_regex, **settings}.items():
        setattr(options, name, value)
    try:
        return re2.compile(b"(?m)" * is_regex + text.encode(), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace").replace("(?m)", "")[:200]
        raise UsageError(f"That is no RE2 expression ({cause}). RE2 has no lookaround or backreferences.") from None
