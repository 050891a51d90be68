"""The bridge's tools. Those that the settings turn off are not listed."""

import base64
from collections.abc import Awaitable, Callable
from typing import Any

import mcp_types as types

from athena.bridge import arguments as takes
from athena.bridge import overview, processes, reading, search, terminal, writing
from athena.bridge.bridge import Bridge, Use
from athena.bridge.consent import PendingError
from athena.mcp_server.tool import READS, STOPS, Call, Result, Tool
from athena.model.input import Arguments
from athena.model.replies import Reply

Handler = Callable[[Use, Any], Awaitable[Reply | reading.Blocks]]
Row = tuple[Handler, type[Arguments], types.ToolAnnotations, str]

_ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_WRITES = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
_RUNS = types.ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

# fmt: off
_FILES: tuple[Row, ...] = (
    (overview.get_workspace_info, Arguments, READS,
     "The workspace folder, what is allowed, and the running jobs. Paths are relative to the workspace."),
    (reading.list_dir, takes.ListDir, READS, "List a folder, sorted. Names of folders end in a slash."),
    (reading.get_file_info, takes.OnePath, READS, "Type, size, mode and time of change."),
    (reading.read_file, takes.ReadFile, READS,
     "Read a page of a text file of any size, or an image. Notes in brackets after the content are not part of it."),
    (reading.read_multiple_files, takes.ReadMultipleFiles, READS, "Read up to 50 text files at once."),
    (search.search_files, takes.SearchFiles, READS,
     "Find files by part of their name, or by a glob such as *.py. Ignored files are left out."),
    (search.search_content, takes.SearchContent, READS,
     "Find lines that hold a text or an RE2 expression. Ignored and binary files are left out."),
    (writing.write_file, takes.WriteFile, _WRITES,
     "Create or replace a file, and its folders. To change part of one, use edit_file."),
    (writing.edit_file, takes.EditFile, _WRITES,
     "Replace old_text, which must match once unless replace_all is set. All other bytes stay as they are."),
    (writing.create_project, takes.CreateProject, _WRITES, "Create or replace files in the folder name: all or none."),
    (writing.make_dir, takes.MakeDir, _ADDS, "Make a folder, and those above it."),
    (writing.move_path, takes.MovePath, _WRITES, "Move or rename a file or folder. to is the whole new path."),
)
_TERMINAL: tuple[Row, ...] = (
    (terminal.run_command, takes.RunCommand, _RUNS,
     "Run one allowed program and wait. There is no shell: no pipes, &&, redirection, globs or variables. "
     "If it outlasts the wait it becomes a job."),
    (terminal.run_job, takes.RunJob, _RUNS,
     "Start a long or interactive command, such as a server or a REPL, and return its job_id. No shell."),
    (terminal.job_status, takes.OneJob, READS, "A job's state and exit code."),
    (terminal.job_output, takes.JobOutput, READS,
     "Wait for a job's output. Pass the last next_stdout and next_stderr as since_stdout and since_stderr."),
    (terminal.job_write, takes.JobWrite, _RUNS, "Send input to a job. End each line with a newline."),
    (terminal.job_cancel, takes.JobCancel, STOPS, "End a job and every process that it started."),
    (processes.list_processes, takes.ListProcesses, READS, "List processes: in safe mode, only those of jobs."),
    (processes.kill_process, takes.KillProcess, STOPS, "End one process: in safe mode, only one of a job."),
)
_DOCKER: tuple[Row, ...] = (
    (terminal.docker, takes.Docker, _RUNS,
     'Run docker with args such as ["ps"]. Cancelling its job removes the container that it started.'),
)
# fmt: on


def bridge_tools(bridge: Bridge) -> list[Tool]:
    rules = bridge.terms.at_start.rules
    return [_tool(bridge, *row) for row in _FILES + _TERMINAL * rules.terminal + _DOCKER * rules.docker]


def needs_of(name: str) -> list[str] | None:
    """The settings that turn a tool on. None if the bridge has no such tool."""
    groups = ((_FILES, list[str]()), (_TERMINAL, ["allow_shell"]), (_DOCKER, ['mode = "admin"', "allow_docker"]))
    return next((needs for rows, needs in groups if any(row[0].__name__ == name for row in rows)), None)


def _tool(bridge: Bridge, handler: Handler, model: type[Arguments], hints: types.ToolAnnotations, text: str) -> Tool:
    async def handle(call: Call, arguments: Arguments) -> Result:
        try:
            answer = await handler(Use(bridge, handler.__name__, arguments, call.ask_person, call.left_of), arguments)
        except PendingError as pending:
            answer = pending.reply
        return Result(answer) if isinstance(answer, dict) else Result({}, content=list(map(_block, answer)))

    return Tool(handler.__name__, text, model, handle, hints)


def _block(item: str | reading.Image) -> types.ContentBlock:
    if isinstance(item, str):
        return types.TextContent(text=item)
    return types.ImageContent(data=base64.b64encode(item.data).decode(), mime_type=item.mime_type)
