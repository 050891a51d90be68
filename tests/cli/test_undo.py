import os

EDITS = """
    Path("crlf.txt").write_bytes(b"new\\n")
    os.remove("secret.key")
    Path("both.txt").write_text("agent")
    Path(os.fsdecode(b"made-\\xff")).write_text("made")
    Path("ignored.log").write_text("log")
"""


def contents(world):
    return {path.name: (path.read_bytes(), path.stat().st_mode) for path in world.project.iterdir() if path.is_file()}


def test_undo_asks_restores_spares_later_edits_and_can_be_undone(world):
    world.write({".gitignore": "*.log\n", "both.txt": "old", "secret.key": "key"}, commit=True)
    (world.project / "crlf.txt").write_bytes(b"uncommitted\r\n")
    os.chmod(world.project / "secret.key", 0o600)
    before = contents(world)
    world.agent("agent", EDITS)
    name = world.cli_json("run", "-p", "agent", "Edit")["execution_id"]
    world.write({"both.txt": "a person's edit"})
    after = contents(world)

    declined = world.cli("undo", name, stdin="n\n")
    assert (declined.returncode, contents(world)) == (1, after)
    assert "restore  crlf.txt" in declined.stdout
    assert "leave    both.txt (edited since)" in declined.stdout
    assert "Ignored files" in declined.stdout

    undone = world.cli_json("undo", "--yes", name)
    assert contents(world) == before | {name: after[name] for name in ("both.txt", "ignored.log")}
    assert world.cli("undo", undone["execution_id"], stdin="y\n").returncode == 0
    assert contents(world) == after


def test_undo_names_whoever_is_using_the_folder(world):
    world.agent("agent", "Path('a').write_text('a')")
    world.agent("slow", "time.sleep(300)")
    name = world.cli_json("run", "-p", "agent", "Edit")["execution_id"]
    busy = world.server().call("run_combo", **world.work("slow", wait_s=0.5))["execution_id"]
    assert f"{busy} is using {world.project}" in world.cli("undo", "--yes", name).stderr
    assert (world.project / "a").exists()
