"""Freezes what is about to be started, so that what Aegis or a person approves is exactly what runs."""

import hashlib
import math
import os
import shlex
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import aegis
from athena.model.execution import Attempt, State
from athena.process.child import Launch
from athena.process.environment import prepended
from athena.providers.adapter import Adapter, Invocation, Job
from athena.providers.catalog import Provider
from athena.providers.report import Report
from athena.router import containment, prompts, toolchain
from athena.router.run import Run


@dataclass(frozen=True)
class Turn:
    provider: Provider
    prompt: str
    access: aegis.Access
    continues: Attempt | None = None
    """The attempt whose conversation this one goes on with."""
    timeout_s: float | None = None


@dataclass(frozen=True)
class Capsule:
    """A turn that is ready to start. Its adapter holds that one attempt's state, so it starts once."""

    turn: Turn
    adapter: Adapter
    call: Invocation
    launch: Launch
    sandbox: str | None
    timeout_s: float
    idle_s: float
    overall_s: float

    def describe(self) -> str:
        # Some CLIs take the prompt as an argument.
        prompt = None if self.call.stdin else self.turn.prompt
        argv = shlex.join("PROMPT" if prompt and word.endswith(prompt) else word for word in self.launch.argv)
        sandbox = self.launch.sandbox
        writable = f"  writable: {shlex.join(sandbox.writable)}\n" if sandbox else ""
        limits = ("attempt", self.timeout_s), ("idle", self.idle_s), ("overall", self.overall_s)
        return (
            f"{self.turn.provider}: {argv}\n"
            f"  in {self.launch.cwd}, with {self.turn.access} access, sandbox {self.sandbox or 'none'}\n"
            f"{writable}"
            f"  environment: {' '.join(sorted(self.launch.env))}\n"
            f"  deadlines in seconds: {', '.join(f'{name} {limit:g}' for name, limit in limits if limit < math.inf)}"
        )

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.describe().encode(errors="replace")).hexdigest()


def first_turn(run: Run, provider: Provider) -> Turn:
    earlier = run.plan.earlier
    tried = any(each.provider == provider.name and each.state != State.SKIPPED for each in run.record.attempts)
    # Some CLIs file their conversations by folder.
    possible = earlier and earlier.folder == run.folder and not tried
    continues = conversation(provider, earlier.attempts) if earlier and possible else None
    prompt = prompts.opening(run.plan, run.record, in_conversation=continues is not None)
    return Turn(provider, prompt, run.request.access, continues)


def repair_turn(run: Run, provider: Provider, failed: Attempt) -> Turn:
    assert failed.verification
    continues = conversation(provider, [failed])
    prompt = prompts.repair(run.plan, run.record, failed.verification, in_conversation=continues is not None)
    return Turn(provider, prompt, run.request.access, continues)


def conversation(provider: Provider, attempts: list[Attempt]) -> Attempt | None:
    """The attempt whose conversation this provider can go on with. Only the last knows how things stand."""
    last = next((each for each in reversed(attempts) if each.state != State.SKIPPED), None)
    return last if last and last.provider == provider.name and last.session and provider.adapter.resumes else None


async def prepare(run: Run, turn: Turn) -> Capsule:
    provider, request = turn.provider, run.request
    assert provider.command
    mechanism = await containment.mechanism_for(run, turn.access, has_own=provider.adapter.has_sandbox)
    job = Job(
        prompt=turn.prompt,
        folder=run.folder,
        access=turn.access,
        command=provider.command,
        env=provider.env,
        model=provider.model,
        session=turn.continues.session if turn.continues else None,
        budget_usd=await run.budget_left(),
        # A new one each time, or a link left there by one agent would redirect what is written for the next.
        files=Path(tempfile.mkdtemp(prefix="agent-", dir=run.store.private("executions", run.id))),
        custody=run.custody,
        sandbox=mechanism,
    )
    adapter = provider.adapter(job, Report(run.log, run.redactor))
    call = await adapter.invocation()
    env = prepended({**job.env, "PWD": str(run.folder), **call.env}, toolchain.redirection(run))
    sandbox = containment.for_agent(run, provider, job, mechanism) if mechanism else None
    own = call.sandbox if call.sandbox and not await containment.own_sandbox_fails(run) else None
    return Capsule(
        turn=turn,
        adapter=adapter,
        call=call,
        launch=Launch((*job.command, *call.args), run.folder, env, provider.settings.pty, sandbox),
        sandbox=mechanism or own,
        timeout_s=turn.timeout_s or request.attempt_timeout_s or aegis.PROFILES[request.profile].attempt_timeout_s,
        idle_s=request.idle_timeout_s or provider.settings.idle_timeout_s or adapter.idle_timeout_s or math.inf,
        overall_s=request.overall_timeout_s or math.inf,
    )


def clear_for_launch(run: Run, capsule: Capsule, question: aegis.Launch) -> aegis.Decision:
    """Aegis's decision on this very capsule. Save the record before starting it."""
    run.audit("launch", provider=str(capsule.turn.provider), sha256=capsule.sha256, plan=capsule.describe())
    return run.rule(
        replace(
            question,
            plan_sha256=capsule.sha256,
            lacks_required_sandbox=run.config.policy.sandbox == "required" and capsule.sandbox is None,
            folder_moved=os.path.realpath(run.folder) != str(run.folder),
        )
    )
