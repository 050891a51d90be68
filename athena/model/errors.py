"""Errors whose message is written for the user, and says what to do next."""


class AthenaError(Exception):
    """Something that Athena could not do."""


class UsageError(AthenaError):
    """A request or setting that Athena cannot accept."""


def one_line(error: BaseException) -> str:
    """The cause of an error, as a user should read it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, AthenaError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"Unexpected {type(error).__name__}: {error}"
