"""Decides what an execution's agents and checks may touch, and explains it when that stopped one."""

import errno
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from aegis import Access
from athena.config import Config, own_paths
from athena.process.child import CannotStartError, Launch
from athena.process.sandbox import places
from athena.process.sandbox.bubblewrap import paths_in_tmp
from athena.process.sandbox.probe import support
from athena.process.sandbox.rules import Mechanism, Sandbox, within
from athena.providers.adapter import Job, up_to_repository
from athena.providers.catalog import Provider, adapters, all_providers
from athena.router.run import Run

_BLOCKED = {
    "bubblewrap": re.compile(r"Read-only file system|\bEROFS\b", re.IGNORECASE),
    "landlock": re.compile(r"Permission denied|\bEACCES\b", re.IGNORECASE),
    "sandbox-exec": re.compile(r"Operation not permitted|\bEPERM\b", re.IGNORECASE),
}


async def mechanism_for(run: Run, access: Access, *, has_own: bool = False) -> Mechanism | None:
    """None where Athena adds no sandbox. `has_own` is for a CLI that brings one."""
    if run.config.policy.sandbox == "off":
        return None
    found = await support()
    if access == Access.FULL:
        # Landlock could hide Athena's files only by closing every folder above them to new files.
        return None if found.mechanism == "landlock" else found.mechanism
    # Only bubblewrap lets another sandbox start inside it.
    return None if has_own and found.agents_own and found.mechanism != "bubblewrap" else found.mechanism


async def own_sandbox_fails(run: Run) -> bool:
    return run.config.policy.sandbox != "off" and not (await support()).agents_own


async def checks_lack_sandbox(run: Run) -> bool:
    return run.config.policy.sandbox == "required" and not await mechanism_for(run, run.request.access)


def for_agent(run: Run, provider: Provider, job: Job, mechanism: Mechanism) -> Sandbox:
    own, env, settings = provider.adapter.footprint, job.env, provider.settings
    variables = (*env, *provider.adapter.own_keys(env, provider.model))
    sandbox = _basis(run, mechanism, job.access, env, variables, settings.writable, settings.readable)
    state = places.made(_apart(run.folder, places.expand(own.state, env)))
    # agy keeps its login in Gemini's folder, which Landlock would close to new files in order to hide it.
    shared = (
        [path for path in logins(run.config, run.folder) if os.path.dirname(path) in state]
        if mechanism == "landlock"
        else []
    )
    sandbox = sandbox._replace(
        writable=(*sandbox.writable, *state, *places.made(places.expand(own.caches, env)), str(job.files)),
        readable=(*sandbox.readable, *places.expand(own.reads, env)),
        hidden=tuple(path for path in sandbox.hidden if path not in shared),
        mentioned=(*sandbox.mentioned, *paths_in_tmp(job.prompt)),
    )
    if job.access == Access.FULL:
        return sandbox
    # A stand-in for a missing file could be committed. One for a folder is invisible to git.
    folders = (str(run.folder / name) for name in own.project if not os.path.splitext(name)[1])
    return sandbox._replace(
        read_only=(*sandbox.read_only, *_installation(job.command[0], state)),
        reserved=(*folders, *(f"{folder}/{name}" for folder in state for name in own.settings)),
    )


async def confine_check(run: Run, launch: Launch) -> Launch:
    if await checks_lack_sandbox(run):
        raise CannotStartError(launch.argv[0], OSError(errno.EPERM, "a sandbox is required, and none works here"))
    if not (mechanism := await mechanism_for(run, run.request.access)):
        return launch
    sandbox = _basis(run, mechanism, run.request.access, launch.env, launch.env)
    screenshots = map(str, run.files.glob("page-*.png"))
    return replace(launch, sandbox=sandbox._replace(writable=(*sandbox.writable, *screenshots)))


def explain(run: Run, mechanism: str | None, output: str) -> None:
    if (blocked := _BLOCKED.get(mechanism or "")) and (found := blocked.search(output)):
        line = output[output.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0].strip()[:200]
        profile = "" if run.request.access.writes else f"{run.request.profile} is a read-only profile. "
        run.note(
            f"The sandbox may have blocked a write ({line}). {profile}"
            "A person can add a path to writable, or to readable, under [sandbox]."
        )


def _basis(
    run: Run,
    mechanism: Mechanism,
    access: Access,
    env: Mapping[str, str],
    variables: Iterable[str],
    writable: tuple[str, ...] = (),
    readable: tuple[str, ...] = (),
) -> Sandbox:
    folder, site, chosen = str(run.folder), run.record.worktree, run.config.sandbox
    checkout = str(site.path if site else up_to_repository(run.folder)[-1])
    own = [os.path.realpath(path) for path in (run.store.folder, *own_paths())]
    # Of a checkout only a worktree is named, since an agent can move a checkout's root by making a .git.
    needed = (folder, str(run.files), *([checkout] if site else []))
    if access == Access.FULL:
        places.made([str(own_paths()[0])])  # If it were missing, a configuration could be put there.
        return Sandbox(mechanism, writable=("/", folder), hidden=(*own,), readable=needed)
    writable = outside(own, (*chosen.writable, *writable))
    if access.writes:
        writable = (folder, *writable, *places.caches(env))
    else:
        writable = tuple(path for path in outside([folder], writable) if not within(folder, path))
    return Sandbox(
        mechanism,
        writable=writable,
        read_only=tuple(f"{folder}/{name}" for each in adapters().values() for name in each.footprint.project),
        hidden=(*own, *chosen.hidden, *places.secrets(env, variables), *logins(run.config, run.folder)),
        readable=(*needed, *outside(own, (*chosen.readable, *readable))),
        mentioned=(checkout,),
        checkout=checkout,
        branches=f"refs/heads/{os.path.dirname(site.branch)}" if site else "refs",
    )


def _installation(program: str, state: list[str]) -> list[str]:
    """Some installers put a CLI beside its own state."""
    path, roots = Path(os.path.realpath(program)), [Path(os.path.realpath(folder)) for folder in state]
    return [str(each) for each in (path, *path.parents) if each.parent in roots]


def outside(roots: Sequence[str], paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(path for path in map(os.path.realpath, paths) if not any(within(path, root) for root in roots))


def logins(config: Config, workspace: Path) -> list[str]:
    """Every provider's own files. Those of the one that runs are opened again."""
    found: list[str] = []
    environment = dict(os.environ)
    for provider in all_providers(config):
        templates = (*provider.adapter.footprint.state, *provider.adapter.footprint.reads)
        found += places.expand(templates, environment | provider.settings.env)
        found += places.expand(templates, {"HOME": str(Path.home())})
    return _apart(workspace, dict.fromkeys(found))


def _apart(workspace: Path, folders: Iterable[str]) -> list[str]:
    """A CLI may be told to keep its files in home, or in the workspace itself. That opens or hides neither."""
    wide = str(Path.home()), str(workspace)
    return [folder for folder in folders if not any(within(path, folder) for path in wide)]
