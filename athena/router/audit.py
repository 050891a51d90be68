"""What goes into the audit log at each level."""

import time

from sqlalchemy import Connection

from athena.config import Config, config_path
from athena.registry import audit
from athena.registry.audit import Entry

_PARTIAL_CHARACTERS = 500


def entries(
    config: Config, kind: str, subject: str, text: dict[str, str] | None = None, **facts: object
) -> list[Entry]:
    """One entry, or none at level "none". `text` is for what a caller or an agent wrote, which "technical" omits."""
    level = config.audit.level
    if level == "none":
        return []
    given = {name: value for name, value in facts.items() if value is not None}
    kept = {name: config.redactor.text(value) if isinstance(value, str) else value for name, value in given.items()}
    for name, value in (text or {}).items() if level != "technical" else ():
        safe = config.redactor.text(value)
        if level == "partial" and len(safe) > 2 * _PARTIAL_CHARACTERS:
            safe = f"{safe[:_PARTIAL_CHARACTERS]} […] {safe[-_PARTIAL_CHARACTERS:]}"
        kept[name] = safe
    return [Entry(time.time(), kind, subject, kept)]


def note_configuration(connection: Connection, config: Config) -> None:
    """Add an entry if these settings differ from those last used. Turning the log off is its last entry."""
    path = str(config_path())
    last = audit.last(connection, path) or {"sections": {}, "level": "none"}
    sections = config.fingerprints
    if sections != last["sections"] and not last["level"] == config.audit.level == "none":
        changed = [name for name, digest in sections.items() if last["sections"].get(name) != digest]
        facts = {"changed": changed, "sections": sections, "level": config.audit.level}
        audit.add(connection, [Entry(time.time(), "configuration", path, facts)])
