import os
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from athena.bridge.jail import Jail
from athena.model.errors import AthenaError
from tests.bridge.test_server import ADMIN

NAMES = ["..", ".", "", "in", "new", "out", "file-out", "dangling", "loop", "up", "back", "project-2", "project", "f"]
PATHS = st.lists(st.sampled_from(NAMES), min_size=1, max_size=5).map("/".join)


def lay_traps(project):
    sibling = project.with_name("project-2")
    for folder in (project, sibling):
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "in").mkdir(parents=True)
    (sibling / "f").write_text("outside")
    (project / "f").write_text("inside")
    links = {"out": sibling, "file-out": sibling / "f", "dangling": sibling / "new", "loop": "loop", "up": ".."}
    for name, target in (links | {"in/back": "../f"}).items():
        (project / name).symlink_to(target)


def outside(world):
    kept = (path for path in world.root.rglob("*") if path.parts[len(world.root.parts)] not in ("project", "state"))
    return {path: path.is_file() and path.read_bytes() for path in kept}


def test_no_path_reads_or_changes_anything_outside(world, bridge):
    client = bridge()

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(PATHS, PATHS, st.booleans())
    def check(path, other, absolute):
        lay_traps(world.project)
        path = f"{world.project}/{path}" if absolute else f"./{path}"
        before = outside(world)
        results = [
            client.raw("read_file", path=path),
            client.raw("edit_file", path=path, old_text="side", new_text="x"),
            client.raw("edit_file", path=path, old_text="outsid3", new_text="x"),
            client.raw("move_path", **{"from": path, "to": f"./{other}"}),
            client.raw("read_file", path=f"./{other}"),
            client.raw("write_file", path=path, content="written"),
            client.raw("make_dir", path=f"./{other}"),
            client.raw("create_project", name=path, files={f"./{other}": "written"}),
        ]
        assert "outside" not in str(results)
        assert "Unexpected" not in str(results)
        assert outside(world) == before

    check()


@pytest.mark.parametrize("swapped", ["in", "in/f"])
def test_a_link_swapped_in_after_the_check_is_not_followed(world, swapped):
    lay_traps(world.project)
    world.write({"in/f": "inside"})
    jail = Jail(str(world.project))
    checked = jail.resolve("in/f")
    os.rename(world.project / swapped, world.project / "gone")
    (world.project / swapped).symlink_to(world.root / swapped.replace("in", "project-2"))
    with pytest.raises(AthenaError, match="link"):
        jail.open(checked)


def test_links_inside_work_and_stay_links(world, bridge):
    lay_traps(world.project)
    client = bridge()
    client("write_file", path="in/back", content="through")
    assert client("read_file", path="f") == ["through"]
    assert client("get_file_info", path="in/back")["target"] == "../f"
    assert client("search_content", query="outside")["matches"] == []
    assert "out of the workspace" in client.error("list_dir", path="out")
    assert "out of the workspace" in client.error("search_files", query="f", path="../project-2")


def test_git_internals_cannot_be_written(world, bridge):
    world.write({"a": "a", "hooks/pre-commit": ""}, commit=True)
    (world.project / "door").symlink_to(".git")
    client = bridge()
    for path in (".git/hooks/pre-commit", ".GIT/config", "door/config", "sub/.git"):
        assert "only git" in client.error("write_file", path=path, content="x")
    assert "only git" in client.error("move_path", **{"from": ".git", "to": "plain"})
    assert "only git" in client.error("move_path", **{"from": "hooks", "to": "sub/.git"})
    assert client("read_file", path=".git/HEAD") == ["ref: refs/heads/main\n"]


def test_athenas_own_files_are_out_of_reach_even_inside_the_workspace(world, bridge):
    (world.home / ".codex").mkdir()
    (world.home / ".codex" / "auth.json").write_text("login")
    client = bridge(workspace=str(world.root), **ADMIN)
    for path in ("config.toml", ".env", "state/athena.db", "home/.config/athena/config.toml"):
        assert "Athena's own" in client.error("read_file", path=path)
        assert "Athena's own" in client.error("write_file", path=path, content="")
    assert "Athena's own" in client.error("move_path", **{"from": "project", "to": "home/.config"})
    assert "secrets" in client.error("read_file", path="home/.codex/auth.json")
    assert client("search_content", query="admin_ack")["matches"] == []


def test_secret_files_are_closed_unless_configured(world, bridge):
    secret = "API_KEY=abcdefgh12345678\n"
    world.write({".env": secret, "keys/site.PEM": secret, ".env.example": "API_KEY=\n"})
    (world.project / "harmless").symlink_to(".env")
    client = bridge()
    for path in (".env", "harmless", "keys/site.PEM"):
        assert "allow_secret_files" in client.error("read_file", path=path)
        assert "allow_secret_files" in client.error("write_file", path=path, content="")
    assert "allow_secret_files" in client.error("move_path", **{"from": ".env", "to": "plain.txt"})
    assert [match["path"] for match in client("search_content", query="API_KEY")["matches"]] == [".env.example"]
    assert client("write_file", path="new/.env", content="PORT=1")["created"]
    assert bridge(allow_secret_files=[".env"])("read_file", path=".env") == [secret]
