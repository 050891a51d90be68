"""Points each agent CLI at a mock model."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.agents.programs import PROGRAMS, executable

KEY = "made-up-key"


@dataclass(frozen=True)
class Agent:
    """The values of one `[providers.X]` table. `env` is also enough to run `command` alone."""

    command: tuple[str, ...]
    model: str
    env: Mapping[str, str]


def mocked_agent(name: str, home: Path, url: str) -> Agent:
    """Write under `home` what the CLI needs to talk to the mock at `url`. Different CLIs can share a home."""
    command = (str(executable(name)),)
    model, configure = _SETUPS[name]
    home.mkdir(parents=True, exist_ok=True)
    # Not the caller's PATH, which may lead to agent CLIs that are logged in.
    path = os.pathsep.join([str(executable("node").parent), str(Path(sys.executable).parent), "/usr/bin", "/bin"])
    return Agent(command, model, {"HOME": str(home), "PATH": path, **configure(home, url)})


def _claude(home: Path, url: str) -> dict[str, str]:
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def _codex(home: Path, url: str) -> dict[str, str]:
    _write(
        home / ".codex/config.toml",
        'model_provider = "mock"\n'
        "check_for_update_on_startup = false\n"
        "analytics = { enabled = false }\n"
        "features = { plugins = false, apps = false }\n"
        "[model_providers.mock]\n"
        'name = "mock"\n'
        f'base_url = "{url}/v1"\n'
        'wire_api = "responses"\n'
        'env_key = "CODEX_API_KEY"\n',
    )
    return {"CODEX_API_KEY": KEY}


def _gemini(home: Path, url: str) -> dict[str, str]:
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": False}}
    _write(home / ".gemini/settings.json", json.dumps(settings))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_FORCE_FILE_STORAGE": "true"}


def _opencode(home: Path, url: str) -> dict[str, str]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"m1": {"cost": {"input": 1, "output": 2}}},
    }
    # A file, so that OPENCODE_CONFIG_CONTENT stays free for whoever starts the CLI.
    settings = {"enabled_providers": ["mock"], "provider": {"mock": provider}}
    _write(home / ".config/opencode/opencode.json", json.dumps(settings))
    return {
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        # It asks for its plugin package at every start, and carries on after the mock's 404.
        "npm_config_registry": f"{url}/npm/",
        "npm_config_fetch_retries": "0",
    }


def _qwen(home: Path, url: str) -> dict[str, str]:
    settings = {"security": {"auth": {"selectedType": "openai"}}, "privacy": {"usageStatisticsEnabled": False}}
    _write(home / ".qwen/settings.json", json.dumps(settings))
    return {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY}


def _copilot(home: Path, url: str) -> dict[str, str]:
    return {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": KEY,
        "COPILOT_OFFLINE": "true",
        # Otherwise it unpacks 235 MB of itself into every scratch home.
        "COPILOT_PKG_CACHE_HOME": str(PROGRAMS["copilot"].folder / "cache"),
    }


def _aider(home: Path, url: str) -> dict[str, str]:
    # A fresh price list, or it downloads one.
    _write(home / ".aider/caches/model_prices_and_context_window.json", json.dumps({"mock": {}}))
    return {"OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


_SETUPS: dict[str, tuple[str, Callable[[Path, str], dict[str, str]]]] = {
    "claude": ("sonnet", _claude),
    "codex": ("gpt-5.5", _codex),
    "gemini": ("gemini-2.5-pro", _gemini),
    "opencode": ("mock/m1", _opencode),
    "qwen": ("m1", _qwen),
    "copilot": ("m1", _copilot),
    "aider": ("openai/gpt-4o", _aider),
}
AGENTS = tuple(_SETUPS)
