"""Turns a submission into a cluster's task. What cannot work on another machine is refused here, with the cause."""

import hashlib

import aegis
from athena.cluster.records import RemoteTask
from athena.cluster.server import CONVERTER
from athena.cluster.source import source_of
from athena.config import ClusterSettings, load_config
from athena.model.errors import UsageError
from athena.model.task import HANDLE_PREFIX, Submission
from athena.process.custody import Custody
from athena.redact import MASK
from athena.registry.store import Store
from athena.router.plan import placed_plan
from athena.tasks import submissions
from athena.tasks.intake import admit, new_task
from athena.workspace.repository import Repository

_MOST_PACKED_BYTES = 1_500_000


def handle_for(settings: ClusterSettings, key: str) -> str:
    """It is the workflow's id too, so Temporal itself refuses a second task with the same key."""
    return f"{HANDLE_PREFIX}_{hashlib.sha256(f'{settings.queue}/{key}'.encode()).hexdigest()[:16]}"


async def draft(store: Store, settings: ClusterSettings, submission: Submission, origin: aegis.Origin) -> RemoteTask:
    handle = handle_for(settings, submission.idempotency_key)
    plan = placed_plan(submissions.as_request(submission), origin, load_config(), store)
    await admit(store, plan, handle)
    await _require_that_it_travels(submission)
    repository, source = None, None
    if plan.folder:
        if (repository := await Repository.find(plan.folder, store.folder, Custody())) is None:
            raise UsageError(f"{plan.folder} is in no git repository, so no worker can get its files. Use run_combo.")
        source = await source_of(repository, plan.folder, settings)
    task = new_task(handle, submission, plan, settings.queue, repository.root if repository else None)
    return RemoteTask(
        **task.model_dump() | {"origin": "caller"},
        request_sha256=submission.sha256,
        contact_timeout_s=settings.contact_timeout_s,
        source=source,
    )


def as_text(submission: Submission) -> str:
    return submission.model_dump_json(exclude_defaults=True)


async def _require_that_it_travels(submission: Submission) -> None:
    if submission.merge:
        raise UsageError('merge: A worker cannot reach your files. Leave it out, and use "athena task accept" later.')
    if submission.isolation == "in_place":
        raise UsageError("isolation: A worker cannot work in your folder. Leave it out, or use run_combo.")
    asked, redactor = submission.verification, load_config().redactor
    words = "\n".join((submission.prompt, *asked.commands, *asked.pages, asked.serve or "")).encode()
    if redactor.whole(words).count(MASK) > words.count(MASK):
        raise UsageError(
            "The prompt or a check holds what looks like a secret, which Temporal would store. "
            "Take it out, and give it to the workers through env or pass_env in their configuration."
        )
    if (await CONVERTER.encode([as_text(submission)]))[0].ByteSize() > _MOST_PACKED_BYTES:
        raise UsageError("The request is too large for Temporal. Put the material in a committed file and name that.")
