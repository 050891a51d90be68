"""The connection to Temporal, and what can be read there about a task."""

import asyncio
import logging
import os
import zlib
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import anyio
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import Client, WorkflowExecutionDescription, WorkflowExecutionStatus
from temporalio.contrib.pydantic import pydantic_data_converter
from temporalio.converter import PayloadCodec
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from athena.cluster.records import LOOK, MEMO, TRY, Progress, RemoteTask, Report
from athena.config import ClusterSettings
from athena.model.errors import AthenaError, UsageError
from athena.model.task import OPEN_TASK_STATES, TaskState

_PATIENCE_S = 12
_COMPRESS_FROM_BYTES = 1000
_COMPRESSED = b"binary/zlib"
_EVENTS_OF_A_NEW_RUN = 3

_clients: dict[ClusterSettings, Client] = {}


class _Compression(PayloadCodec):
    """As JSON, a prompt of 1 MB can grow to six. Temporal takes two."""

    async def encode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            Payload(metadata={"encoding": _COMPRESSED}, data=zlib.compress(each.SerializeToString()))
            if each.ByteSize() > _COMPRESS_FROM_BYTES
            else each
            for each in payloads
        ]

    async def decode(self, payloads: Sequence[Payload]) -> list[Payload]:
        return [
            Payload.FromString(zlib.decompress(each.data)) if each.metadata.get("encoding") == _COMPRESSED else each
            for each in payloads
        ]


CONVERTER = replace(pydantic_data_converter, payload_codec=_Compression())


@asynccontextmanager
async def reaching(settings: ClusterSettings, next_step: str = "") -> AsyncIterator[Client]:
    """A client for a few short calls, whose failures become sentences."""
    try:
        with anyio.fail_after(_PATIENCE_S):
            yield _clients.get(settings) or _clients.setdefault(settings, await _connect(settings))
    except (RPCError, ConnectionError, TimeoutError) as error:
        cause = " ".join(str(error).split())[:300] or f"no answer in {_PATIENCE_S} s"
        raise AthenaError(
            f"The Temporal server at {settings.address} cannot be used ({cause}). "
            f"Check that it runs, and the settings under [cluster]. {next_step}".strip()
        ) from None


async def _connect(settings: ClusterSettings) -> Client:
    key = settings.api_key.get_secret_value() if settings.api_key else os.environ.get("TEMPORAL_API_KEY")
    files = (settings.tls_ca, settings.tls_cert, settings.tls_key)
    ca, cert, private = (Path(name).read_bytes() if name else None for name in files)
    secure = settings.tls or key or any(files)
    tls = TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=private) if secure else False
    try:
        return await Client.connect(
            settings.address,
            namespace=settings.namespace,
            api_key=key,
            tls=tls,
            data_converter=CONVERTER,
            runtime=_runtime(),
        )
    except (RuntimeError, ValueError) as error:
        raise ConnectionError(str(error)) from None


@cache
def _runtime() -> Runtime:
    """The SDK's core would log to stdout, which carries MCP and `--json`."""
    logs = LoggingConfig(LoggingConfig.default.filter, LogForwardingConfig(logging.getLogger("temporalio")))
    return Runtime(telemetry=TelemetryConfig(logging=logs))


@dataclass
class Standing:
    """A task as the server has it now."""

    task: RemoteTask
    run_id: str
    open: bool
    cancelling: bool = False
    progress: Progress | None = None


async def standing(client: Client, handle: str) -> Standing:
    try:
        description = await client.get_workflow_handle(handle).describe()
        task: RemoteTask = await description.memo_value(MEMO, type_hint=RemoteTask)
    except (RPCError, KeyError) as error:
        if isinstance(error, RPCError) and (error.status != RPCStatusCode.NOT_FOUND or "amespace" in error.message):
            raise
        raise UsageError(f'There is no task "{handle[:80]}". List the tasks to see their handles.') from None
    found = Standing(task, description.run_id, description.status == WorkflowExecutionStatus.RUNNING)
    if found.open and task.state.active:
        await _add_what_runs(found, description)
    elif not found.open and task.state in OPEN_TASK_STATES:
        task.state, task.reason = TaskState.FAILED, "Its workflow was ended in Temporal, and not by Athena."
    return found


async def _add_what_runs(found: Standing, description: WorkflowExecutionDescription) -> None:
    """A workflow does not learn that its activity has started, so the memo says `queued` throughout."""
    raw, task = description.raw_description, found.task
    found.cancelling = raw.workflow_extended_info.cancel_requested
    pending = next(iter(raw.pending_activities), None)
    if pending is None:
        between_steps = description.history_length > _EVENTS_OF_A_NEW_RUN and not task.quota_reset
        task.state = TaskState.RUNNING if between_steps else TaskState.QUEUED
    elif pending.activity_type.name != TRY:
        task.state = TaskState.QUEUED if pending.activity_type.name == LOOK else TaskState.RUNNING
    elif pending.state != PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED:
        task.state = TaskState.RUNNING
        if details := pending.heartbeat_details.payloads:
            (found.progress,) = await CONVERTER.decode(details, [Progress])
    if found.cancelling and task.state == TaskState.QUEUED:
        task.state, task.reason = TaskState.CANCELLED, "Cancelled on request."


async def unmet(client: Client, handles: list[str]) -> dict[str, TaskState]:
    """Those that have not completed. One that Temporal has forgotten counts as failed."""

    async def state(handle: str) -> TaskState:
        with suppress(UsageError):
            return (await standing(client, handle)).task.state
        return TaskState.FAILED

    states = zip(handles, await asyncio.gather(*map(state, handles)), strict=True)
    return {handle: state for handle, state in states if state != TaskState.COMPLETED}


async def submission_of(client: Client, handle: str, run_id: str | None = None) -> str:
    """From the workflow's input, so that the history holds it once and not once for each try."""
    events = client.get_workflow_handle(handle, run_id=run_id).fetch_history_events(page_size=1)
    started = (await anext(events)).workflow_execution_started_event_attributes
    (text,) = await CONVERTER.decode(started.input.payloads[1:], [str])
    return str(text)


async def report_of(client: Client, task: RemoteTask) -> Report | None:
    """That of its latest execution. None if there is none, or if that run is past the namespace's retention."""
    if not (task.latest and task.reported_in):
        return None
    try:
        history = await client.get_workflow_handle(task.handle, run_id=task.reported_in).fetch_history()
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise
    tries = {e.event_id for e in history.events if e.activity_task_scheduled_event_attributes.activity_type.name == TRY}
    for event in reversed(history.events):
        if (completed := event.activity_task_completed_event_attributes).scheduled_event_id in tries:
            report: Report = (await CONVERTER.decode(completed.result.payloads, [Report]))[0]
            if report.execution and report.execution.execution_id == task.latest:
                return report
    return None
