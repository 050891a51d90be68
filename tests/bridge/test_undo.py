import pytest


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("create_project", {"name": ".", "files": {"a": "new", "deep/er/c": "new"}}),
        ("move_path", {"from": "a", "to": "b"}),
        ("move_path", {"from": "a", "to": "new/a"}),
    ],
)
def test_a_second_undo_says_that_it_is_already_undone(world, bridge, tool, arguments):
    world.write({"a": "one", "b": "two"})
    change = bridge()(tool, **arguments)["change_id"]
    assert "leave" not in world.cli("undo", change, "--yes").stdout
    assert "already undone" in world.cli("undo", change, "--yes").stdout


def test_what_stays_is_listed_with_its_cause(world, bridge):
    world.write({"a": "one"})
    change = bridge()("move_path", **{"from": "a", "to": "new/b"})["change_id"]
    world.write({"a": "again"})
    assert world.cli_json("undo", change, "--yes") == {
        "cannot_restore": {"new/b": "it cannot move back, because a exists again", "new/": "it is not empty"}
    }


def test_a_removed_folder_comes_back(world, bridge):
    undone = world.cli_json("undo", bridge()("make_dir", path="a/b")["change_id"], "--yes")
    assert (undone["remove"], (world.project / "a").exists()) == (["a/b/", "a/"], False)
    world.cli_json("undo", undone["execution_id"], "--yes")
    assert (world.project / "a/b").is_dir()


def test_show_says_what_a_changes_id_is_for(world):
    assert "athena undo ch_2345678923" in world.cli("show", "ch_2345678923").stderr
