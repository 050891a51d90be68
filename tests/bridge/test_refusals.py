import pytest


def test_a_file_never_takes_a_folders_name(world, bridge):
    world.write({"a": "", "sub/b": ""})
    client = bridge()
    for path in ("d/", "d/."):
        assert "names a folder" in client.error("write_file", path=path, content="")
        assert "names a folder" in client.error("create_project", name="p", files={path: ""})
        assert "names a folder" in client.error("move_path", **{"from": "a", "to": path})
    client("move_path", **{"from": "sub", "to": "lib/"})
    assert client("list_dir")["entries"] == ["a", "lib/"]


def test_a_project_lists_what_it_replaced(world, bridge):
    world.write({"p/a": "mine"})
    assert bridge()("create_project", name="p", files={"a": "", "b": ""})["replaced"] == ["p/a"]


def test_a_shell_habit_is_told_what_works_here(bridge):
    client = bridge(allow_shell=True)
    for command, advice in {"cd x": "cwd", "cd x && ls": "cwd", "mkdir x": "make_dir", "A=1 ls": "own option"}.items():
        assert advice in client.error("run_command", command=command)


def test_a_write_that_the_sandbox_blocked_says_so(world, bridge):
    world.write({"a": ""}, commit=True)
    client = bridge(allow_shell=True)
    assert "note" not in client("run_command", command="ls missing")
    reply = client("run_command", command="git config user.name Other")
    if reply["sandbox"] in ("none", "landlock"):
        pytest.skip("Nothing here protects git's settings.")
    assert "sandbox" in reply["note"]
