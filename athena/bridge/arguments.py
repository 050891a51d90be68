"""What each bridge tool takes."""

from typing import Annotated

from pydantic import AfterValidator, Field, create_model

from athena.model.input import Arguments
from athena.model.request import Name

PathText = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Query = Annotated[str, Field(min_length=1, max_length=2000, pattern=r"^[^\x00\n]*$")]
Word = Annotated[str, Field(max_length=65536, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=0, lt=2**62)]
Limit = Annotated[Count, Field(ge=1)]
Wait = Annotated[float, Field(ge=0), AfterValidator(lambda seconds: min(seconds, 45.0))]


class Effect(Arguments):
    confirm_token: Name | None = None


class OnePath(Arguments):
    path: PathText


class ListDir(Arguments):
    path: PathText = "."
    offset: Count = 0
    max: Limit | None = None


class ReadFile(OnePath):
    offset_lines: Count = Field(0, description="Lines to skip")
    limit_lines: Limit = Field(2000, description="Default 2000")
    tail_lines: Limit | None = Field(None, description="Read this many last lines instead")
    offset_bytes: Count = 0


class ReadMultipleFiles(Arguments):
    paths: tuple[PathText, ...] = Field(min_length=1, max_length=50)


class MakeDir(Effect, OnePath):
    pass


class WriteFile(Effect, OnePath):
    content: str


class CreateProject(Effect):
    name: PathText
    files: dict[PathText, str] = Field(max_length=1000, description="Path in the project to content")


class EditFile(Effect, OnePath):
    old_text: str = Field(min_length=1)
    new_text: str
    replace_all: bool = False
    is_regex: bool = Field(False, description=r"RE2; \1 in new_text is a group")


class Move(Effect):
    to: PathText

    @property
    def source(self) -> str:
        return str(getattr(self, "from"))


MovePath: type[Move] = create_model("MovePath", __base__=Move, **{"from": PathText})  # type: ignore[call-overload]


class SearchFiles(Arguments):
    query: Query
    path: PathText = "."
    max: Limit = Field(50, description="Default 50")


class SearchContent(SearchFiles):
    is_regex: bool = False
    ignore_case: bool = False


class Command(Effect):
    command: Word
    cwd: PathText = "."


class RunCommand(Command):
    wait_s: Wait = Field(45, description="Default and most: 45")


class RunJob(Command):
    pty: bool = Field(False, description="Give it a terminal")


class Docker(Effect):
    args: tuple[Word, ...] = Field(min_length=1, max_length=500)
    cwd: PathText = "."
    wait_s: Wait = 45


class OneJob(Arguments):
    job_id: Name


class JobCancel(Effect, OneJob):
    pass


class JobWrite(Effect, OneJob):
    input: str = Field(max_length=65536)
    eof: bool = Field(False, description="Then close its input")


class JobOutput(OneJob):
    since_stdout: Count = 0
    since_stderr: Count = 0
    wait_s: Wait = Field(10, description="For new output. Default 10, at most 45")


class ListProcesses(Arguments):
    filter: str = ""
    max: Limit = 50


class KillProcess(Effect):
    pid: int = Field(ge=1, lt=2**31)
