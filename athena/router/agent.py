"""Runs an agent CLI once, and leaves it the moment that staying is pointless."""

import math
from dataclasses import dataclass

import anyio

from aegis import PROFILES, Access
from athena.model.execution import Attempt, Deadline, Failure, State, Usage
from athena.process.channels import Sink
from athena.process.child import CannotStartError, Child, Launch, start
from athena.providers.adapter import Job
from athena.providers.catalog import Provider
from athena.providers.failures import classify
from athena.providers.report import Report, Trouble
from athena.router.run import Run

_TICK_S = 0.25
_PATIENCE_S = 2.0
_PATIENCE_AT_WORK_S = 60.0
_LINGER_S = 2.0
"""How long a CLI that has answered gets to save its conversation and exit."""
_HURRY_S = 0.15
"""The same after an error, and the grace for a CLI that has done no work."""


@dataclass(frozen=True)
class Turn:
    provider: Provider
    prompt: str
    access: Access
    continues: Attempt | None = None
    """The attempt whose conversation this one goes on with."""
    successor: bool = False
    """A healthy provider could take over, so transient errors are not waited out."""
    timeout_s: float | None = None


class Agent:
    """Fills in `attempt` as the CLI runs. Its state stays `running` if the CLI answered: that alone is no success."""

    def __init__(self, run: Run, turn: Turn, attempt: Attempt) -> None:
        self.report = Report(run.log, run.redactor, on_news=lambda: self._nap.cancel())
        self._run = run
        self._turn = turn
        self._attempt = attempt
        self._nap = anyio.CancelScope()
        self._began = self._heard_at = anyio.current_time()
        self._timeout_s = (
            turn.timeout_s or run.request.attempt_timeout_s or PROFILES[run.request.profile].attempt_timeout_s
        )
        idle = (run.request.idle_timeout_s, turn.provider.settings.idle_timeout_s, turn.provider.adapter.idle_timeout_s)
        self._idle_s = next(filter(None, idle), math.inf)

    async def work(self) -> None:
        try:
            await self._launch()
        except CannotStartError as error:
            self._fail(Trouble(Failure.NOT_INSTALLED if error.missing else Failure.CRASHED, str(error)))
        finally:
            self.report.close()
            self._account()
        if self._attempt.state == State.RUNNING and (self.report.error or not self.report.done):
            self._fail(self.report.error or self.report.retry or self._unexplained())

    async def _launch(self) -> None:
        run, provider, attempt = self._run, self._turn.provider, self._attempt
        job = await self._job()
        adapter = provider.adapter(job, self.report)
        call = await adapter.invocation()
        attempt.auth, attempt.sandbox = provider.billing, call.sandbox
        env = {**job.env, "PWD": str(run.folder), **call.env}
        launch = Launch((*job.command, *call.args), run.folder, env, provider.settings.pty)
        child = None
        try:
            async with start(
                launch, run.custody, self._heard(adapter.read_stdout), self._heard(adapter.read_stderr)
            ) as child:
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

    async def _job(self) -> Job:
        run, turn = self._run, self._turn
        assert turn.provider.command
        return Job(
            prompt=turn.prompt,
            folder=run.folder,
            access=turn.access,
            command=turn.provider.command,
            env=turn.provider.env,
            model=turn.provider.model,
            session=turn.continues.session if turn.continues else None,
            budget_usd=await run.budget_left(),
            files=run.files,
            custody=run.custody,
        )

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
            wake_at = min(self._began + self._timeout_s, self._heard_at + self._idle_s, anyio.current_time() + _TICK_S)
            with anyio.CancelScope(deadline=wake_at) as self._nap:
                await child.exited.wait()
        if (report.error or report.retry) and not report.worked:
            child.grace_s = _HURRY_S
        return child.exited.is_set()

    def _out_of_patience(self) -> bool:
        # Judged by the CLI's own retry events, never by the clock: silence after one may be a model that is thinking.
        patience_s = _PATIENCE_AT_WORK_S if self.report.worked else _PATIENCE_S
        if self._turn.successor and self.report.retry and self.report.outage_s >= patience_s:
            self._fail(self.report.retry)
        return self._attempt.state.ended

    def _out_of_time(self, child: Child) -> bool:
        now = anyio.current_time()
        if now >= self._began + self._timeout_s:
            self._time_out("absolute_deadline", f"did not finish in {self._timeout_s:g} s")
        elif now >= self._heard_at + self._idle_s:
            if self.report.tools_running or child.runs_a_tool():
                self._heard_at = now
            else:
                self._time_out("idle_deadline", f"was silent for {self._idle_s:g} s, with no tool running")
        return self._attempt.state.ended

    async def _show_progress(self) -> None:
        record, activity = self._run.record, self.report.activity
        if (activity and activity != record.activity) or self.report.session != self._attempt.session:
            record.activity, self._attempt.session = activity or record.activity, self.report.session
            await self._run.save()

    def _heard(self, sink: Sink) -> Sink:
        def heard(data: bytes) -> None:
            self._heard_at = anyio.current_time()
            sink(data)

        return heard

    def _time_out(self, deadline: Deadline, what: str) -> None:
        self._attempt.fail(Failure.TIMEOUT, f"{self._attempt.provider} {what}.")
        self._attempt.expired_deadline = deadline

    def _fail(self, trouble: Trouble) -> None:
        provider = self._turn.provider
        advice = f" {provider.adapter.login_hint}, or check its key." if trouble.failure == Failure.AUTH else ""
        self._attempt.fail(trouble.failure, self._run.brief(f"{provider.name}: {trouble.message.rstrip('.')}.{advice}"))
        self._attempt.resets_at = trouble.resets_at

    def _unexplained(self) -> Trouble:
        code, stderr = self._attempt.exit_code, self.report.stderr.end
        if code == 0:
            return Trouble(Failure.NO_RESULT, "It exited without a final answer")
        how = "was killed" if code is None else f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
        last_line = stderr.rpartition("\n")[2][-300:]
        # A known CLI's stderr is its own voice. An unknown program's may be anything.
        failure = classify(last_line) if self._turn.provider.adapter.programs else Failure.CRASHED
        return Trouble(failure, f"It {how}: {last_line}" if last_line else f"It {how}")

    def _account(self) -> None:
        attempt, report, earlier = self._attempt, self.report, self._turn.continues
        before = earlier.session_usage if earlier else Usage()
        repeated = Usage.model_validate(
            {name: getattr(before, name) for name in self._turn.provider.adapter.cumulative}
        )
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
