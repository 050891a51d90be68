"""Freezes what is about to be started, so that what Aegis or a person approves is exactly what runs."""

import hashlib
import math
import os
import shlex
from dataclasses import dataclass, replace

import aegis
from athena.model.execution import Attempt, State
from athena.process.child import Launch
from athena.providers.adapter import Adapter, Invocation, Job
from athena.providers.catalog import Provider
from athena.providers.report import Report
from athena.router import prompts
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
        return (
            f"{self.turn.provider}: {argv}\n"
            f"  in {self.launch.cwd}, with {self.turn.access} access, sandbox {self.sandbox or 'none'}\n"
            f"  environment: {' '.join(sorted(self.launch.env))}\n"
            f"  deadlines in seconds: attempt {self.timeout_s:g}, idle {self.idle_s:g}, overall {self.overall_s:g}"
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
    job = Job(
        prompt=turn.prompt,
        folder=run.folder,
        access=turn.access,
        command=provider.command,
        env=provider.env,
        model=provider.model,
        session=turn.continues.session if turn.continues else None,
        budget_usd=await run.budget_left(),
        files=run.store.private("executions", run.id),
        custody=run.custody,
    )
    adapter = provider.adapter(job, Report(run.log, run.redactor))
    call = await adapter.invocation()
    env = {**job.env, "PWD": str(run.folder), **call.env}
    return Capsule(
        turn=turn,
        adapter=adapter,
        call=call,
        launch=Launch((*job.command, *call.args), run.folder, env, provider.settings.pty),
        sandbox=call.sandbox,
        timeout_s=turn.timeout_s or request.attempt_timeout_s or aegis.PROFILES[request.profile].attempt_timeout_s,
        idle_s=request.idle_timeout_s or provider.settings.idle_timeout_s or adapter.idle_timeout_s or math.inf,
        overall_s=request.overall_timeout_s or math.inf,
    )


async def clear_for_launch(run: Run, capsule: Capsule, question: aegis.Launch) -> aegis.Decision:
    """Aegis's recorded decision on this very capsule."""
    run.audit("launch", provider=str(capsule.turn.provider), sha256=capsule.sha256, plan=capsule.describe())
    return await run.ask(
        replace(
            question,
            plan_sha256=capsule.sha256,
            lacks_required_sandbox=run.config.policy.sandbox == "required" and capsule.sandbox is None,
            folder_moved=os.path.realpath(run.folder) != str(run.folder),
        )
    )
