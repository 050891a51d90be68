"""athena install: registers athena-mcp in a client's own settings file."""

import json
import os
import re
import shutil
import sys
import sysconfig
import tempfile
import time
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import platformdirs
import tomlkit

from athena.cli.terminal import json_option, print_json
from athena.config import config_path, state_dir
from athena.model.errors import AthenaError
from athena.model.text import visible
from athena.providers import claude, codex

Entry = dict[str, Any]

_PROGRAM = "athena-mcp"
_BOM = "\ufeff"
_FILES: dict[str, Callable[[], Path]] = {
    "claude-desktop": lambda: platformdirs.user_config_path("Claude") / "claude_desktop_config.json",
    "claude-code": lambda: claude.state_file(os.environ),
    "codex": lambda: codex.config_file(os.environ),
    "cursor": lambda: Path.home() / ".cursor/mcp.json",
    "gemini": lambda: Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini/settings.json",
}


@click.command("install")
@click.argument("client", type=click.Choice(list(_FILES), case_sensitive=False))
@click.option("--dry-run", is_flag=True, help="Show the change, and make none.")
@json_option
def install(client: str, dry_run: bool, as_json: bool) -> None:
    """Register Athena with an MCP client, for all projects. Its other settings stay, and a backup is kept."""
    path, entry = _FILES[client](), _entry()
    if client == "claude-desktop" and os.environ.get("WSL_DISTRO_NAME"):
        through_wsl = {"command": "wsl.exe", "args": ["-d", os.environ["WSL_DISTRO_NAME"], "-e", entry["command"]]}
        where = r"%APPDATA%\Claude\claude_desktop_config.json"
        raise AthenaError(f"Claude Desktop runs on Windows. Add this to {where}:\n{_snippet(path, through_wsl)}")
    target = Path(os.path.realpath(path))  # A link into someone's dotfiles stays a link.
    before = target.read_bytes() if target.exists() else None
    try:
        after = _edited(before or b"", entry, _in_toml if path.suffix == ".toml" else _in_json)
    except (ValueError, RecursionError) as error:
        advice = f"Nothing was changed. Correct the file, or add this yourself:\n{_snippet(path, entry)}"
        raise AthenaError(f"{path} cannot be edited: {error}. {advice}") from None
    changed = after != before
    backup = _save(target, before, after) if changed and not dry_run else None
    if as_json:
        result = {"client": client, "file": str(path), "entry": entry, "changed": changed, "dry_run": dry_run}
        print_json(result | ({"backup": str(backup)} if backup else {}))
    elif not changed:
        click.echo(visible(f"Athena is already registered in {path}."))
    else:
        click.echo(visible(f"{'Would set' if dry_run else 'Set'} in {path}:\n\n{_snippet(path, entry)}\n"))
        kept = f"The earlier file is kept as {backup}.\n" if backup else ""
        click.echo("Nothing was changed." if dry_run else visible(f"{kept}Restart {client} to load it."))


def _entry() -> Entry:
    """Absolute paths, because a client starts servers with a PATH and a folder of its own."""
    folders = (sysconfig.get_path("scripts"), os.path.dirname(os.path.abspath(sys.argv[0])))
    if not (program := shutil.which(_PROGRAM, path=os.pathsep.join(folders))):
        raise AthenaError(f"{_PROGRAM} is not in {folders[0]}. Install Athena again.")
    if _is_in_a_cache(program):
        raise AthenaError(
            f"This copy of Athena is in a cache, as under uvx or pipx run, and clearing that would delete {program}. "
            'Install it with "uv tool install SOURCE" or "pipx install SOURCE", where SOURCE is a clone\'s folder or '
            'git+URL. Then run "athena install" again.'
        )
    places = {"ATHENA_CONFIG": config_path(), "ATHENA_STATE_DIR": state_dir()}
    env = {name: str(place) for name, place in places.items() if os.environ.get(name)}
    return {"command": program, **({"env": env} if env else {})}


