"""Files in the state folder are private to the user."""

import os
import tempfile
from pathlib import Path
from typing import BinaryIO, Literal


def open_private(path: Path, mode: Literal["wb", "ab"] = "wb") -> BinaryIO:
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


def write_durably(path: Path, text: str) -> None:
    """All at once, and so that it survives a power cut."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(descriptor, "wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
