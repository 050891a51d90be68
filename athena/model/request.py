"""What a caller asks for. The descriptions are the tools' documentation, and cost the caller context."""

import hashlib
import os
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from aegis import PROFILES, Access
from athena.model.errors import UsageError
from athena.model.input import Arguments, Command, unknown

MAX_PROMPT_BYTES = 1024 * 1024


def resolve_folder(given: str) -> Path:
    if not os.path.isabs(expanded := os.path.expanduser(given)):
        raise UsageError(f'working_directory: "{given}" is relative. Give an absolute path, or one that starts with ~.')
    return Path(os.path.realpath(expanded))


def _inside_the_folder(path: str) -> str:
    if ".." in PurePosixPath(path).parts:
        raise ValueError("It must stay inside working_directory")
    return path


def _relative(given: Any, folder: Any) -> Any:
    """People and models write whole paths where a glob is meant, and a leading / also anchors a glob at the folder."""
    if not isinstance(given, str) or not (path := os.path.expanduser(given.strip())).startswith("/"):
        return given
    top = os.path.expanduser(folder).rstrip("/") if isinstance(folder, str) and "\0" not in folder + path else ""
    for root, whole in ((top, path), (os.path.realpath(top), os.path.realpath(path))) if top else ():
        if f"{whole}/".startswith(f"{root}/"):
            return whole[len(root) :].rstrip("/") or "."
    outside = os.path.exists(start := "/".join(path.split("/")[:3])) and not os.path.exists(top + start)
    if given.strip().startswith("~/") or (outside and path.strip("/").count("/")):
        raise ValueError(f'"{given[:200]}" is outside working_directory. Give paths relative to it')
    return given


def _glob(pattern: str) -> str:
    from pathspec import GitIgnoreSpec

    # In gitignore syntax "./src" matches nothing, where people mean the src at the top.
    pattern = pattern[1:] if pattern.startswith("./") else "**" if pattern == "." else pattern
    GitIgnoreSpec.from_lines([pattern])
    return pattern


Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4096, pattern=r"^[^\x00\n]*$")]
Name = Annotated[Line, Field(max_length=200)]
InnerPath = Annotated[Line, AfterValidator(_inside_the_folder)]
Glob = Annotated[InnerPath, AfterValidator(_glob)]
Seconds = Annotated[float, Field(gt=0)]


class Verification(Arguments):
    commands: tuple[Annotated[Command, Field(max_length=4096)], ...] = Field(
        (), max_length=50, description="Must exit 0; no shell"
    )
    files: tuple[Annotated[InnerPath, AfterValidator(lambda path: path.lstrip("/"))], ...] = Field(
        (), max_length=1000, description="Must exist"
    )
    protect: tuple[Glob, ...] = Field((), max_length=1000, description="Globs that must not change")
    max_repairs: int = Field(1, ge=0, le=10)
    review: bool = Field(False, description="Add another provider's opinion")
    pages: tuple[Line, ...] = Field((), max_length=20, description="Loopback URLs that must load")
    serve: Annotated[Command, Field(max_length=4096)] | None = Field(None, description="Command that serves pages")


class Work(Arguments):
    """The arguments that every way of starting work shares."""

    prompt: str = Field(description="The whole job; the agent sees nothing else")
    profile: str = Field(json_schema_extra={"enum": list(PROFILES)})
    working_directory: Line | None = Field(None, description="Absolute; required to write")
    overall_timeout_s: Seconds | None = None
    attempt_timeout_s: Seconds | None = None
    idle_timeout_s: Seconds | None = None
    verification: Verification = Field(default_factory=Verification)
    write_set: tuple[Glob, ...] = Field((), max_length=1000, description="Globs outside which nothing may change")
    isolation: Literal["in_place", "worktree"] | None = None
    max_cost_usd: float | None = Field(None, gt=0)
    idempotency_key: Name | None = None

    @model_validator(mode="before")
    @classmethod
    def _paths_from_the_folder(cls, values: Any) -> Any:
        def mended(given: Any, *names: str) -> Any:
            if not isinstance(given, dict):
                return given
            lists = (name for name in names if isinstance(given.get(name), list | tuple))
            return given | {
                name: [_relative(each, values.get("working_directory")) for each in given[name]] for name in lists
            }

        if isinstance(values, dict) and "verification" in values:
            values = values | {"verification": mended(values["verification"], "files", "protect")}
        return mended(values, "write_set")

    @field_validator("prompt")
    @classmethod
    def _has_text_within_the_limit(cls, prompt: str) -> str:
        if not prompt.strip():
            raise ValueError("It is empty. Describe the work")
        if (size := len(prompt.encode())) > MAX_PROMPT_BYTES:
            raise ValueError(f"It has {size:,} bytes, and the limit is 1 MB. Put the material in a file and name that")
        return prompt

    @field_validator("profile")
    @classmethod
    def _is_a_profile(cls, profile: str) -> str:
        if (name := profile.strip().lower()) not in PROFILES:
            raise ValueError(unknown("profile", profile, PROFILES))
        return name

    @property
    def access(self) -> Access:
        return PROFILES[self.profile].access

    @property
    def sha256(self) -> str:
        """Tells a repeated request from another one with the same idempotency key."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()


class Combo(Work):
    """Work, and who is to do it."""

    attempts: tuple[Name, ...] = Field((), max_length=20, description="In order: provider or provider:model")
    combo: Name | None = Field(None, description="A configured combo, in place of attempts")


class Request(Combo):
    resume: Name | None = Field(None, description="An ended execution_id to continue")

    @classmethod
    def of(cls, work: Work, **changes: Any) -> "Request":
        """The request within a tool's arguments, which are already valid."""
        return cls.model_construct(**{name: value for name, value in work if name in cls.model_fields} | changes)
