import base64
import os
import re
import time

import psutil
import pytest

from tests.world import until

KEY = "sk-ant-api03-" + "a1B2" * 10


def test_pages_and_tails_add_up_to_the_file(world, bridge):
    text = "".join(f"línea {number}\r\n" for number in range(9000)) + "é" * 70_000 + "\nend"
    (world.project / "a").write_bytes(text.encode())
    client, pages, cursor = bridge(), [], {}
    while cursor is not None:
        page, *notes = client("read_file", path="a", **cursor)
        pages.append(page)
        cursor = dict(re.findall(r"(offset_\w+)=(\d+)", notes[0])) if notes else None
    assert "".join(pages) == text
    assert client("read_file", path="a", offset_lines=5, limit_lines=1)[0] == "línea 5\r\n"
    assert client("read_file", path="a", tail_lines=1) == ["end"]
    assert "exceed a page" in client("read_file", path="a", tail_lines=3)[1]
    assert "Nothing is there" in client("read_file", path="a", offset_lines=99_999)[1]


@pytest.mark.parametrize(
    ("text", "lines", "tail"), [("a\nb\n", 1, "b\n"), ("a\nb\n", 2, "a\nb\n"), ("\na", 9, "\na"), ("\n\n", 1, "\n")]
)
def test_tails_of_short_files(world, bridge, text, lines, tail):
    (world.project / "a").write_text(text)
    assert bridge()("read_file", path="a", tail_lines=lines) == [tail]


def test_a_huge_file_costs_no_memory(world, bridge):
    with (world.project / "log").open("wb") as file:
        file.write(b"first\n" * 2000)
        file.seek(1_000_000_000)
        file.write(b"\nlast\n")
    client = bridge()
    client("read_file", path="log", limit_lines=1)
    before = (server := psutil.Process(client.wire.process.pid)).memory_info().rss
    assert client("read_file", path="log", tail_lines=1) == ["last\n"]
    assert client("read_file", path="log", offset_lines=2001) == ["last\n"]
    assert server.memory_info().rss - before < 20e6
    assert "with a command" in client.error("edit_file", path="log", old_text="last", new_text="x")


def test_images_binaries_and_odd_files(world, bridge):
    png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
    for name, data in {"a.png": png, "a.bin": b"\x7fELF\0", "old.txt": b"caf\xe9", os.fsdecode(b"\xff"): b""}.items():
        (world.project / name).write_bytes(data)
    os.mkfifo(world.project / "pipe")
    client = bridge()
    (image,) = client("read_file", path="a.png")
    assert (image["mimeType"], base64.b64decode(image["data"])) == ("image/png", png)
    assert "binary" in client.error("read_file", path="a.bin")
    assert "not a file" in client.error("read_file", path="pipe")
    assert "does not exist" in client.error("read_file", path="no/such")
    assert client("list_dir")["entries"] == ["a.bin", "a.png", "old.txt", "pipe", "\ufffd"]
    several = client("read_multiple_files", paths='["a.bin", "old.txt"]')
    assert ("binary" in several[1], several[2:4], "not UTF-8" in several[4]) == (
        True,
        ["==> old.txt <==", "caf\ufffd"],
        True,
    )
    assert "not UTF-8" in client.error("write_file", path="old.txt", content="caf\ufffd!")


def test_a_long_listing_comes_in_pages(world, bridge):
    world.write({f"file-{number:04}": "" for number in range(1500)} | {"a/b": ""})
    client = bridge()
    first = client("list_dir", path=".")
    assert client.wire.last_bytes < 16_000
    rest = client("list_dir", offset=len(first["entries"]), max=5000)
    assert first["entries"] + rest["entries"] == ["a/", *(f"file-{number:04}" for number in range(1500))]
    assert ("next" in first, "next" in rest) == (True, False)


