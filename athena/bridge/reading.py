"""The tools that look at files and folders."""

import os
import re
import stat
from typing import NamedTuple

from anyio.to_thread import run_sync

from aegis import BridgeAction
from athena.bridge import pages
from athena.bridge.arguments import ListDir, OnePath, ReadFile, ReadMultipleFiles
from athena.bridge.bridge import Use
from athena.bridge.jail import kind_of, printable
from athena.bridge.text import is_binary, is_utf8, masked
from athena.model.errors import AthenaError, UsageError
from athena.model.replies import Reply, compact, timestamp
from athena.redact import WINDOW

_MOST_IMAGE_BYTES = 3_750_000  # 5 MB once encoded, which is what model APIs take.
_IMAGE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)
_LISTED_BYTES = 6000
_MOST_LISTED = 10_000


class Image(NamedTuple):
    data: bytes
    mime_type: str


Blocks = list[str | Image]
"""A file's content, and then any notes about it, each apart so that none is taken for the other."""


async def read_file(use: Use, arguments: ReadFile, room: int = pages.PAGE_BYTES) -> Blocks:
    if arguments.tail_lines and (arguments.offset_lines or arguments.offset_bytes):
        raise UsageError("tail_lines reads from the end. Give it or an offset, not both.")
    path = use.jail.resolve(arguments.path)
    decision = await use.permit(BridgeAction(use.rules, "read", reads=(path,)))
    with use.jail.open(path) as opened:
        file, name = opened.fileno(), use.jail.shown(path)
        size, beginning = os.fstat(file).st_size, os.pread(file, 8000, 0)
        if image := _IMAGE.match(beginning):
            if size > _MOST_IMAGE_BYTES:
                raise AthenaError(f"{name} is an image of {size:,} bytes. Make a copy under {_MOST_IMAGE_BYTES:,}.")
            return [Image(os.pread(file, size, 0), f"image/{image.lastgroup}")]
        if is_binary(beginning):
            raise binary_error(name)
        page = await _page(file, size, arguments, room)
        lead = os.pread(file, min(page.start, WINDOW), max(0, page.start - WINDOW))
    safe = page.data if decision.reason == "opened_by_person" else masked(use.config.redactor, page.data, lead)
    notes = (
        _position(page, size, arguments),
        safe != page.data and "Secrets are shown as [redacted]. Change this file with edit_file, around them.",
        not is_utf8(page.data) and "It is not UTF-8, and \ufffd stands for other bytes. Use edit_file around them.",
    )
    return [safe.decode("utf-8-sig", errors="replace"), *(f"[{note}]" for note in notes if note)]


def binary_error(name: str) -> AthenaError:
    return AthenaError(f"{name} is a binary file, or text in UTF-16. Only UTF-8 text and images can be read.")


async def _page(file: int, size: int, arguments: ReadFile, room: int) -> pages.Page:
    if arguments.tail_lines:
        return pages.backward(file, size, arguments.tail_lines, room)
    start = arguments.offset_bytes
    if arguments.offset_lines:
        start = await run_sync(pages.skip_lines, file, start, arguments.offset_lines)
    return pages.forward(file, size, start, arguments.limit_lines, room)


def _position(page: pages.Page, size: int, arguments: ReadFile) -> str | None:
    lines = page.data.count(b"\n")
    if not page.data:
        return f"Nothing is there: the file has {size:,} bytes." if size else "The file is empty."
    if arguments.tail_lines:
        is_cut = page.start and len(page.data.removesuffix(b"\n").split(b"\n")) < arguments.tail_lines
        return f"Those lines exceed a page. This begins at offset_bytes={page.start}." if is_cut else None
    if page.end >= size:
        return None
    by_line = lines and not arguments.offset_bytes
    cursor = f"offset_lines={arguments.offset_lines + lines}" if by_line else f"offset_bytes={page.end}"
    return f"{size - page.end:,} more bytes follow. Continue with {cursor}."


async def read_multiple_files(use: Use, arguments: ReadMultipleFiles) -> Blocks:
    """The files share one page, and one that cannot be read does not spoil the rest."""
    blocks: Blocks = []
    room = pages.PAGE_BYTES
    for place, path in enumerate(arguments.paths):
        try:
            found = await read_file(use, ReadFile(path=path), max(1000, room // (len(arguments.paths) - place)))
        except AthenaError as error:
            found = [f"[{error}]"]
        if isinstance(found[0], Image):
            found = ["[This is an image. See it with read_file.]"]
        blocks += [f"==> {path} <==", *found]
        room -= len(found[0])
    return blocks


async def list_dir(use: Use, arguments: ListDir) -> Reply:
    path = use.jail.resolve(arguments.path)
    await use.permit(BridgeAction(use.rules, "read", visits=(path,)))
    with use.jail.folder(path) as folder, os.scandir(folder) as found:
        names = [entry.name + "/" if entry.is_dir(follow_symlinks=False) else entry.name for entry in found]
    names.sort()
    shown = names[arguments.offset :][: min(arguments.max or _MOST_LISTED, _MOST_LISTED)]
    if arguments.max is None:
        shown = _fitting(shown)
    end = arguments.offset + len(shown)
    step = {"next": f"Continue with offset={end}, and a larger max if you like."} if end < len(names) else {}
    return {"path": use.jail.shown(path), "entries": list(map(printable, shown)), "total": len(names)} | step


def _fitting(names: list[str]) -> list[str]:
    room = _LISTED_BYTES
    for count, name in enumerate(names):
        if (room := room - len(os.fsencode(name)) - 4) < 0:
            return names[:count]
    return names


async def get_file_info(use: Use, arguments: OnePath) -> Reply:
    path = use.jail.locate(arguments.path)
    await use.permit(BridgeAction(use.rules, "read", visits=(path,)))
    with use.jail.parent(path) as (folder, name):
        status = os.lstat(name, dir_fd=folder)
        target = printable(os.readlink(name, dir_fd=folder)) if stat.S_ISLNK(status.st_mode) else None
    facts = {"type": kind_of(status), "size": status.st_size, "mode": f"{stat.S_IMODE(status.st_mode):o}"}
    return compact({"path": use.jail.shown(path), **facts, "modified": timestamp(status.st_mtime), "target": target})
