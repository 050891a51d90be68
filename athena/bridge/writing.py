"""The tools that change files."""

import codecs
import os
import stat
from collections.abc import Callable

from anyio.to_thread import run_sync

from aegis import BridgeAction
from athena.bridge import previews
from athena.bridge.arguments import CreateProject, EditFile, MakeDir, Move, WriteFile
from athena.bridge.bridge import Use
from athena.bridge.change import Change
from athena.bridge.jail import MissingError, kind_of
from athena.bridge.reading import binary_error
from athena.bridge.splice import MOST_EDITED_BYTES, splice
from athena.bridge.text import is_binary, is_utf8, masked
from athena.bridge.turn import in_turn
from athena.model.errors import AthenaError, UsageError
from athena.model.ids import new_id
from athena.model.replies import Reply, compact
from athena.redact import MASK

_BRIEF_BYTES = 32_000
_FILE_COST = 8000
_MOST_NAMED = 50
_UNKNOWN = "\ufffd".encode()


async def write_file(use: Use, arguments: WriteFile) -> Reply:
    _require_file_names(arguments.path)
    path = use.jail.resolve(arguments.path)
    change = await _write_all(use, {path: arguments.content})
    return _done(change, path=use.jail.shown(path), created=not change.steps[-1].saved)


async def create_project(use: Use, arguments: CreateProject) -> Reply:
    _require_file_names(*arguments.files)
    root = use.jail.resolve(arguments.name)
    files = {use.jail.resolve(os.path.join(root, name)): content for name, content in arguments.files.items()}
    if len(files) < len(arguments.files) or not files:
        raise UsageError("files needs at least one path, and no two that lead to the same file.")
    if not all(path.startswith(os.path.join(root, "")) for path in files):
        raise UsageError("Each path in files must be relative, and stay inside the project's folder.")
    change = await _write_all(use, files)
    replaced = [use.jail.shown(step.path) for step in change.steps if step.saved]
    if len(replaced) > _MOST_NAMED:
        replaced[_MOST_NAMED:] = [f"and {len(replaced) - _MOST_NAMED} more"]
    return _done(change, path=use.jail.shown(root), files=len(files)) | compact({"replaced": replaced})


def _require_file_names(*paths: str) -> None:
    """Resolving a path drops the ending that made it a folder's."""
    for path in paths:
        if os.path.basename(path) in ("", ".", ".."):
            raise UsageError(f'"{path}" names a folder, not a file. Add the file\'s name, or use make_dir.')


async def _write_all(use: Use, files: dict[str, str]) -> Change:
    def describe() -> str:
        summary, diffs = [], list[str]()
        for path, content in files.items():
            status, name = use.jail.status(path), use.jail.shown(path)
            old = _content(use, path) if status else b""
            new = _replacement(use, path, old, content)
            was = f"replace its {status.st_size:,} bytes with" if status else "create it with"
            summary.append(f"Write {name}: {was} {len(new):,} bytes.")
            if is_binary(old) or len(old) > MOST_EDITED_BYTES:
                summary.insert(0, f"[NOT SHOWN: all that {name} holds now, which is binary or too large to compare.]")
                old = b""
            if old or new:
                diffs.append(previews.diff(name, old, new, use.config.redactor))
        return "\n".join((*summary, *diffs))

    def write(change: Change) -> None:
        for path, content in files.items():
            change.write(path, _replacement(use, path, _content(use, path, or_empty=True), content))

    # A preview shows what is replaced, so replacing a file is reading it.
    action = BridgeAction(use.rules, "write", reads=tuple(filter(os.path.lexists, files)), writes=tuple(files))
    size = sum(len(content) + _size(path) + _FILE_COST for path, content in files.items())
    return await _change(use, action, describe, write, "\n".join(files.values()), brief=size < _BRIEF_BYTES)


