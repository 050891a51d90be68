"""The bridge beside Desktop Commander, a bare server and ripgrep."""

import itertools
import os
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness.bench.measure import Figure, interleaved
from harness.bench.peers import BARE_SERVER, desktop_commander, succeed
from harness.world import World, scratch_world

Action = Callable[[], object]

TEXT = "".join(f"line {number:04} of some ordinary source text\n" for number in range(105))
PEER = "Desktop Commander"


def bridge() -> Iterator[Figure]:
    with scratch_world() as world:
        yield from _figures(world)


def _fill(project: Path) -> None:
    for name in ("ours", "theirs"):
        (project / name).write_text(TEXT + "MARK0\n")
    with (project / "big").open("w") as file:
        file.writelines([TEXT * 1000] * 125)
    for number in range(20_000):
        (folder := project / "tree" / str(number // 100)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.py").write_text(TEXT[:3000] + "needle\n" * (number % 1000 == 0))
    (project / "many").mkdir()
    for number in range(5000):
        (project / "many" / f"file{number}.txt").touch()
    os.sync()


def _figures(world: World) -> Iterator[Figure]:
    _fill(project := world.project)
    world.configure(bridge={"workspace": str(project), "approval": "auto", "allow_shell": True})
    servers = world.server("--tools", "bridge"), desktop_commander(world), world.connect(BARE_SERVER)
    ours, theirs, bare = (partial(succeed, server) for server in servers)
    file, big, many = (str(project / name) for name in ("theirs", "big", "many"))
    our_marks, their_marks = (itertools.pairwise(map("MARK{}".format, itertools.count())) for _ in range(2))

    def race(work: str, rounds: int, mine: Action, other: Action, of: str = PEER, target: float = 1) -> Figure:
        athena, reference = interleaved(rounds, mine, other)
        return Figure(f"Bridge: {work[0].lower()}{work[1:]}", athena, reference, of, "ms", target)

    read = partial(ours, "read_file", path="ours")
    yield race("Read 4 kB", 1000, read, partial(bare, "noop"), "a no-op call to the SDK's server", 1.5)
    yield race("Read 4 kB", 1000, read, partial(theirs, "read_file", path=file))
    yield race(
        "Last 100 lines of 500 MB",
        1000,
        partial(ours, "read_file", path="big", tail_lines=100),
        partial(theirs, "read_file", path=big, offset=-100),
    )
    yield race(
        "Edit 4 kB",
        500,
        lambda: ours("edit_file", path="ours", **dict(zip(("old_text", "new_text"), next(our_marks), strict=True))),
        lambda: theirs(
            "edit_block", file_path=file, **dict(zip(("old_string", "new_string"), next(their_marks), strict=True))
        ),
    )
    yield race(
        "Write 4 kB",
        500,
        partial(ours, "write_file", path="ours", content=TEXT),
        partial(theirs, "write_file", path=file, content=TEXT, mode="rewrite"),
    )
    yield race(
        "List 5,000 files",
        100,
        partial(ours, "list_dir", path="many", max=5000),
        partial(theirs, "list_directory", path=many, depth=1),
    )
    yield race(
        "Search 20,000 files by content",
        40,
        partial(ours, "search_content", query="needle", path="tree"),
        partial(subprocess.run, ["rg", "-n", "needle", project / "tree"], capture_output=True, check=True),
        "ripgrep",
        1.2,
    )
    servers[0].ask("tools/list")
    yield Figure("Bridge: `tools/list`", servers[0].last_bytes / 1000, 12, "the limit", "kB", 1)
