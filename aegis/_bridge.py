"""What a client of the bridge may do. Paths are absolute and resolved, and are text because every call has some."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from typing import Literal

from aegis._decision import Decision

_SECRET_NAMES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials"),
    *("*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.tfstate", "*.tfstate.*", "*.tfvars"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "credentials.json", ".credentials.json", "service-account*.json"),
    *("secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml"),
)
_SECRET_NAME = re.compile("|".join(map(translate, _SECRET_NAMES)))
_SECRET_FOLDERS = frozenset((".ssh", ".aws", ".gnupg", ".kube", ".azure"))
_SAMPLES = (".example", ".sample", ".template", ".dist")

# Most of these can run any code. The list stops slips; only the sandbox confines.
_PROGRAMS = (
    *("python", "python3", "python3.*", "pip", "pip3", "uv", "poetry", "pytest", "ruff", "mypy"),
    *("node", "npm", "npx", "pnpm", "yarn", "bun", "deno", "tsc", "eslint", "jest", "vitest"),
    *("git", "make", "cmake", "go", "cargo", "rustc", "java", "javac", "mvn", "gradle", "dotnet", "ruby", "bundle"),
    *("ls", "cat", "head", "tail", "wc", "grep", "rg", "find", "diff", "sort", "echo", "pwd", "which", "sleep"),
)
_PROJECT_BIN = re.compile(r"^(\./)?(\.?venv/bin|node_modules/\.bin)/(?=[^/]+$)")
_INSTEAD = {
    **dict.fromkeys(("cd", "pushd"), "There is no shell, so a folder is not remembered. Give it as cwd in each call."),
    **dict.fromkeys(("export", "set", "unset"), "There is no shell, so variables cannot be set. Use an option."),
    **dict.fromkeys(
        ("source", "."), "There is no shell. Name a virtual environment's program, as in .venv/bin/pytest."
    ),
    "mkdir": "Use make_dir to make a folder.",
    "mv": "Use move_path to move or rename.",
    "touch": "Use write_file to make a file.",
}

Kind = Literal["watch", "read", "write", "command", "input", "docker", "kill"]
"""To watch is to look at, or end, what the bridge itself started."""


@dataclass(frozen=True)
class BridgeRules:
    workspace: str
    home: str
    own: tuple[str, ...] = ()
    """Athena's configuration and state."""
    installed: tuple[str, ...] = ()
    """Athena's code."""
    admin: bool = False
    allow_shell: bool = False
    allow_docker: bool = False
    allow_commands: tuple[str, ...] = ()
    allow_secret_files: tuple[str, ...] = ()
    asks: bool = True
    """Whether side effects need approval."""
    depth: int = 0
    moved: bool = False
    """Whether the settings now name another workspace."""

    @property
    def terminal(self) -> bool:
        return self.admin or self.allow_shell

    @property
    def docker(self) -> bool:
        return self.admin and self.allow_docker


@dataclass(frozen=True)
class BridgeAction:
    rules: BridgeRules
    kind: Kind
    visits: tuple[str, ...] = ()
    """Paths of which only names and sizes are seen."""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    argv: tuple[str, ...] = ()
    unparsed: str = ""
    """Why the command has no argv."""
    lacks_required_sandbox: bool = False
    process: Literal["job", "athena", "other"] = "other"
    max_depth: int = 0
    paused: bool = False
    approved: bool = False


def may_act(action: BridgeAction) -> Decision:
    if refusal := _standing(action) or _paths(action) or _BY_KIND[action.kind](action):
        return refusal
    if action.kind in ("watch", "read"):
        if action.reads and all(_is_opened(path, action.rules) for path in action.reads):
            return Decision("allow", "opened_by_person", "It is among allow_secret_files.")
        return Decision("allow", "no_side_effect", "It starts and changes nothing.")
    if not action.rules.asks:
        return Decision("allow", "auto_approved", 'approval is "auto".')
    if action.approved:
        return Decision("allow", "approved", "Exactly this was approved.")
    return Decision("needs_approval", "side_effect", "It has side effects.")


def _standing(action: BridgeAction) -> Decision | None:
    rules = action.rules
    if rules.depth > action.max_depth:
        detail = "A process that Athena started may not use the bridge. A person can raise max_depth under [policy]."
        return Decision("deny", "too_deep", detail)
    if action.paused and action.kind != "watch":
        return Decision("deny", "stopped", 'A person ran "athena stop". They can end that with "athena stop --resume".')
    if rules.moved and action.kind != "watch":
        detail = "The workspace setting has changed since this server started. A person must restart the server."
        return Decision("deny", "workspace_moved", detail)
    if not rules.admin and _within(rules.home, rules.workspace):
        detail = f"In safe mode the workspace cannot be {rules.workspace}. A person can choose a folder below home."
        return Decision("deny", "workspace_too_wide", detail)
    return None


