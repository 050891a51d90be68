"""What was submitted. It is kept whole, in a private file, only for as long as the task may still be run."""

from pathlib import Path

from athena.model.errors import AthenaError
from athena.model.request import Request
from athena.model.task import Submission
from athena.registry.files import write_durably
from athena.registry.store import Store


def keep(store: Store, handle: str, submission: Submission) -> None:
    write_durably(_path(store, handle), submission.model_dump_json(exclude_defaults=True))


def load(store: Store, handle: str) -> Submission:
    try:
        return Submission.model_validate_json(_path(store, handle).read_bytes())
    except FileNotFoundError:
        raise AthenaError(f"The request of {handle} was discarded or has expired. Submit it again.") from None


def drop(store: Store, handle: str) -> None:
    _path(store, handle).unlink(missing_ok=True)


def as_request(submission: Submission) -> Request:
    """Without the key, which is the task's, and without the isolation, which the task's record has settled."""
    return Request.of(submission, idempotency_key=None, isolation=None)


def _path(store: Store, handle: str) -> Path:
    return store.private("tasks") / f"{handle}.json"
