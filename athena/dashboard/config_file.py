"""The configuration file as it was read, and an edit of it."""

import codecs
import difflib
import hmac
import os
import re
import secrets
import stat
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection

from athena.config import Config, config_path, load_config_or_defaults, parse_config
from athena.dashboard.hiding import hide
from athena.model.errors import AthenaError, UsageError
from athena.providers.catalog import all_providers, choose
from athena.registry import audit
from athena.registry.files import write_durably
from athena.router.audit import entries, note_configuration

# A plain hash of the file would let whoever sees the rest of it test guesses at a hidden value.
_VERSION_KEY = secrets.token_bytes(32)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Edit(NamedTuple):
    text: str
    """With its secrets."""
    config: Config
    diff: str
    dropped: list[str]
    """The markers whose secrets it removes."""


class ConfigFile:
    def __init__(self) -> None:
        self.path = config_path()
        self._content = self._read()
        try:
            self.hidden = hide(self._content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise UsageError(f"{self.path} is not UTF-8 text. Save it as UTF-8.") from None

    @property
    def version(self) -> str:
        return hmac.new(_VERSION_KEY, self._content, "sha256").hexdigest()

    def edit(self, typed: str, version: str) -> Edit:
        """Raises if the text is not valid, or was typed over another version of the file."""
        if version != self.version:
            raise self._conflict()
        shown = _with_line_ends_of(self.hidden.text, typed)
        text = self.hidden.restore(shown)
        config = self._validate(text)
        diff = difflib.unified_diff(_lines(self.hidden.text), _lines(hide(text, self.hidden).text), lineterm="")
        dropped = [marker for token, marker in self.hidden.markers.items() if token not in text]
        bom = "\ufeff" if self._content.startswith(codecs.BOM_UTF8) else ""
        return Edit(bom + text, config, "\n".join(list(diff)[2:]), dropped)

    def apply(self, connection: Connection, edit: Edit) -> None:
        """In a transaction: two dashboards take turns, and the file is not written unless that can be audited."""
        if self._read() != self._content:
            raise self._conflict()
        old, new = load_config_or_defaults(), edit.config
        changed = [name for name, digest in new.fingerprints.items() if old.fingerprints[name] != digest]
        auditing = new if old.audit.level == "none" else old
        audit.add(connection, entries(auditing, "configuration", "dashboard", path=str(self.path), changed=changed))
        note_configuration(connection, new)
        self._write(edit.text)

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""

    def _write(self, text: str) -> None:
        target = self.path.resolve()
        before = target.stat() if target.exists() else None
        if before and not before.st_mode & stat.S_IWUSR:
            raise AthenaError(f"{target} is read-only. Make it writable, then apply again.")
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_durably(target, text)
        if before:
            with suppress(PermissionError):
                os.chown(target, before.st_uid, before.st_gid)
            target.chmod(stat.S_IMODE(before.st_mode))

    def _validate(self, text: str) -> Config:
        with suppress(UsageError):
            return self._parse(text)
        # The error is taken from the text without its secrets, so it can quote none, and its lines are the editor's.
        self._parse(hide(text, self.hidden).text)
        raise UsageError("A secret value is not valid as it is written. Check its quotes, or type it again.")

    def _parse(self, text: str) -> Config:
        config = parse_config(text.encode(), self.path)
        all_providers(config)
        for name, combo in config.combos.items():
            try:
                for choice in combo.attempts:
                    choose(choice, config)
            except UsageError as error:
                raise UsageError(f"{self.path}: combos.{name}: {error}") from None
        return config

    def _conflict(self) -> AthenaError:
        return AthenaError(
            f"{self.path.name} has changed since this page read it, so nothing was written. "
            "Copy your edit, reload the page, and make it again."
        )


def _lines(text: str) -> list[str]:
    return [line.rstrip("\r\n") for line in _LINE.findall(text)]


def _with_line_ends_of(original: str, typed: str) -> str:
    """A browser forgets line ends. Untouched lines get theirs back, and new ones get the file's usual one."""
    usual = "\r\n" if 2 * original.count("\r\n") > original.count("\n") else "\n"
    old, new = _LINE.findall(original), _LINE.findall(typed.replace("\r\n", "\n"))
    ended = [line.replace("\n", usual) for line in new]
    matcher = difflib.SequenceMatcher(None, [line.replace("\r\n", "\n") for line in old], new, autojunk=False)
    for there, here, count in matcher.get_matching_blocks():
        ended[here : here + count] = old[there : there + count]
    return "".join(ended)
