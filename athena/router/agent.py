"""Runs an agent CLI once, and leaves it the moment that staying is pointless."""

import anyio

from athena.model.execution import Attempt, Deadline, Failure, State, Usage
from athena.process.channels import Sink
from athena.process.child import CannotStartError, Child, start
from athena.providers.failures import classify
from athena.providers.report import Trouble
from athena.router.launch import Capsule
from athena.router.run import Run

_TICK_S = 0.25
_PATIENCE_S = 2.0
_PATIENCE_AT_WORK_S = 60.0
_LINGER_S = 2.0
"""How long a CLI that has answered gets to save its conversation and exit."""
_HURRY_S = 0.15
"""The same after an error, and the grace for a CLI that has done no work."""


class Agent:
    """Fills in `attempt` as the CLI runs. Its state stays `running` if the CLI answered: that alone is no success."""

    def __init__(self, run: Run, capsule: Capsule, *, has_successor: bool = False) -> None:
        """With a healthy successor to take over, transient errors are not waited out."""
        self._provider = provider = capsule.turn.provider
        self.attempt = Attempt(
            provider=provider.name,
            model=provider.model,
            state=State.RUNNING,
            auth=provider.billing,
            sandbox=capsule.sandbox,
        )
        self.report = capsule.adapter.report
        self.report.on_news = lambda: self._nap.cancel()
        self._run = run
        self._capsule = capsule
        self._has_successor = has_successor
        self._nap = anyio.CancelScope()
        self._began = self._heard_at = 0.0

    async def work(self) -> None:
        self._began = self._heard_at = anyio.current_time()
        try:
            if self.report.error is None:  # An adapter can tell beforehand that its CLI must not run here.
                await self._launch()
        except CannotStartError as error:
            self._fail(Trouble(Failure.NOT_INSTALLED if error.missing else Failure.CRASHED, str(error)))
        finally:
            self.report.close()
            self._account()
        if self.attempt.state == State.RUNNING and (self.report.error or not self.report.done):
            self._fail(self.report.error or self.report.retry or self._unexplained())

    async def _launch(self) -> None:
        adapter, call, attempt = self._capsule.adapter, self._capsule.call, self.attempt
        sinks, child = (self._heard(adapter.read_stdout), self._heard(adapter.read_stderr)), None
        try:
            async with start(self._capsule.launch, self._run.custody, *sinks) as child:
                adapter.send = child.stdin.send
                child.stdin.send(call.stdin.encode(), last=not call.keep_stdin_open)
                by_itself = await self._watch(child)
        finally:
            if child:
                attempt.exit_code, attempt.termination = child.exit_code, child.termination
        adapter.flush()
        if by_itself:
            adapter.on_exit(child.exit_code)
        elif self.report.done:
            attempt.exit_code = None  # It would be that of Athena's own signal.

    async def _watch(self, child: Child) -> bool:
        """Return when the CLI has exited, with True, or when it should be ended."""
        report = self.report
        while not child.exited.is_set():
            if report.error or report.done:
                with anyio.move_on_after(_HURRY_S if report.error else _LINGER_S):
                    await child.exited.wait()
                break
            if self._out_of_patience() or self._out_of_time(child):
                break
            await self._show_progress()
            wake_at = min(
                self._began + self._capsule.timeout_s,
                self._heard_at + self._capsule.idle_s,
                anyio.current_time() + _TICK_S,
            )
            with anyio.CancelScope(deadline=wake_at) as self._nap:
                await child.exited.wait()
        if (report.error or report.retry) and not report.worked:
            child.grace_s = _HURRY_S
        return child.exited.is_set()

    def _out_of_patience(self) -> bool:
        # Judged by the CLI's own retry events, never by the clock: silence after one may be a model that is thinking.
        patience_s = _PATIENCE_AT_WORK_S if self.report.worked else _PATIENCE_S
        if self._has_successor and self.report.retry and self.report.outage_s >= patience_s:
            self._fail(self.report.retry)
        return self.attempt.state.ended

    def _out_of_time(self, child: Child) -> bool:
        now = anyio.current_time()
        if now >= self._began + self._capsule.timeout_s:
            self._time_out("absolute_deadline", f"did not finish in {self._capsule.timeout_s:g} s")
        elif now >= self._heard_at + self._capsule.idle_s:
            if self.report.tools_running or child.runs_a_tool():
                self._heard_at = now
            else:
                self._time_out("idle_deadline", f"was silent for {self._capsule.idle_s:g} s, with no tool running")
        return self.attempt.state.ended

    async def _show_progress(self) -> None:
        record, activity = self._run.record, self.report.activity
        if (activity and activity != record.activity) or self.report.session != self.attempt.session:
            record.activity, self.attempt.session = activity or record.activity, self.report.session
            await self._run.save()

    def _heard(self, sink: Sink) -> Sink:
        def heard(data: bytes) -> None:
            self._heard_at = anyio.current_time()
            sink(data)

        return heard

    def _time_out(self, deadline: Deadline, what: str) -> None:
        self.attempt.fail(Failure.TIMEOUT, f"{self.attempt.provider} {what}.")
        self.attempt.expired_deadline = deadline

    def _fail(self, trouble: Trouble) -> None:
        provider = self._provider
        advice = f" {provider.adapter.login_hint}, or check its key." if trouble.failure == Failure.AUTH else ""
        self.attempt.fail(trouble.failure, self._run.brief(f"{provider.name}: {trouble.message.rstrip('.')}.{advice}"))
        self.attempt.resets_at = trouble.resets_at

    def _unexplained(self) -> Trouble:
        code, stderr = self.attempt.exit_code, self.report.stderr.end
        if code == 0:
            return Trouble(Failure.NO_RESULT, "It exited without a final answer")
        how = "was killed" if code is None else f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        last_line = stderr.rpartition("\n")[2][-300:]
        # A known CLI's stderr is its own voice. An unknown program's may be anything.
        failure = classify(last_line) if self._provider.adapter.programs else Failure.CRASHED
        return Trouble(failure, f"It {how}: {last_line}" if last_line else f"It {how}")

    def _account(self) -> None:
        attempt, report, earlier = self.attempt, self.report, self._capsule.turn.continues
        before = earlier.session_usage if earlier else Usage()
        repeated = Usage.model_validate({name: getattr(before, name) for name in self._provider.adapter.cumulative})
        attempt.usage = report.usage.without(repeated)
        attempt.session_usage = before.plus(attempt.usage)
        attempt.session, attempt.answer = report.session, report.answer
        attempt.duration_s = round(anyio.current_time() - self._began, 3)
        attempt.stdout, attempt.stderr = report.stdout.end, report.stderr.end
        self._run.record.usage = self._run.record.usage.plus(attempt.usage)
        if attempt.usage.cost_usd is None and (
            self._run.request.max_cost_usd or self._run.config.policy.daily_budget_usd
        ):
            self._run.note(f"{attempt.provider} reported no cost, so the budget does not count its attempt.")
