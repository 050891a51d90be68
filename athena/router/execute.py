"""An execution from its admission to its end. MCP, the CLI and the task worker all come through `execute`."""

import logging
import os
from pathlib import Path

import anyio

from athena.model.errors import AthenaError, one_line
from athena.model.execution import Attempt, Ending, Failure, State
from athena.process.custody import SurvivorsError
from athena.registry.files import write_durably
from athena.router.combo import Combo
from athena.router.consent import RefusedError, consent
from athena.router.review import review
from athena.router.run import Run
from athena.router.workplace import workplace

_logger = logging.getLogger(__name__)


async def execute(run: Run) -> None:
    """Never raises, and always leaves the record ended."""
    try:
        ending = await _within_bounds(run)
    except RefusedError as refusal:
        ending = Ending(state=State.FAILED, failure=Failure.DENIED, error=str(refusal))
    except SurvivorsError as error:
        ending = Ending(state=State.TERMINATION_UNCONFIRMED, error=str(error))
    except Exception as error:
        if not isinstance(error, AthenaError | OSError):
            _logger.exception("%s failed", run.id)
        ending = Ending(state=State.FAILED, failure=Failure.CRASHED, error=run.brief(one_line(error)))
    await _conclude(run, ending)


async def _within_bounds(run: Run) -> Ending:
    ending = None
    with run.scope:
        approved = await consent(run)
        async with workplace(run) as observer:
            ending = await Combo(run, observer, approved).play()
            if run.request.verification.review and isinstance(ending, Attempt) and ending.verification:
                ending.verification.review = await review(run, ending)
    if ending and not run.scope.cancelled_caught:
        return ending
    return run.stopped or Ending(
        state=State.TIMED_OUT,
        failure=Failure.TIMEOUT,
        expired_deadline="overall_deadline",
        error=f"The overall deadline of {run.request.overall_timeout_s:g} s passed while it was {run.record.state}.",
    )


async def _conclude(run: Run, ending: Ending) -> None:
    record = run.record
    answered = ending if isinstance(ending, Attempt) else record.attempts[-1] if record.attempts else None
    record.conclude(ending)
    record.duration_s = round(anyio.current_time() - run.started, 3)
    said = {"output": answered.answer} if answered else None
    run.audit("end", said, state=record.state, failure=record.failure, provider=record.provider)
    try:
        if answered and answered.answer:
            run.keep_answer(answered.answer)
        _publish_verdict(run)
    except (AthenaError, OSError) as error:
        run.note(f"A file of the result could not be written. {one_line(error)}")
    try:
        await run.save()
    except AthenaError as error:
        run.note(f"This result is not in the registry. {error}")
    finally:
        run.close()


def _publish_verdict(run: Run) -> None:
    if (folder := run.config.checks.verdict_dir) and run.record.verification:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        kept = {"execution_id", "state", "provider", "working_directory", "created_at", "changes", "verification"}
        write_durably(Path(folder, f"{run.id}.json"), run.record.model_dump_json(include=kept, exclude_none=True))
