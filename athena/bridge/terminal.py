"""The tools that run commands, and those that watch, feed and end them."""

import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from aegis import BridgeAction
from athena.bridge import containers
from athena.bridge.arguments import Docker, JobCancel, JobOutput, JobWrite, OneJob, RunCommand, RunJob
from athena.bridge.bridge import Use
from athena.bridge.confinement import sandbox_for
from athena.bridge.jobs import Job
from athena.model.ids import new_id
from athena.model.input import split_command
from athena.model.replies import MAX_REPLY_BYTES, Reply, compact, cut, size
from athena.process.child import Launch
from athena.process.environment import minimal_environment

_PAGE_BYTES = 16_000
_POLL_S = 0.02
# Pagers would wait for a key, and Python would keep a job's output in its buffer.
_ENVIRONMENT = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
_NO_VARIABLES = (
    "Setting a variable needs a shell, and commands run without one. Use the program's own option or settings file."
)
_BLOCKED = re.compile("resource busy|read-only file system|operation not permitted|permission denied", re.IGNORECASE)
_SANDBOX_NOTE = (
    "The sandbox may have caused this. It keeps git's settings and hooks, and most of what is outside the workspace, "
    "read-only. Trying again will not help: ask the user to run it. For one git command, use git -c name=value."
)


async def run_command(use: Use, arguments: RunCommand) -> Reply:
    job = await _permitted(use, _parsed(BridgeAction(use.rules, "command"), arguments.command), arguments.cwd)
    return await _run_for(use, job, arguments.wait_s)


async def run_job(use: Use, arguments: RunJob) -> Reply:
    job = await _permitted(use, _parsed(BridgeAction(use.rules, "command"), arguments.command), arguments.cwd)
    job.launch = replace(job.launch, pty=arguments.pty)
    await use.bridge.jobs.start(job)
    return status(use, job)


async def docker(use: Use, arguments: Docker) -> Reply:
    action = BridgeAction(use.rules, "docker", argv=("docker", *arguments.args))
    if len(arguments.args) == 1 and arguments.args[0].strip():  # Some clients send a list as one string.
        action = _parsed(action, f"docker {arguments.args[0]}")
    job = await _permitted(use, action, arguments.cwd)
    if (args := containers.labelled(action.argv[1:], job.id)) != action.argv[1:]:
        job = Job(job.id, replace(job.launch, argv=("docker", *args)), partial(containers.remove, job.launch, job.id))
    return await _run_for(use, job, arguments.wait_s)


async def job_status(use: Use, arguments: OneJob) -> Reply:
    return status(use, await _watched(use, arguments))


async def job_cancel(use: Use, arguments: JobCancel) -> Reply:
    job = await _watched(use, arguments)
    await job.cancel()
    return status(use, job)


async def job_write(use: Use, arguments: JobWrite) -> Reply:
    job = use.bridge.jobs.get(arguments.job_id)

    async def describe() -> str:
        closing = ", and close its input" * arguments.eof
        return f"Type into {job.id} ({_command(use, job)}){closing}:\n{arguments.input}"

    await use.permit(BridgeAction(use.rules, "input"), describe, {"input": arguments.input}, job_id=job.id)
    job.write(arguments.input.encode(), last=arguments.eof)
    return status(use, job)


async def job_output(use: Use, arguments: JobOutput) -> Reply:
    job = await _watched(use, arguments)
    cursors = arguments.since_stdout, arguments.since_stderr
    with anyio.move_on_after(use.left_of(arguments.wait_s)):
        seen = None
        while not job.ended.is_set():
            sizes = job.stdout.size, job.stderr.size
            has_news = sizes != seen and {"stdout", "stderr"} & _output(use, job, cursors, _PAGE_BYTES).keys()
            seen = sizes
            await anyio.sleep(_POLL_S)  # After news too, because a line often comes in several writes.
            if has_news:
                break
    return status(use, job) | _output(use, job, cursors, _PAGE_BYTES)


