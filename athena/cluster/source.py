"""Finds the commit on a remote that equals the submitter's files, or says why there is none. It pushes nothing."""

from pathlib import Path

from athena.cluster.branches import require_folder
from athena.cluster.records import Source
from athena.cluster.remote import listed
from athena.config import ClusterSettings
from athena.model.errors import UsageError
from athena.workspace import trees
from athena.workspace.repository import Repository, working_tree

_SHA1_DIGITS = 40


async def remotes_of(repository: Repository, settings: ClusterSettings) -> dict[str, str]:
    """By name, those of its remotes that the configuration lists, as it spells them."""
    fields = await repository.git.fields("config", "-z", "--get-regexp", r"^remote\..+\.url$", ok=(0, 1))
    pairs = (field.partition("\n")[::2] for field in fields)
    return {key[len("remote.") : -len(".url")]: own for key, url in pairs if (own := listed(settings, url))}


async def source_of(repository: Repository, folder: Path, settings: ClusterSettings) -> Source:
    root = repository.root
    if not (remotes := await remotes_of(repository, settings)):
        raise UsageError(f"No remote of {root} is among repositories under [cluster]. A person can add it there.")
    if (head := await repository.resolve("HEAD")) is None:
        raise UsageError(f"{root} has no commit. Commit and push, then submit again.")
    await _require_that_all_travels(repository, head, settings)
    await require_folder(repository, head, inside := str(folder.relative_to(root)))
    for name, url in remotes.items():
        if not await repository.git.line("rev-list", "-1", head, "--not", f"--remotes={name}", "--"):
            return Source(url=url, base=head, inside=inside)
    raise UsageError(f"Commit {head[:12]} of {root} is not on {' or '.join(remotes)}. Push it, then submit again.")


async def _require_that_all_travels(repository: Repository, head: str, settings: ClusterSettings) -> None:
    git, root = repository.git, repository.root
    if repository.has_own_filters or await git.run("ls-files", "--", ":(attr:filter=lfs)"):
        raise UsageError(f"{root} uses Git LFS or filters of its own, which workers do not carry. Use run_combo.")
    if len(head) != _SHA1_DIGITS:
        raise UsageError(f"{root} names its commits by SHA-256, which workers do not support. Use run_combo.")
    if changed := await trees.differences(git, head, await working_tree(git)):
        raise UsageError(
            f"{root} has uncommitted files, which a worker cannot see: {', '.join(sorted(changed)[:5])}. "
            "Commit and push them, or ignore them, then submit again."
        )
    included = (root / ".worktreeinclude").is_file() and not settings.without_included_files
    if included and (names := await git.fields("ls-files", "-oiz", "--exclude-from=.worktreeinclude")):
        raise UsageError(
            f".worktreeinclude names files that never leave this machine: {', '.join(names[:5])}. A person can have "
            "the workers' setup command supply them, and set without_included_files = true under [cluster]."
        )
