"""The base of everything that people and models type: tool arguments and settings."""

import difflib
import shlex
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, model_validator

from athena.model.errors import UsageError


class Input(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)
    noun: ClassVar[str] = "key"

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for key in values.keys() - cls.model_fields.keys():
            raise ValueError(unknown(cls.noun, key, cls.model_fields))
        return {key: value for key, value in values.items() if value is not None}

    @classmethod
    def parse(cls, values: object, source: str = "") -> Self:
        """Validate, or raise a UsageError that names each bad value's place but never quotes the value."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = [
                ": ".join(filter(None, (".".join(map(str, found["loc"])), _plainly(found["msg"]))))
                for found in error.errors()[:5]
            ]
            raise UsageError(source + "; ".join(problem.rstrip(".") for problem in problems) + ".") from None


def _plainly(message: str) -> str:
    return message.removeprefix("Value error, ").replace("a valid tuple", 'a list, as in ["a", "b"]')


class Arguments(Input):
    noun = "argument"


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A sentence that refuses a name and offers the nearest known one."""
    name, choices = name[:80], list(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    guess = f' Did you mean "{nearest[0]}"?' if nearest else ""
    return f'Unknown {kind} "{name}".{guess} Known: {", ".join(choices) or "none"}.'


def split_command(command: str) -> tuple[str, ...]:
    """The argv of a command line, which runs without a shell. Raises ValueError for one that needs a shell."""
    quote, escaped = "", False
    for character in command.strip():
        if escaped:
            escaped = False
        elif character == "\\" and quote != "'":
            escaped = True
        elif quote:
            quote = "" if character == quote else quote
        elif character in "'\"":
            quote = character
        elif character in "|&;<>`\n":
            raise ValueError(f"{character!r} needs a shell, and commands run without one. Give each command by itself")
    if "\0" in command or not (argv := shlex.split(command)):
        raise ValueError("A command cannot be empty or hold a NUL character")
    if "=" in argv[0] and argv[0].partition("=")[0].isidentifier():
        raise ValueError(
            "Setting a variable needs a shell, and commands run without one. Checks take env under [checks]"
        )
    return tuple(argv)


def _splits(command: str) -> str:
    split_command(command)
    return command.strip()


Command = Annotated[str, AfterValidator(_splits)]
