"""The environment that a child gets: a short list, never the server's own."""

import os
from collections.abc import Iterable, Mapping
from fnmatch import translate
from functools import lru_cache
from re import Pattern, compile

_BASICS = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*", "XDG_*_HOME"),
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    # Where version managers keep the toolchains that the programs on PATH need.
    *("JAVA_HOME", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR", "VOLTA_HOME"),
)


def minimal_environment(also: Iterable[str] = ()) -> dict[str, str]:
    """The basics, plus the server's variables whose names match one of the globs in `also`."""
    wanted = _matcher((*_BASICS, *also))
    return {"PATH": os.defpath, "TERM": "dumb"} | {name: os.environ[name] for name in os.environ if wanted.match(name)}


def prepended(environment: Mapping[str, str], paths: Mapping[str, str]) -> dict[str, str]:
    """With these search paths in front of its own."""
    joined = {name: os.pathsep.join(filter(None, (path, environment.get(name)))) for name, path in paths.items()}
    return {**environment, **joined}


@lru_cache
def _matcher(globs: tuple[str, ...]) -> Pattern[str]:
    return compile("|".join(map(translate, globs)))
