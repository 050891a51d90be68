"""An activity's hold on its task. It is good only for as long as the server keeps answering heartbeats."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio
from temporalio import activity
from temporalio.client import AsyncActivityCancelledError
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

_BEATS_PER_TIMEOUT = 12


class Contact:
    def __init__(self, details: Callable[[], Awaitable[object]] | None = None) -> None:
        self.cancelled = anyio.Event()
        """The submitter wants the task ended."""
        self._details = details
        self._scope = anyio.CancelScope()
        timeout = activity.info().heartbeat_timeout
        assert timeout
        self._timeout_s = timeout.total_seconds()

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """The block begins once the server has answered, and is cancelled when it stops answering.

        That is at half the timeout, which leaves the other half to end the agent before another worker gets the task.
        """
        answered = anyio.Event()
        self._scope.deadline = anyio.current_time() + self._timeout_s / 2
        with self._scope:
            async with anyio.create_task_group() as group:
                group.start_soon(self._beat, answered)
                await answered.wait()
                yield
                group.cancel_scope.cancel()
                return
        raise ApplicationError("Its worker lost contact with Temporal.")

    async def _beat(self, answered: anyio.Event) -> None:
        # `activity.heartbeat` does not tell whether it arrived, and the SDK's own timer needs it all the same.
        handle = activity.client().get_async_activity_handle(task_token=activity.info().task_token)
        while True:
            details = [await self._details()] if self._details else []
            sent = anyio.current_time()
            activity.heartbeat(*details)
            try:
                await handle.heartbeat(*details)
            except AsyncActivityCancelledError:
                self.cancelled.set()
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    self._scope.cancel()
                await anyio.sleep(self._timeout_s / _BEATS_PER_TIMEOUT)
                continue
            self._scope.deadline = sent + self._timeout_s / 2
            answered.set()
            await anyio.sleep(self._timeout_s / _BEATS_PER_TIMEOUT)
