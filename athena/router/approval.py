"""Asks a person, and takes their answer."""

import hashlib
import time

from sqlalchemy import Connection

from athena.config import Config, load_config_or_defaults
from athena.model.errors import AthenaError, UsageError
from athena.model.ids import new_id
from athena.process.nesting import depth
from athena.registry import approvals, audit
from athena.registry.approvals import Approval, Status
from athena.registry.store import Store
from athena.router.audit import entries


async def request(store: Store, config: Config, subject: str, description: str) -> Approval:
    description = config.redactor.text(description)
    digest = hashlib.sha256(description.encode()).hexdigest()
    approval = Approval(new_id("ap"), subject, description, digest, time.time() + config.policy.approval_timeout_s)

    def add(connection: Connection) -> None:
        approvals.add(connection, approval)
        _audit(connection, config, approval, "requested")

    await store.write(add)
    return approval


async def use(store: Store, config: Config, approval: Approval) -> Status:
    """Wait for the answer. "used" means approved, and now spent; any other status is a refusal."""
    while (status := (await find(store, approval.id)).status) == "pending":
        await store.changed(min(1, approval.expires_at - time.time()))

    def spend(connection: Connection) -> Status:
        spent = approvals.move(connection, approval.id, "approved", "used")
        outcome = "used" if spent else "expired" if status == "approved" else status
        _audit(connection, config, approval, outcome)
        return outcome

    return await store.write(spend)


async def find(store: Store, approval_id: str) -> Approval:
    if (approval := await store.read(approvals.find, approval_id.strip().lower())) is None:
        raise UsageError(f'There is no approval "{approval_id[:80]}". Run "athena approve" to list those that wait.')
    return approval


def require_a_person() -> None:
    if depth():
        raise AthenaError("A process that Athena started cannot answer for a person.")


async def answer(store: Store, approval_id: str, *, approved: bool, via: str) -> None:
    require_a_person()
    approval, config = await find(store, approval_id), load_config_or_defaults()
    status: Status = "approved" if approved else "denied"

    def record(connection: Connection) -> bool:
        if moved := approvals.move(connection, approval.id, "pending", status):
            _audit(connection, config, approval, status, via)
        return moved

    if not await store.write(record):
        raise AthenaError(f"{approval.id} is {(await find(store, approval.id)).status}, and can no longer be answered.")


def _audit(connection: Connection, config: Config, approval: Approval, status: str, via: str | None = None) -> None:
    facts = {"approval_id": approval.id, "status": status, "via": via, "sha256": approval.sha256}
    audit.add(connection, entries(config, "approval", approval.subject, None, **facts))
