"""What several CLIs do alike: their settings files, instruction files, key names and tool arguments."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from athena.model.execution import Failure
from athena.providers.adapter import Invocation, Job, as_text, read_text, up_to_repository
from athena.providers.report import Report

_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])")
_SUBJECTS = ("command", "CommandLine", "file_path", "filePath", "path", "TargetFile", "pattern", "url", "query")


def parse_settings(text: str | None) -> dict[str, Any]:
    """A JSON object that may have comments and trailing commas. Empty if it is broken: the CLI will say why."""
    with suppress(ValueError, RecursionError):
        if isinstance(settings := json.loads(_TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text or ""))), dict):
            return settings
    return {}


def read_settings(path: Path) -> dict[str, Any]:
    return parse_settings(read_text(path))


def setting(settings: Any, *names: str) -> Any:
    """A nested value, or None."""
    for name in names:
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings


def private_folder(job: Job, name: str) -> Path:
    (folder := job.files / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def link(path: Path, target: Path) -> None:
    """An earlier attempt of the same execution may have made it already."""
    with suppress(FileExistsError):
        path.symlink_to(target)


def decline(report: Report, path: Path) -> Invocation:
    """For a repository's file that could run its own code, and that the CLI cannot be told to ignore."""
    report.fails(Failure.PERMISSION_DENIED, f"It was given no work here, because nothing stops it from loading {path}")
    return Invocation([], "")


def instruction_files(folder: Path, names: Sequence[str]) -> list[Path]:
    """From the repository's root down to the folder. A link that leads upwards or out could lead to a secret."""
    paths = (level / name for level in reversed(up_to_repository(folder)) for name in names)
    found = (path.resolve() for path in paths if os.path.isfile(path) and path.resolve().is_relative_to(path.parent))
    return list(dict.fromkeys(found))


def with_instructions(job: Job, *names: str) -> str:
    """The prompt, after those instruction files that the CLI will not load itself. A resumed conversation has them."""
    files = [] if job.session else instruction_files(job.folder, names)
    parts = [
        f'<repository_instructions file="{path}">\n{read_text(path)}\n</repository_instructions>' for path in files
    ]
    return "\n\n".join((*parts, as_text(job.prompt)))


def vendor_key(vendor: str) -> str:
    """The variable in which, by custom, a model vendor's key is kept."""
    return f"{vendor.upper().replace('-', '_')}_API_KEY"


def options(values: Mapping[str, object]) -> list[str]:
    """The flags that have a value."""
    return [word for flag, value in values.items() if value for word in (flag, str(value))]


def subject(arguments: object) -> str:
    """What a tool call is about."""
    return next((str(value) for name in _SUBJECTS if (value := setting(arguments, name))), "")
