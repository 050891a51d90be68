"""Approval of a side effect: the caller's own confirmation of a preview, or a person's."""

import hashlib
import secrets
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, Self

from athena.bridge.previews import bounded
from athena.config import Config
from athena.model.errors import AthenaError
from athena.model.input import Arguments
from athena.model.replies import MAX_REPLY_BYTES, Reply, size
from athena.registry import approvals
from athena.registry.store import Store
from athena.router import approval

_MOST_OPEN = 200
_MOST_SHOWN_TO_PERSON = 200_000
_REFUSALS = {"denied": "A person denied this. Do not try it another way.", "expired": "Nobody approved this in time."}


class PendingError(Exception):
    """Nothing was done, and the reply says how to go on."""

    def __init__(self, reply: Reply) -> None:
        room = MAX_REPLY_BYTES
        while size(fitted := reply | {"preview": bounded(reply["preview"], room)}) > MAX_REPLY_BYTES:
            room = room * 3 // 4
        self.reply = fitted


class Petition(NamedTuple):
    preview: str
    digest: str
    """Of the tool, all its arguments and the preview, so that an approval lapses if its file or link changes."""
    token: str | None

    @classmethod
    def of(cls, tool: str, arguments: Arguments, preview: str) -> Self:
        asked = "\0".join((tool, arguments.model_dump_json(exclude={"confirm_token"}), preview))
        return cls(preview, hashlib.sha256(asked.encode()).hexdigest(), getattr(arguments, "confirm_token", None))


class Consent:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._tokens: dict[str, tuple[str, float]] = {}
        """For each token, its digest and when it expires."""
        self._asked: dict[str, approvals.Approval] = {}

    async def obtain(
        self, petition: Petition, config: Config, ask_person: Callable[[str], Awaitable[bool]] | None
    ) -> str:
        """What approved it, which is now spent. Raises PendingError, or AthenaError for a refusal.

        Without `ask_person`, the caller's own confirmation is enough.
        """
        petition = petition._replace(preview=config.redactor.text(petition.preview))
        if ask_person:
            return await self._from_person(petition, config, ask_person)
        if petition.token is None:
            raise self._offer(petition, config)
        digest, expires_at = self._tokens.pop(petition.token, ("", 0))
        if digest != petition.digest or expires_at < time.time():
            raise AthenaError(
                "confirm_token is used, expired, or for other arguments, or the file has changed since the preview. "
                "Nothing was done. Call again without it for a new preview."
            )
        return "confirm_token"

    async def withdraw(self) -> None:
        with suppress(AthenaError):
            while self._asked:
                await self._store.write(approvals.withdraw, self._asked.popitem()[1].subject)

    def _offer(self, petition: Petition, config: Config) -> PendingError:
        token = f"ct_{secrets.token_hex(8)}"
        self._tokens[token] = petition.digest, time.time() + config.policy.approval_timeout_s
        if len(self._tokens) > _MOST_OPEN:
            del self._tokens[next(iter(self._tokens))]
        step = "Nothing was done yet. If the preview is right, repeat the same call with confirm_token."
        return PendingError(
            {"state": "awaiting_confirmation", "preview": petition.preview, "confirm_token": token, "next": step}
        )

    async def _from_person(
        self, petition: Petition, config: Config, ask_person: Callable[[str], Awaitable[bool]]
    ) -> str:
        asked = await self._request(petition, config)
        await ask_person(asked.id)
        if (await approval.find(self._store, asked.id)).status == "pending":
            step = f'Nothing was done yet. Ask the user to run "athena approve {asked.id}", then repeat the same call.'
            raise PendingError(
                {"state": "awaiting_approval", "approval_id": asked.id, "preview": petition.preview, "next": step}
            )
        self._asked.pop(petition.digest, None)
        if (status := await approval.use(self._store, config, asked)) != "used":
            raise AthenaError(_REFUSALS.get(status, "That approval was already used. Call again to ask anew."))
        return asked.id

    async def _request(self, petition: Petition, config: Config) -> approvals.Approval:
        self._asked = {digest: each for digest, each in self._asked.items() if each.expires_at > time.time()}
        if petition.digest not in self._asked:
            if len(self._asked) >= _MOST_OPEN:
                raise AthenaError(f'{_MOST_OPEN} approvals are open. A person can list them with "athena approve".')
            subject, shown = f"bridge_{secrets.token_hex(5)}", bounded(petition.preview, _MOST_SHOWN_TO_PERSON)
            self._asked[petition.digest] = await approval.request(self._store, config, subject, shown)
        return self._asked[petition.digest]
