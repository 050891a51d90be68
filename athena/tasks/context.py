"""The surroundings that a task was submitted in, so that it runs with those and never with another client's."""

import hashlib
import os
from typing import Self

from pydantic import BaseModel

from athena.config import Config, config_path
from athena.process.environment import minimal_environment
from athena.providers.catalog import all_providers
from athena.redact import secrets_in
from athena.registry.files import write_durably
from athena.registry.store import Store

_OWN = ("ATHENA_NO_SUBREAPER", "ATHENA_SKIP_SANDBOXES", "PYTHONPATH", "LD_LIBRARY_PATH")
_MOST_SECRET_BYTES = 64_000


class Context(BaseModel):
    """Variables that may be secret are not stored, so only a process that has the same ones can start the worker."""

    plain: dict[str, str]
    withheld: list[str]
    digest: str

    @classmethod
    def here(cls, config: Config, store: Store) -> Self:
        basics = minimal_environment(_OWN)
        plain = {name: value for name, value in basics.items() if not name.upper().endswith("_PROXY")}
        plain |= {"ATHENA_STATE_DIR": str(store.folder)}
        plain |= {"ATHENA_CONFIG": str(config_path())} if os.environ.get("ATHENA_CONFIG") else {}
        wanted = {*config.checks.pass_env}
        for provider in all_providers(config):
            if provider.settings.enabled and provider.command:
                wanted |= {
                    *provider.env,
                    *provider.adapter.keys,
                    *provider.adapter.settings,
                    *provider.settings.pass_env,
                }
        withheld = sorted({*basics, *minimal_environment(sorted(wanted))} & {*os.environ} - {*plain})
        return cls(plain=plain, withheld=withheld, digest=_digest(withheld))

    @classmethod
    def of(cls, queue: str, store: Store) -> Self:
        return cls.model_validate_json((store.folder / "queues" / f"{queue}.json").read_bytes())

    @property
    def queue(self) -> str:
        return hashlib.sha256(repr((sorted(self.plain.items()), self.digest)).encode()).hexdigest()[:16]

    def keep(self, store: Store) -> None:
        if not (path := store.private("queues") / f"{self.queue}.json").exists():
            write_durably(path, self.model_dump_json())

    def environment(self) -> dict[str, str] | None:
        """The worker's environment, if this process has the submitter's secrets."""
        if _digest(self.withheld) != self.digest:
            return None
        # The worker hands no agent these, but must know them to redact them.
        others = "\n".join(sorted(secrets_in(os.environ)))[:_MOST_SECRET_BYTES]
        return {name: os.environ[name] for name in self.withheld} | self.plain | {"ATHENA_SECRETS": f"\n{others}"}


def _digest(names: list[str]) -> str:
    return hashlib.sha256(repr([(name, os.environ.get(name)) for name in names]).encode()).hexdigest()
