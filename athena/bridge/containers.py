"""A container is the engine's child, and no warden can end it. So it gets a label, by which it is removed."""

from dataclasses import replace

import anyio

from athena.model.errors import AthenaError
from athena.process.child import Launch, capture
from athena.process.custody import Custody

_LABEL = "athena.job"
_STARTERS = (("run",), ("create",), ("container", "run"), ("container", "create"), ("compose", "run"))
_PATIENCE_S = 8


def labelled(args: tuple[str, ...], job_id: str) -> tuple[str, ...]:
    """Unchanged if they start no container."""
    for words in _STARTERS:
        if args[: len(words)] == words:
            return (*words, "--label", f"{_LABEL}={job_id}", *args[len(words) :])
    return args


async def remove(launch: Launch, job_id: str) -> str:
    """A sentence on how it went."""

    async def docker(*args: str) -> list[str]:
        done = await capture(replace(launch, argv=("docker", *args)), Custody())
        if done.exit_code != 0:
            raise AthenaError(done.stderr.decode(errors="replace").strip()[:300])
        return done.stdout.decode(errors="replace").split()

    listing = ("ps", "--all", "--quiet", "--filter", f"label={_LABEL}={job_id}")
    try:
        with anyio.fail_after(_PATIENCE_S):
            if not (found := await docker(*listing)):
                return "It left no container."
            await docker("rm", "--force", *found)
            return "Its container was removed."
    except (AthenaError, TimeoutError) as error:
        cause = str(error) or "docker did not answer"
        return f'Its container may still run ({cause}). Find it with "docker {" ".join(listing)}".'
