"""athena doctor: what Athena finds on this machine, and how to mend what is wrong."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import anyio
import click

from athena.cli.session import with_router
from athena.cli.terminal import json_option, print_json, status
from athena.config import Config, config_path, load_config
from athena.model.errors import AthenaError, one_line
from athena.model.text import visible
from athena.process.child import Launch, start
from athena.process.custody import Custody
from athena.process.environment import minimal_environment
from athena.process.sandbox.probe import support
from athena.providers.catalog import Provider, all_providers
from athena.providers.discovery import find, search_path
from athena.registry import cooldowns, switches
from athena.registry.store import Store, require_space
from athena.router.route import cooling, describe
from athena.router.router import Router

_VERSION_TIMEOUT_S = 20
_MOST_BYTES = 4096
_AUTH = {"login": "stored login", "api_key": "API key", None: ""}


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["pass", "warn", "fail", "absent"]
    detail: str
    fix: str = ""


@click.command("doctor")
@json_option
@with_router
async def doctor(router: Router, /, as_json: bool) -> int:
    """Check the configuration, the state folder, git and every provider. Exits 1 if one of them fails.

    Agent CLIs are asked only for their version, so nothing is billed and no login is tested.
    """
    configuration, config = _configuration()
    searched = search_path(config or Config(), os.environ.get("PATH", os.defpath))
    findings = [configuration, await _state_folder(router.store), await _git(searched)]
    findings += await _pause(router.store)
    if config:
        findings.append(await _sandbox(config))
        findings += await _providers(config, router.store)
    if as_json:
        checks = [{name: value for name, value in asdict(each).items() if value} for each in findings]
        print_json({"checks": checks, "searched": searched})
    else:
        for each in findings:
            click.echo(f"{status(each.status)}{' ' * (8 - len(each.status))}{each.subject}: {visible(each.detail)}")
            if each.fix:
                click.echo(f"        {visible(each.fix)}")
        click.echo(f"\nLooked for programs in {visible(', '.join(searched))}.")
    return int(any(each.status == "fail" for each in findings))


def _configuration() -> tuple[Finding, Config | None]:
    try:
        all_providers(config := load_config())
    except AthenaError as error:
        return Finding("configuration", "fail", str(error), "Correct it, so that providers can be checked."), None
    detail = str(config_path()) if config_path().exists() else f"none at {config_path()}, so the defaults hold"
    return Finding("configuration", "pass", detail), config


async def _state_folder(store: Store) -> Finding:
    try:
        await store.write(cooldowns.current)
        require_space(store.folder)
    except (AthenaError, OSError) as error:
        return Finding("state", "fail", one_line(error), "Mend that, or set ATHENA_STATE_DIR to another folder.")
    return Finding("state", "pass", str(store.folder))


async def _pause(store: Store) -> list[Finding]:
    with suppress(AthenaError, OSError):  # The state folder has its own line.
        if await store.read(switches.is_paused):
            return [Finding("stop", "warn", "tasks and the bridge are paused", 'Run "athena stop --resume".')]
    return []


async def _git(searched: list[str]) -> Finding:
    if not (git := find(["git"], searched)):
        return Finding("git", "fail", "not found", "Install git.")
    try:
        return Finding("git", "pass", f"{git}, {await _version([git], minimal_environment(), Config())}")
    except AthenaError as error:
        return Finding("git", "fail", str(error), "Install git again.")


async def _sandbox(config: Config) -> Finding:
    if config.policy.sandbox == "off":
        return Finding("sandbox", "warn", "off in the configuration", 'Set sandbox = "auto" under [policy].')
    if not (found := await support()).obstacle:
        return Finding("sandbox", "pass", str(found.mechanism))
    fix = "On Linux, install bubblewrap and allow it user namespaces."
    if found.mechanism:
        return Finding("sandbox", "warn", f"{found.mechanism}, which cannot protect git hooks ({found.obstacle})", fix)
    return Finding(
        "sandbox", "fail" if config.policy.sandbox == "required" else "warn", f"none ({found.obstacle})", fix
    )


async def _providers(config: Config, store: Store) -> list[Finding]:
    providers, found = all_providers(config), {}
    few_at_once = anyio.Semaphore(3)

    async def examine(provider: Provider) -> None:
        async with few_at_once:
            found[provider.name] = await _provider(provider, store)

    async with anyio.create_task_group() as tasks:
        for provider in providers:
            tasks.start_soon(examine, provider)
    findings = [found[provider.name] for provider in providers]
    if not any(each.status in ("pass", "warn") for each in findings):
        fix = "Install an agent CLI, or add its folder to search_paths under [discovery]."
        findings.append(Finding("providers", "fail", "none can be used", fix))
    return findings


async def _provider(provider: Provider, store: Store) -> Finding:
    name, adapter, configured = provider.name, provider.adapter, provider.settings.command
    if not provider.settings.enabled:
        return Finding(name, "absent", "disabled in the configuration")
    fix = "Check its command in the configuration." if configured else f"{adapter.install_hint}."
    if provider.command is None:
        missing = f"{(configured or adapter.programs)[0]} was not found"
        return Finding(name, "fail" if name in provider.config.providers else "absent", missing, fix)
    try:
        # A program that Athena does not know might take --version for work.
        version = await _version(provider.command, provider.env, provider.config) if adapter.programs else ""
    except AthenaError as error:
        return Finding(name, "fail", str(error), fix)
    untried = "" if adapter.tried else "its adapter follows documentation only"
    detail = ", ".join(filter(None, (provider.command[0], version, _AUTH[provider.billing], untried)))
    with suppress(AthenaError, OSError):  # The state folder has its own line.
        if cooldown := await cooling(store, provider):
            fix = f"{adapter.login_hint}," if cooldown.failure == "auth" else "Wait,"
            return Finding(
                name, "warn", f"{detail}, {describe(cooldown)}", f'{fix} or run "athena providers --clear {name}".'
            )
    if provider.lacks_credentials:
        return Finding(name, "warn", f"{detail}, no login or key found", f"{adapter.login_hint}.")
    return Finding(name, "pass", detail)


async def _version(command: Sequence[str], env: Mapping[str, str], config: Config) -> str:
    stdout, stderr = bytearray(), bytearray()
    with tempfile.TemporaryDirectory() as folder, anyio.move_on_after(_VERSION_TIMEOUT_S) as limit:
        async with start(
            Launch([*command, "--version"], Path(folder), env),
            Custody(),
            lambda data: stdout.extend(data[: _MOST_BYTES - len(stdout)]),
            lambda data: stderr.extend(data[: _MOST_BYTES - len(stderr)]),
        ) as child:
            child.stdin.send(b"", last=True)
            await child.exited.wait()
    if limit.cancelled_caught:
        raise AthenaError(f"{command[0]} did not give its version in {_VERSION_TIMEOUT_S} s")
    output = (stderr or stdout) if child.exit_code else (stdout or stderr)
    said = config.redactor.text(output.decode(errors="replace"))
    if child.exit_code != 0:
        raise AthenaError(f"{command[0]} --version exited with {child.exit_code}: {' '.join(said.split())[:300]}")
    return said.strip().partition("\n")[0][:100]
