"""The pinned programs, and where they are once installed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parents[2] / ".harness"


class NotInstalledError(RuntimeError):
    pass


@dataclass(frozen=True)
class Program:
    name: str
    installer: Literal["npm", "pip", "micromamba"]
    requirement: str
    needs_install_scripts: bool = False

    @property
    def folder(self) -> Path:
        return ROOT / self.name

    @property
    def executable(self) -> Path:
        return self.folder / ("node_modules/.bin" if self.installer == "npm" else "bin") / self.name

    @property
    def stamp(self) -> Path:
        return self.folder / "installed"

    def is_installed(self) -> bool:
        return self.executable.exists() and self.stamp.exists() and self.stamp.read_text() == self.requirement


# Node comes first because the others are installed with it; Qwen Code needs 22 or later.
PROGRAMS = {
    program.name: program
    for program in (
        Program("node", "npm", "node@24.20.0", needs_install_scripts=True),
        Program("claude", "npm", "@anthropic-ai/claude-code@2.1.358", needs_install_scripts=True),
        Program("codex", "npm", "@openai/codex@0.177.4"),
        Program("gemini", "npm", "@google/gemini-cli@0.72.0"),
        Program("opencode", "npm", "opencode-ai@1.19.5", needs_install_scripts=True),
        Program("qwen", "npm", "@qwen-code/qwen-code@0.24.4"),
        Program("copilot", "npm", "@github/copilot@1.0.102"),
        Program("aider", "pip", "aider-chat==0.86.2"),
        Program("claude-code-mcp", "npm", "@steipete/claude-code-mcp@1.10.12"),
        Program("desktop-commander", "npm", "@wonderwhy-er/desktop-commander@0.3.5"),
        Program("conformance", "npm", "@modelcontextprotocol/conformance@0.2.0-alpha.12"),
        Program("temporal", "micromamba", "temporalio-cli=1.7.0"),
    )
}


def executable(name: str) -> Path:
    """The absolute path of a pinned program. One that the machine happens to have is never used."""
    program = PROGRAMS[name]
    if not program.is_installed():
        raise NotInstalledError(f'{program.requirement} is not installed. Run "python -m harness.agents install".')
    return program.executable