def status(use: Use, job: Job) -> Reply:
    return compact(
        {
            "job_id": job.id,
            "state": job.state,
            "command": _command(use, job),
            "exit_code": job.child.exit_code if job.child and job.state != "running" else None,
            "duration_s": job.duration_s,
            "sandbox": job.launch.sandbox.mechanism if job.launch.sandbox else "none",
            "note": job.note and use.config.redactor.text(job.note),
        }
    )


def _parsed(action: BridgeAction, command: str) -> BridgeAction:
    try:
        return replace(action, argv=split_command(command))
    except ValueError as error:
        return replace(action, argv=(), unparsed=_why_unparsed(command, error))


def _why_unparsed(command: str, error: ValueError) -> str:
    if re.match(r"\s*\w+=", command):
        return _NO_VARIABLES
    advice = "Give the folder as cwd, not with cd" if command.split()[:1] == ["cd"] else None
    return f"{error}. {advice or 'Inside quotes, any character is plain text'}."


async def _permitted(use: Use, action: BridgeAction, folder: str) -> Job:
    cwd, job_id, command = use.jail.resolve(folder), new_id("job"), shlex.join(action.argv)
    env = minimal_environment(("DOCKER_*",) if action.kind == "docker" else ()) | _ENVIRONMENT
    sandbox = await sandbox_for(use.rules, use.config, Path(cwd), env)
    lacking = use.config.policy.sandbox == "required" and not sandbox

    async def describe() -> str:
        confined = "in a sandbox" if sandbox and not use.rules.admin else "with your full access"
        return f"Run in {cwd}, {confined}:\n{command}"

    action = replace(action, visits=(cwd,), lacks_required_sandbox=lacking)
    await use.permit(action, describe, {"command": command}, job_id=job_id)
    with use.jail.folder(cwd):
        return Job(job_id, Launch(action.argv, Path(cwd), env, sandbox=sandbox))


async def _run_for(use: Use, job: Job, wait_s: float) -> Reply:
    """The end of its output. If it outlasts the wait, it stays as a job."""
    try:
        await use.bridge.jobs.start(job)
        if not job.ended.is_set():
            job.write(b"", last=True)
        with anyio.move_on_after(use.left_of(wait_s)):
            await job.ended.wait()
    except anyio.get_cancelled_exc_class():
        job.stop("The caller cancelled its request.")
        raise
    room = MAX_REPLY_BYTES // 2
    while True:
        reply = status(use, job) | _output(use, job, (job.stdout.size - room, job.stderr.size - room), room)
        if job.state == "running":
            reply["next"] = "It is still running. Follow it with job_output, or end it with job_cancel."
        if max(job.stdout.size, job.stderr.size) > room:
            reply |= {"truncated": "This is the end of the output. job_output pages through what came before."}
        if size(reply) <= MAX_REPLY_BYTES:
            return reply
        room = room * 3 // 4


async def _watched(use: Use, arguments: OneJob) -> Job:
    await use.permit(BridgeAction(use.rules, "watch"), job_id=arguments.job_id)
    return use.bridge.jobs.get(arguments.job_id)


def _output(use: Use, job: Job, cursors: tuple[int, int], room: int) -> Reply:
    reply: Reply = {}
    for name, stream, since in zip(("stdout", "stderr"), (job.stdout, job.stderr), cursors, strict=True):
        piece = stream.read(max(0, since), room, use.config.redactor)
        reply |= {name: piece.text, f"next_{name}": piece.end}
        if piece.start > max(0, since):
            reply[f"{name}_bytes_lost"] = piece.start - max(0, since)
        if piece.start + room < stream.size:
            reply["more"] = True
    failed = job.state == "exited" and job.child and job.child.exit_code
    if failed and job.launch.sandbox and not use.rules.admin and _BLOCKED.search(reply["stdout"] + reply["stderr"]):
        reply["note"] = _SANDBOX_NOTE
    return compact(reply)


def _command(use: Use, job: Job) -> str | None:
    return cut(use.config.redactor.text(shlex.join(job.launch.argv)), 200)
