"""Where a user keeps what a confined command needs, and what it must not see."""

import os
import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress

_CACHE = "${XDG_CACHE_HOME:-~/.cache}"
_DATA = "${XDG_DATA_HOME:-~/.local/share}"
_CONFIG = "${XDG_CONFIG_HOME:-~/.config}"
_RUN = f"/run/user/{os.getuid()}"

# Not all of ~/.cache: shells keep scripts there that they run at every start.
_CACHES = {
    "python3": (f"{_CACHE}/pip",),
    "uv": (f"{_CACHE}/uv",),
    "poetry": (f"{_CACHE}/pypoetry",),
    "npm": ("~/.npm",),
    "node-gyp": (f"{_CACHE}/node-gyp",),
    "corepack": (f"{_CACHE}/node",),
    "pnpm": (f"{_DATA}/pnpm/store", f"{_CACHE}/pnpm"),
    "yarn": (f"{_CACHE}/yarn", "~/.yarn/berry"),
    "bun": ("~/.bun/install/cache",),
    "deno": (f"{_CACHE}/deno",),
    "go": (f"{_CACHE}/go-build", "${GOPATH:-~/go}/pkg"),
    "golangci-lint": (f"{_CACHE}/golangci-lint",),
    "cargo": ("${CARGO_HOME:-~/.cargo}/registry", "${CARGO_HOME:-~/.cargo}/git"),
    "java": ("~/.m2/repository", "~/.m2/wrapper", "~/.gradle"),
    "dotnet": ("~/.nuget/packages",),
    "composer": (f"{_CACHE}/composer",),
    "ccache": (f"{_CACHE}/ccache",),
}
_MAC_CACHES = "~/Library/Caches"

# Each group is hidden unless the command is given a variable that starts with one of its words.
_SECRETS = {
    ("SSH_AUTH_SOCK",): ("~/.ssh", f"{_RUN}/openssh_agent", f"{_RUN}/ssh-agent.socket", f"{_RUN}/gcr"),
    ("AWS_", "CLAUDE_CODE_USE_BEDROCK"): ("~/.aws",),
    ("GOOGLE_APPLICATION_", "GOOGLE_GENAI_USE_VERTEXAI", "CLOUDSDK_"): (f"{_CONFIG}/gcloud",),
    ("AZURE_CLIENT_", "AZURE_CONFIG_"): ("~/.azure",),
    ("KUBECONFIG",): ("~/.kube",),
    ("DOCKER_HOST",): ("~/.docker", "/var/run/docker.sock", f"{_RUN}/docker.sock", "/run/podman", f"{_RUN}/podman"),
    ("DBUS_SESSION_BUS_ADDRESS",): (f"{_RUN}/bus",),
    (): (
        *("~/.gnupg", "~/.netrc", "~/.git-credentials", "~/.pypirc", "~/.password-store", "~/.vault-token"),
        *("~/.terraform.d/credentials.tfrc.json", "${CARGO_HOME:-~/.cargo}/credentials.toml", "~/.oci"),
        *(f"{_CONFIG}/gh", f"{_CONFIG}/git/credentials", f"{_DATA}/keyrings"),
        *(f"{_RUN}/systemd", f"{_RUN}/gnupg", f"{_RUN}/keyring", f"/tmp/tmux-{os.getuid()}", "/run/screen"),
        *("/run/dbus", "/run/systemd/private", "/run/containerd"),
    ),
}
_VARIABLE = re.compile(r"\$\{(\w+):-([^}]*)}")


def expand(templates: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """Absolute paths, from ones that may start with ~ or ${NAME:-default}."""
    home = env.get("HOME") or os.path.expanduser("~")
    paths = (_VARIABLE.sub(lambda found: env.get(found[1]) or found[2], template) for template in templates)
    return [os.path.normpath(home + path[1:] if path[0] == "~" else path) for path in paths if path[:1] in ("~", "/")]


def made(folders: list[str]) -> list[str]:
    """A confined program cannot create its own folder, since the one above is read-only."""
    for folder in folders:
        if not os.path.lexists(folder):
            with suppress(OSError):
                os.makedirs(folder, 0o700)
    return folders


def caches(env: Mapping[str, str]) -> list[str]:
    """The package caches. A missing one is made only if its tool is installed."""
    found = expand([_MAC_CACHES], env)
    for program, templates in _CACHES.items():
        folders = expand(templates, env)
        needed = not all(map(os.path.lexists, folders)) and shutil.which(program, path=env.get("PATH"))
        found += made(folders) if needed else folders
    return list(filter(os.path.isdir, found))


def secrets(env: Mapping[str, str], variables: Iterable[str]) -> list[str]:
    """Credentials, and sockets that lead outside, but for those that these variables show to be wanted."""
    names = set(variables)
    groups = (paths for words, paths in _SECRETS.items() if not any(name.startswith(words) for name in names))
    agent = [] if "SSH_AUTH_SOCK" in names else [os.environ.get("SSH_AUTH_SOCK", "")]
    templates = [*agent, *(path for paths in groups for path in paths)]
    # A provider may be given another home, which must not uncover the user's.
    return list(dict.fromkeys((*expand(templates, env), *expand(templates, os.environ))))
