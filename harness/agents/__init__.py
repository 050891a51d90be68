"""The real agent CLIs at pinned versions. Install them with `python -m harness.agents install`."""

from harness.agents.mocked import AGENTS, Agent, mocked_agent
from harness.agents.programs import NotInstalledError, executable

__all__ = ["AGENTS", "Agent", "NotInstalledError", "executable", "mocked_agent"]
