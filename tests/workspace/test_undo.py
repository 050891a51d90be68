import os
import shutil
import sys
from pathlib import Path
from tempfile import mkdtemp

import anyio
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from athena.workspace import survey, undo

pytestmark = pytest.mark.anyio

NAMES = ["a", "b", "-x y", 'q"\n*', ":é", *([] if sys.platform == "darwin" else [os.fsdecode(b"\xff")])]
CONTENTS = st.sampled_from([b"", b"a\r\nb\r\n", b"a\nb\n", b"\0\xff"]) | st.binary(max_size=8)
FILES = st.tuples(CONTENTS, st.sampled_from([0o644, 0o600, 0o755, 0o700, 0o664, 0o444]))
LINKS = st.sampled_from(["a", "..", "../outside", "missing"])
TREES = st.dictionaries(
    st.sampled_from(NAMES),
    st.recursive(FILES | LINKS, lambda inner: st.dictionaries(st.sampled_from(NAMES), inner, max_size=3), max_leaves=4),
    max_size=5,
)


def grow(folder, tree):
    """Make a folder hold this tree, editing in place as an agent would. Dot files stay."""
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            if not path.name.startswith(".") and not isinstance(tree.get(path.name), dict):
                shutil.rmtree(path)
        elif not path.name.startswith(".") and (path.is_symlink() or not isinstance(tree.get(path.name), tuple)):
            path.unlink()
    for name, node in tree.items():
        path = folder / name
        if isinstance(node, dict):
            path.mkdir(exist_ok=True)
            grow(path, node)
        elif isinstance(node, str):
            path.symlink_to(node)
        else:
            path.touch()
            path.chmod(0o600)
            path.write_bytes(node[0])
            path.chmod(node[1])


@pytest.fixture
def run(checkpoints, sh):
    async def between(script):
        before = await checkpoints.take()
        sh(script)
        return before, await checkpoints.take(since=before)

    return between


@settings(
    max_examples=30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(committed=TREES, uncommitted=TREES, agents=TREES)
def test_undo_returns_any_tree_and_can_be_undone(checkpoints_of, sh, picture, tmp_path, committed, uncommitted, agents):
    top = Path(mkdtemp(dir=tmp_path))
    folder = top / "folder"
    sh("mkdir folder outside; cd folder; git init -q; echo .env > .gitignore; echo '* text' > .gitattributes", top)
    grow(folder, committed)
    sh("echo secret > .env; git add .; git commit -qm first", folder)

    async def scenario():
        checkpoints = await checkpoints_of(folder)
        await checkpoints.take()
        grow(folder, committed | uncommitted)
        original, before = picture(top), await checkpoints.take()
        grow(folder, agents)
        (folder / ".gitignore").write_text("")
        edited, after = picture(top), await checkpoints.take(since=before)

        await undo.apply(checkpoints, before, after)
        assert picture(top) == original
        await undo.apply(checkpoints, after, await checkpoints.take(since=before))
        assert picture(top) == edited

    anyio.run(scenario)


async def test_a_plan_changes_nothing_and_later_edits_are_left_alone(checkpoints, run, sh, picture, project):
    sh("for f in a b c d; do echo 1 > $f; done")
    pair = await run("for f in a b d new mine; do echo 2 > $f; done; rm c")
    sh("echo 3 > b; echo 3 > mine; echo 1 > d; echo 3 > other")
    untouched = picture(project)
    expected = undo.Plan(restore=["a", "c"], remove=["new"], edited_since=["b", "mine"])
    assert await undo.plan(checkpoints, *pair) == expected
    assert picture(project) == untouched
    assert await undo.apply(checkpoints, *pair) == expected
    assert sh("grep . *").split() == ["a:1", "b:3", "c:1", "d:1", "mine:3", "other:3"]


async def test_private_files_and_folders_come_back_private(checkpoints, run, sh, picture, project):
    sh("mkdir -m 700 keys; echo 1 > keys/k; echo 1 > token; chmod 600 keys/k token")
    original = picture(project)
    await undo.apply(checkpoints, *await run("rm -r keys token; echo 2 > token"))
    assert picture(project) == original


async def test_nothing_is_written_through_a_later_symlink(checkpoints, run, sh, tmp_path):
    sh("mkdir -p d/empty ../outside; touch d/f")
    pair = await run("rm -r d")
    sh("ln -s ../outside d")
    assert list((await undo.apply(checkpoints, *pair)).cannot_restore) == ["d/f"]
    assert list((tmp_path / "outside").iterdir()) == []


async def test_an_ignored_file_is_never_destroyed_to_make_room(checkpoints, run, sh):
    sh("echo '*.log' > .gitignore; touch a")
    done = await undo.apply(checkpoints, *await run("rm a; mkdir a; echo mine > a/x.log"))
    assert list(done.cannot_restore) == ["a"]
    assert sh("cat a/x.log") == "mine"


async def test_a_file_that_was_not_saved_is_named_and_left(checkpoints, run, sh, monkeypatch):
    monkeypatch.setattr(survey, "MAX_FILE_BYTES", 10)
    sh("seq 20 > shrinks")
    done = await undo.apply(checkpoints, *await run("echo 1 > shrinks; seq 20 > new"))
    assert list(done.cannot_restore) == ["new", "shrinks"]
    assert sh("ls").split() == ["new", "shrinks"]