def _is_in_a_cache(program: str) -> bool:
    """uv and pipx tag their caches. uv also tags every environment, so only the folders above that count."""
    above = (*Path(program).parents[2:], *Path(program).resolve().parents[2:])
    return any(os.path.exists(folder / "CACHEDIR.TAG") for folder in above)


def _edited(before: bytes, entry: Entry, edit: Callable[[str, Entry], str]) -> bytes:
    text = before.decode()
    crlf = 0 < text.count("\r\n") == text.count("\n")
    old = (text.replace("\r\n", "\n") if crlf else text).removeprefix(_BOM)
    new = _BOM * text.startswith(_BOM) + edit(old, entry)
    # JSON may hold half of a surrogate pair, which only an escape can express.
    return (new.replace("\n", "\r\n") if crlf else new).encode(errors="backslashreplace")


def _in_json(text: str, entry: Entry) -> str:
    settings = json.loads(text) if text.strip() else {}
    if not _register(settings, "mcpServers", entry):
        return text
    indent = found[1] if (found := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
    return json.dumps(settings, indent=indent, ensure_ascii=False, allow_nan=False) + "\n"


def _in_toml(text: str, entry: Entry) -> str:
    expected = tomllib.loads(text)
    if not _register(expected, "mcp_servers", entry):
        return text
    _register(document := tomlkit.parse(text), "mcp_servers", entry)
    appended = f"{text}\n{tomlkit.dumps({'mcp_servers': {'athena': entry}})}"
    # Appending disturbs least, but cannot change an entry or an inline table. tomlkit misplaces some dotted keys.
    for edited in (appended, tomlkit.dumps(document)):
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(edited) == expected:
                return edited
    raise ValueError("its layout would not survive the edit")


def _register(settings: Any, key: str, entry: Entry) -> bool:
    """Whether that changed anything. What the user added to an earlier entry stays."""
    servers = _table(_table(settings, "the file").get(key, {}), key)
    if "athena" not in servers:
        if key in settings:
            servers["athena"] = entry
        else:
            settings[key] = {"athena": entry}
        return True
    server = _table(servers["athena"], f"{key}.athena")
    if "command" not in server:
        raise ValueError('its server "athena" is not a local command, so remove that first')
    env = _table(server.get("env", {}), f"{key}.athena.env")
    missing = {name: value for name, value in entry.get("env", {}).items() if env.get(name) != value}
    moved = bool(server["command"] != entry["command"])
    if os.path.basename(str(server["command"])) != _PROGRAM and isinstance(args := server.get("args"), list):
        # Those of a launcher such as uvx go. Athena's own come after its name.
        last = max((place for place, arg in enumerate(args) if _PROGRAM in str(arg)), default=len(args))
        server["args"] = args[last + 1 :]
    server["command"] = entry["command"]
    if "env" in server:
        env.update(missing)
    elif missing:
        server["env"] = missing
    return moved or bool(missing)


def _table(value: object, name: str) -> Entry:
    if not isinstance(value, dict):
        raise ValueError(f"{name} does not hold names and values")
    return value


def _snippet(path: Path, entry: Entry) -> str:
    """Made from Athena's own values alone: any line of the file may hold a secret."""
    return (_in_toml if path.suffix == ".toml" else _in_json)("", entry).strip()


def _save(target: Path, before: bytes | None, after: bytes) -> Path | None:
    """Replace the file in one step, and return its backup."""
    target.parent.mkdir(parents=True, exist_ok=True)
    backup = None if before is None else _beside(target, before, time.strftime(".backup-%Y%m%d-%H%M%S-"))
    draft = _beside(target, after, ".draft-")
    try:
        if backup:
            shutil.copymode(target, draft)
            if os.geteuid() == 0:
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    return backup


def _beside(target: Path, content: bytes, label: str) -> Path:
    """A new file that only the user can read."""
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=target.name + label, delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return Path(file.name)
