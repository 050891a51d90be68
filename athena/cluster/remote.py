"""Fetches from and pushes to a git remote. Nothing else in Athena gets a transport or the user's git credentials."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from athena.config import ClusterSettings
from athena.model.errors import AthenaError
from athena.process.custody import Custody
from athena.process.environment import minimal_environment
from athena.registry.store import Store
from athena.workspace.git import Git, GitError

_CREDENTIALS = (
    *("SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_SSL_*"),
    # What the usual credential helpers need to reach a keyring or a token.
    *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "GH_TOKEN", "GITHUB_TOKEN", "GITLAB_TOKEN", "GCM_*"),
)
_PROTOCOLS = "ssh:https:http:git:file"
_SETTINGS = {
    "transfer.unpackLimit": "20",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "300",
    "push.gpgSign": "false",
    "push.followTags": "false",
    "submodule.recurse": "false",
}


def listed(settings: ClusterSettings, url: str) -> str | None:
    """This machine's own spelling of a repository, which is the only one that git is ever given."""
    return next((own for own in settings.repositories if identity(own) == identity(url)), None)


def identity(url: str) -> str:
    """The same for a repository's ssh and https addresses."""
    scheme, has_scheme, rest = url.partition("://")
    if not has_scheme:
        rest = scheme if url.startswith("/") else scheme.replace(":", "/", 1)
    host, _, path = rest.partition("/")
    return f"{host.rpartition('@')[2].lower()}/{path.strip('/').removesuffix('.git')}"


@dataclass(frozen=True)
class Remote:
    url: str
    store: Store
    git_folder: Path | None = None
    """The repository whose objects are sent and received."""

    async def fetch(self, commits: Collection[str], having: Collection[str] = ()) -> None:
        """`having` are commits that are here whole, so that their history is not sent again."""
        options = ("--quiet", "--no-tags", "--no-write-fetch-head")
        with self._courier(having) as git:
            try:
                await git.run("fetch", *options, "--", self.url, *commits)
            except GitError:  # Some servers hand out only what is asked for by name.
                await self._run(git, "fetch", *options, "--", self.url, "refs/heads/*:refs/fetched/*")
                for commit in commits:
                    if not await git.line("rev-parse", "-q", "--verify", f"{commit}^{{commit}}", ok=(0, 1)):
                        raise AthenaError(f"{self.url} lacks the commit {commit}. Push it, then try again.") from None

    async def move(self, branch: str, old: str | None, new: str | None, *, drop: str | None = None) -> None:
        """Only if the branch is still at `old`, or at `new` already. None is for a branch that does not exist."""
        ref = f"refs/heads/{branch}"
        options = ("--quiet", "--atomic", f"--force-with-lease={ref}:{old or ''}")
        specs = (f"{new or ''}:{ref}", *([f":refs/heads/{drop}"] if drop else []))
        with self._courier() as git:
            await self._run(git, "push", *options, "--", self.url, *specs)

    async def remove(self, branch: str, at: str | None, try_name: str | None) -> None:
        """A branch that is gone already is no error."""
        with self._courier() as git:
            present = await self._run(git, "ls-remote", "--", self.url, f"refs/heads/{branch}")
        await self.move(branch, at if present else None, None, drop=try_name and f"athena/{try_name}")

    async def _run(self, git: Git, *args: str) -> bytes:
        try:
            return await git.run(*args)
        except GitError as error:
            if "stale info" in str(error):
                raise AthenaError(f"Someone else has moved that branch on {self.url}, so it was left alone.") from None
            raise GitError(str(error).replace(f"in {git.cwd}", f"with {self.url}")) from None

    @contextmanager
    def _courier(self, having: Collection[str] = ()) -> Iterator[Git]:
        """A git folder of its own, since an agent may have written an ssh command or a helper into the repository's."""
        with TemporaryDirectory(dir=self.store.private("cluster")) as scratch:
            folder = Path(scratch)
            for name in ("objects", "refs"):
                (folder / name).mkdir()
            (folder / "HEAD").write_text("ref: refs/heads/main\n")
            for commit in having:
                (folder / "refs" / f"have-{commit}").write_text(f"{commit}\n")
            if self.git_folder and (self.git_folder / "shallow").exists():
                shutil.copy(self.git_folder / "shallow", folder)
            yield Git(folder, Custody(), minimal_environment(_CREDENTIALS), _SETTINGS).with_env(
                GIT_DIR=folder,
                GIT_OBJECT_DIRECTORY=(self.git_folder or folder) / "objects",
                GIT_ALLOW_PROTOCOL=_PROTOCOLS,
            )