async def edit_file(use: Use, arguments: EditFile) -> Reply:
    path, redactor = use.jail.resolve(arguments.path), use.config.redactor

    counts = []

    def edited() -> tuple[bytes, bytes]:
        if len(old := _content(use, path)) > MOST_EDITED_BYTES:
            raise AthenaError(f"{use.jail.shown(path)} is over {MOST_EDITED_BYTES:,} bytes. Change it with a command.")
        if is_binary(old):
            raise binary_error(use.jail.shown(path))
        new, count = splice(old, arguments, redactor)
        _refuse_placeholders(use, path, old, new)
        counts.append(count)
        return old, new

    def describe() -> str:
        diff = previews.diff(name := use.jail.shown(path), *edited(), redactor)
        return f"Edit {name}: {counts[-1]:,} replaced.\n{diff}"

    def write(change: Change) -> None:
        change.write(path, edited()[1])

    action = BridgeAction(use.rules, "write", reads=(path,), writes=(path,))
    brief = not arguments.is_regex and _size(path) + len(arguments.new_text) < _BRIEF_BYTES
    change = await _change(use, action, describe, write, arguments.new_text, brief=brief)
    return _done(change, path=use.jail.shown(path), replacements=counts[-1])


async def make_dir(use: Use, arguments: MakeDir) -> Reply:
    path = use.jail.resolve(arguments.path)

    change = await _change(
        use,
        BridgeAction(use.rules, "write", writes=(path,)),
        lambda: f"Make the folder {use.jail.shown(path)}.",
        lambda change: change.make_folder(path),
    )
    return _done(change, path=use.jail.shown(path), created=bool(change.steps))


async def move_path(use: Use, arguments: Move) -> Reply:
    source, target = use.jail.locate(arguments.source), use.jail.locate(arguments.to)

    def describe() -> str:
        moved, replaced = use.jail.status(source), use.jail.status(target)
        old, new = use.jail.shown(source), use.jail.shown(target)
        if moved is None:
            raise AthenaError(f"{old} does not exist. Look for it with list_dir or search_files.")
        if f"{target}/".startswith(f"{source}/") or (replaced and os.path.samestat(moved, replaced)):
            raise UsageError(f"{old} cannot be moved onto or into itself. Choose another place.")
        if replaced and not (stat.S_ISREG(moved.st_mode) and stat.S_ISREG(replaced.st_mode)):
            raise UsageError(f"{new} is an existing {kind_of(replaced)}. Give the whole new path, name included.")
        if not stat.S_ISDIR(moved.st_mode):
            _require_file_names(arguments.to)
        return f"Move the {kind_of(moved)} {old} to {new}{', replacing the file there' if replaced else ''}."

    def move(change: Change) -> None:
        describe()
        change.move(source, target)

    # Under another name, a secret file could be read.
    reads = (source, *filter(os.path.lexists, [target]))
    change = await _change(use, BridgeAction(use.rules, "write", reads=reads, writes=(source, target)), describe, move)
    return _done(change, path=use.jail.shown(target))


async def _change(
    use: Use,
    action: BridgeAction,
    describe: Callable[[], str],
    work: Callable[[Change], None],
    content: str | None = None,
    *,
    brief: bool = False,
) -> Change:
    change, text = Change(use.bridge.store, use.jail, new_id("ch")), {"content": content} if content else None
    await use.permit(action, lambda: run_sync(describe), text, change_id=change.id)
    await in_turn(use.bridge.store, change, action.writes, work, brief=brief)
    return change


def _done(change: Change, **facts: object) -> Reply:
    return facts | ({"change_id": change.id, "undo": f"athena undo {change.id}"} if change.steps else {})


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _content(use: Use, path: str, *, or_empty: bool = False) -> bytes:
    """At most one byte more than can be edited."""
    try:
        with use.jail.open(path) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MOST_EDITED_BYTES) + 1)
    except MissingError:
        if or_empty:
            return b""
        raise


def _replacement(use: Use, path: str, old: bytes, content: str) -> bytes:
    """read_file leaves a byte order mark out, so writing puts it back."""
    new = content.encode()
    _refuse_placeholders(use, path, old, new)
    keeps_mark = new and old.startswith(codecs.BOM_UTF8) and not new.startswith(codecs.BOM_UTF8)
    return codecs.BOM_UTF8 + new if keeps_mark else new


def _refuse_placeholders(use: Use, path: str, old: bytes, new: bytes) -> None:
    """Writing back what read_file showed would replace the bytes that it could not show."""
    if new.count(MASK) > old.count(MASK) and masked(use.config.redactor, old) != old:
        hidden = "secrets with [redacted]"
    elif new.count(_UNKNOWN) > old.count(_UNKNOWN) and not is_utf8(old):
        hidden = "bytes that are not UTF-8 with \ufffd"
    else:
        return
    raise AthenaError(f"This would replace {use.jail.shown(path)}'s {hidden}. Use edit_file on the text around them.")