def test_a_redacted_text_cannot_be_written_back(world, bridge):
    body = "".join(f"{'MIIEvQ' * 10}{number}\n" for number in range(4))
    text = f"key = '{KEY}'\ndebug = 0\n-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\nend\n"
    world.write({"app.py": text})
    client = bridge()
    shown, note = client("read_file", path="app.py")
    assert (shown, "edit_file" in note) == ("key = '[redacted]'\ndebug = 0\n[redacted]\nend\n", True)
    assert client("read_file", path="app.py", offset_lines=4)[0] == "[redacted]\nend\n"
    assert "MIIE" not in str(client("search_content", query="MIIE"))
    assert KEY not in client.error("edit_file", path="app.py", old_text="key = 'sk-ant-api03-a1B2x'", new_text="")
    assert "would replace" in client.error("write_file", path="app.py", content=shown)
    client("edit_file", path="app.py", old_text="debug = 0", new_text="debug = 1")
    assert (world.project / "app.py").read_text() == text.replace("debug = 0", "debug = 1")


def test_a_write_keeps_the_mode_and_mark_and_replaces_in_one_step(world, bridge):
    (script := world.project / "run.sh").write_bytes(b"\xef\xbb\xbfold")
    script.chmod(0o750)
    os.link(script, twin := world.root / "twin")
    client = bridge()
    assert client("read_file", path="run.sh") == ["old"]
    assert not client("write_file", path="run.sh", content="new")["created"]
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"\xef\xbb\xbfnew", 0o750)
    assert (twin.read_bytes(), os.listdir(world.project)) == (b"\xef\xbb\xbfold", ["run.sh"])


def tree(world):
    found = world.project.rglob("*")
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in found}


def test_a_project_is_all_or_nothing(world, bridge):
    world.write({"shop/a": "mine", "shop/blocked": ""})
    client, before = bridge(), tree(world)
    files = {"a": "theirs", "deep/er/b": "", "blocked/c": ""}
    assert "where a folder should be" in client.error("create_project", name="shop", files=files)
    assert "stay inside" in client.error("create_project", name="shop", files={"b": "", "../c": ""})
    assert tree(world) == before


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write_file", {"path": "a", "content": "new"}),
        ("edit_file", {"path": "a", "old_text": "one", "new_text": "1"}),
        ("move_path", {"from": "a", "to": "sub/b"}),
        ("move_path", {"from": "sub", "to": "new/place"}),
        ("create_project", {"name": "sub", "files": {"b": "new", "deep/c": "new"}}),
    ],
)
def test_undo_restores_and_can_be_undone(world, bridge, tool, arguments):
    world.write({"a": "one", "sub/b": "two"})
    (world.project / "a").chmod(0o700)
    before, change = tree(world), bridge()(tool, **arguments)["change_id"]
    after = tree(world)
    undone = world.cli_json("undo", change, "--yes")
    assert tree(world) == before != after
    world.cli_json("undo", undone["execution_id"], "--yes")
    assert tree(world) == after


def test_undo_leaves_later_edits_and_its_copies_expire(world, bridge):
    world.write({"a": "one"})
    change = bridge()("write_file", path="a", content="two")["change_id"]
    world.write({"a": "three"})
    assert world.cli_json("undo", change, "--yes") == {"edited_since": ["a"]}
    os.utime(world.state / "checkpoints" / "bridge" / change, (0, time.time() - 31 * 86400))
    assert world.cli("clean").returncode == 0
    assert "expired" in world.cli("undo", change).stderr


def test_a_write_waits_for_an_agent_or_names_it(world, bridge):
    world.agent("slow", "Path('began').touch(); wait_for('../go'); print('done')")
    world.write({"shop/a": ""})
    client = bridge("all")
    running = client("run_combo", **world.work("slow", working_directory=str(world.project / "shop"), wait_s=0))
    until((world.project / "shop" / "began").exists)
    assert running["execution_id"] in client.error("write_file", path="shop/a", content="x")
    waiting = client.wire.begin("write_file", path="shop/a", content="x")
    client("write_file", path="go", content="")
    assert not client.wire.result(waiting)["isError"]
    assert "a" not in client("get_execution", execution_id=running["execution_id"])["changes"].get("modified", [])