def _paths(action: BridgeAction) -> Decision | None:
    rules = action.rules
    for path in (*action.visits, *action.reads, *action.writes):
        if ".." in path.split("/") or not f"{path}/".startswith(rules.workspace.rstrip("/") + "/"):
            detail = f"That path leads out of the workspace. Use one inside {rules.workspace}."
            return Decision("deny", "outside_workspace", detail)
        if _within(path, *rules.own):
            return Decision("deny", "own_files", f"{path} is Athena's own. Only a person can read or change it.")
    for path in action.writes:
        if path == rules.workspace:
            return Decision("deny", "workspace_itself", "That is the workspace itself. Name a path inside it.")
        kept = (*rules.own, *rules.installed)
        if _within(path, *kept) or any(root.startswith(_prefixes(path)) for root in _prefixes(*kept)):
            return Decision("deny", "own_files", f"Changing {path} would change Athena's own files. Choose another.")
        if ".git" in path.casefold().split("/"):
            return Decision("deny", "git_internals", f"{path} is part of .git, which only git may change. Use git.")
    for path in action.reads:
        if _is_secret(path, rules) and not _is_opened(path, rules):
            detail = f"{path} usually holds secrets. A person can add it to allow_secret_files under [bridge]."
            return Decision("deny", "secret_file", detail)
    return None


def _is_secret(path: str, rules: BridgeRules) -> bool:
    *folders, name = path.casefold().split("/")
    # A workspace as wide as home holds every program's logins, under names that no list could know.
    private = path.casefold().startswith((f"{rules.home}/.".casefold(), f"{rules.home}/library/".casefold()))
    if (private and _within(rules.home, rules.workspace)) or not _SECRET_FOLDERS.isdisjoint((*folders, name)):
        return True
    return bool(_SECRET_NAME.match(name)) and not name.endswith(_SAMPLES)


def _is_opened(path: str, rules: BridgeRules) -> bool:
    names = path.removeprefix(rules.workspace).lstrip("/"), path.rpartition("/")[2]
    return any(fnmatchcase(name, glob) for glob in rules.allow_secret_files for name in names)


def _terminal(action: BridgeAction) -> Decision | None:
    if not action.rules.terminal:
        return Decision("deny", "terminal_off", "The terminal is off. A person can set allow_shell under [bridge].")
    if action.unparsed:
        return Decision("deny", "needs_shell", action.unparsed)
    if action.lacks_required_sandbox:
        detail = 'sandbox is "required" under [policy], and none works here. Run "athena doctor".'
        return Decision("deny", "no_sandbox", detail)
    return None


def _command(action: BridgeAction) -> Decision | None:
    if refusal := _terminal(action):
        return refusal
    program = action.argv[0]
    if program.rpartition("/")[2].casefold() in ("docker", "docker-compose"):
        return Decision("deny", "use_docker_tool", "Use the docker tool, which needs admin mode and allow_docker.")
    name = _PROJECT_BIN.sub("", program)
    usual = "/" not in name and any(fnmatchcase(name, glob) for glob in _PROGRAMS)
    if usual or any(fnmatchcase(program, glob) for glob in action.rules.allow_commands):
        return None
    detail = f"{program[:200]} is not an allowed program. A person can add it to allow_commands under [bridge]."
    return Decision("deny", "unlisted_command", _INSTEAD.get(program, detail))


def _docker(action: BridgeAction) -> Decision | None:
    if not action.rules.docker:
        return Decision("deny", "docker_off", "docker needs admin mode and allow_docker under [bridge].")
    if refusal := _terminal(action):
        return refusal
    # A container on another engine or context could not be found again, to be removed.
    if action.argv[1].startswith("-") and action.argv[1] not in ("--version", "--help"):
        return Decision("deny", "docker_global_flag", "Begin with docker's subcommand. Flags before it are refused.")
    return None


def _kill(action: BridgeAction) -> Decision | None:
    if action.process == "athena":
        detail = "That process is Athena, or one that it depends on. To end a job, use job_cancel."
        return Decision("deny", "own_process", detail)
    if action.process == "other" and not action.rules.admin:
        detail = "In safe mode only the processes of this server's jobs can be ended. list_processes shows them."
        return Decision("deny", "not_a_job", detail)
    return _terminal(action)


def _no_more_rules(_: BridgeAction) -> Decision | None:
    return None


def _within(path: str, *roots: str) -> bool:
    """For exclusions, which ignore letter case because macOS does."""
    return f"{path}/".casefold().startswith(_prefixes(*roots))


@lru_cache(maxsize=32)
def _prefixes(*roots: str) -> tuple[str, ...]:
    return tuple(root.rstrip("/").casefold() + "/" for root in roots)


_BY_KIND = {
    **dict.fromkeys(("watch", "read", "write"), _no_more_rules),
    "command": _command,
    "input": _terminal,
    "docker": _docker,
    "kill": _kill,
}
