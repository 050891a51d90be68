"""The tools that list and end processes. In safe mode they know only those of this server's jobs."""

import shlex
from contextlib import suppress
from typing import Literal

import anyio
import psutil
from anyio.to_thread import run_sync

from aegis import BridgeAction
from athena.bridge.arguments import KillProcess, ListProcesses
from athena.bridge.bridge import Use
from athena.model.errors import AthenaError
from athena.model.replies import MAX_REPLY_BYTES, Reply, compact, cut, size
from athena.process import tree
from athena.process.child import GRACE_S
from athena.process.helper import FORKER_BOOT


async def list_processes(use: Use, arguments: ListProcesses) -> Reply:
    await use.permit(BridgeAction(use.rules, "read"))
    owners = await _owners(use)

    def collect() -> Reply:
        found: list[Reply] = []
        room = MAX_REPLY_BYTES - 300
        for process in psutil.process_iter() if use.rules.admin else sorted(owners, key=lambda each: each.pid):
            if (command := _command(use, process)) and arguments.filter.casefold() in command.casefold():
                row = compact({"pid": process.pid, "command": cut(command, 200), "job_id": owners.get(process)})
                if len(found) >= arguments.max or (room := room - size(row)) < 0:
                    return {"processes": found, "truncated": True, "next": "There are more. Narrow filter."}
                found.append(row)
        return {"processes": found}

    return await run_sync(collect)


async def kill_process(use: Use, arguments: KillProcess) -> Reply:
    try:
        process = psutil.Process(arguments.pid)
    except psutil.Error:
        raise AthenaError(f"There is no process {arguments.pid}. Look again with list_processes.") from None

    async def describe() -> str:
        return f"End process {process.pid}, started at {process.create_time():.0f}: {cut(_command(use, process), 500)}"

    whose = "job" if process in await _owners(use) else _whose(process)
    await use.permit(BridgeAction(use.rules, "kill", process=whose), describe, pid=process.pid)
    try:
        for send in (process.terminate, process.kill):
            send()
            with anyio.move_on_after(GRACE_S):
                while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    await anyio.sleep(0.02)
                break
        else:
            raise AthenaError(
                f"Process {process.pid} outlived SIGKILL. It may be waiting for a disk; look again later."
            )
    except psutil.AccessDenied:
        raise AthenaError(f"Process {process.pid} belongs to another user, who has to end it.") from None
    except psutil.NoSuchProcess:
        pass
    return {"pid": process.pid, "state": "ended"}


async def _owners(use: Use) -> dict[psutil.Process, str]:
    jobs = [job.id for job in use.bridge.jobs.running]
    return await run_sync(lambda: {process: job for job in jobs for process in tree.marked(f"{job}/")})


def _whose(process: psutil.Process) -> Literal["athena", "other"]:
    server = psutil.Process()
    with suppress(psutil.Error):
        if process.pid == 1 or process in (server, *server.parents()) or FORKER_BOOT in process.cmdline():
            return "athena"
    return "other"


def _command(use: Use, process: psutil.Process) -> str:
    with suppress(psutil.Error):
        return use.config.redactor.text(shlex.join(process.cmdline()))
    return ""
