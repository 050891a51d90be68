import os
import shutil
import sys

import anyio
import pytest

from athena.model.errors import AthenaError
from athena.model.execution import Changes
from athena.process.custody import Custody
from athena.workspace import survey
from athena.workspace.retention import free_space

pytestmark = pytest.mark.anyio

REPO = "git init -q; echo 1 > a; echo 1 > b; echo '*.log' > .gitignore; git add .; git commit -qm first"


@pytest.fixture
def observe(checkpoints_of, project, sh):
    async def changes(script, folder=project, watch=()):
        checkpoints = await checkpoints_of(folder)
        before = await checkpoints.take(watch=watch)
        sh(script, folder)
        return await checkpoints.changes(before, await checkpoints.take(since=before, watch=watch))

    return changes


async def diff_of(checkpoints, before, after):
    text = bytearray()
    await checkpoints.diff(before, after, text.extend)
    return bytes(text)


@pytest.mark.parametrize(
    ("setup", "where"),
    [
        (":", "."),
        ("git init -q", "."),
        (REPO, "."),
        (f"{REPO}; mkdir sub", "sub"),
        (f"{REPO}; git worktree add -q ../linked", "../linked"),
        (f"{REPO}; echo 'out/\nnew' >> .gitignore; mkdir -p out/deep", "out/deep"),
    ],
    ids=["plain", "no commit", "root", "subfolder", "linked worktree", "ignored folder"],
)
async def test_changes_are_seen_in_every_kind_of_folder(observe, sh, project, setup, where):
    sh(f"{setup}; cd {where}; echo 1 > edit; echo 1 > gone")
    changes = await observe("echo 2 > edit; rm gone; mkdir d; echo > d/new", project / where)
    assert changes == Changes(added=["d/new"], modified=["edit"], deleted=["gone"])


async def test_an_empty_folder_can_be_saved(observe):
    assert await observe("touch new") == Changes(added=["new"])


async def test_changes_are_seen_when_the_agent_commits_or_deletes_the_repository(observe, sh):
    sh(REPO)
    assert await observe("echo 2 > a; git commit -qam more") == Changes(modified=["a"])
    assert await observe("echo 3 > a; rm -rf .git") == Changes(modified=["a"])


async def test_the_repository_is_untouched_and_nothing_it_configures_runs(checkpoints, sh, picture, booby_trap):
    sh(f"{REPO}; echo staged > b; git add b")
    sprung = booby_trap()
    untouched = picture(checkpoints.folder / ".git")
    before = await checkpoints.take()
    sh("echo 2 > a")
    assert b"-1\n+2\n" in await diff_of(checkpoints, before, await checkpoints.take(since=before))
    assert picture(checkpoints.folder / ".git") == untouched
    assert not sprung.exists()


async def test_bytes_are_saved_without_conversion(checkpoints, sh):
    sh(r"git init -q; git config --global core.autocrlf true; echo '* text ident' > .gitattributes")
    sh(r"printf '$Id: x $\r\n' > a; git add .")
    assert await checkpoints.read(await checkpoints.take(), ["a"]) == {"a": b"$Id: x $\r\n"}


async def test_index_flags_do_not_hide_an_edit(observe, sh):
    sh(f"{REPO}; git update-index --assume-unchanged a; git update-index --skip-worktree b")
    assert await observe("echo 2 > a; echo 2 > b") == Changes(modified=["a", "b"])


async def test_an_edit_that_keeps_size_and_time_is_seen_within_the_same_second(observe, sh):
    sh("echo 0 > a; touch -t 202001010000 a")
    for digit in "123":
        assert await observe(f"echo {digit} > a; touch -t 202001010000 a") == Changes(modified=["a"])


async def test_a_change_of_permissions_counts_and_a_touch_does_not(observe, sh):
    sh("touch a b c")
    assert await observe("chmod 600 a; chmod +x b; touch -t 202001010000 c") == Changes(modified=["a", "b"])


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS refuses such names")
async def test_a_name_that_is_not_utf8_is_reported(observe):
    assert await observe(r"""touch "$(printf 'caf\351')" """) == Changes(added=[os.fsdecode(b"caf\xe9")])


async def test_a_fifo_is_passed_over(observe, sh):
    sh("touch a")
    assert await observe("rm a; mkfifo a pipe .gitignore") == Changes(deleted=["a"])


async def test_a_folder_replaced_by_a_symlink_is_not_followed(observe, sh):
    sh("mkdir d ../outside; touch d/f ../outside/f")
    assert await observe("rm -r d; ln -s ../outside d") == Changes(added=["d"], deleted=["d/f"])


async def test_edits_in_nested_repositories_are_seen_under_their_own_rules(observe, sh):
    sh(f"mkdir one two; (cd one; {REPO}); git init -q two; echo '*.txt' > .gitignore")
    changes = await observe("echo 2 > one/a; touch one/x.log one/x.txt two/x.log; git init -q three; touch three/f")
    assert changes == Changes(added=["one/x.txt", "three/f", "two/x.log"], modified=["one/a"])


async def test_caches_and_ignored_files_are_left_out_unless_tracked(observe, sh):
    sh(f"{REPO}; mkdir node_modules; touch node_modules/kept t.log; git add -f node_modules t.log")
    changes = await observe(
        "mkdir __pycache__; for f in __pycache__/x node_modules/kept node_modules/x t.log u.log; do echo 2 > $f; done"
    )
    assert changes == Changes(modified=["node_modules/kept", "t.log"])


async def test_a_file_that_the_user_starts_to_track_or_to_ignore_is_treated_so_next_time(observe, sh):
    sh(f"{REPO}; touch t.log out")
    await observe(":")
    sh("git add -f t.log; echo out >> .gitignore")
    assert await observe("echo 2 > t.log; echo 2 > out") == Changes(modified=["t.log"])


async def test_rules_from_above_and_from_the_users_configuration_apply(observe, sh, project):
    sh(f"{REPO}; mkdir sub; echo '*.one' >> .git/info/exclude; echo '*.two' > ~/rules")
    sh("git config --global core.excludesFile '~/rules'")
    assert await observe("touch x.log x.one x.two x.py", project / "sub") == Changes(added=["x.py"])


@pytest.mark.parametrize(
    "rules",
    [
        "*\n!*/\n!*.py",
        "/*\n!/src\n*.o",
        "src/*\n!src/deep/",
        "src/\n!src/a.py",
        "*.o\n!src",
        "src/**\n!*.py",
        "**/deep/\n[a\nb\\\n# note\n\\#x\na.py  ",
        "src/**/\n?.[n-p]\r\n",
        "*/",
    ],
)
async def test_rules_mean_what_they_mean_to_git(observe, sh, project, rules):
    sh("git init -q")
    (project / ".git/info/exclude").write_text(rules)
    changes = await observe(
        "mkdir -p src/deep x/src; for d in . src src/deep x x/src; do touch $d/a.py $d/b.o $d/#x; done"
    )
    assert changes.added == sh("git ls-files --others --exclude-standard").split()


async def test_emptying_the_rules_does_not_make_ignored_files_look_added(observe, sh):
    sh(f"{REPO}; touch secret.log")
    assert await observe(": > .gitignore") == Changes(modified=[".gitignore"])


async def test_a_new_rule_hides_neither_an_edit_nor_a_new_file(observe, sh):
    sh(REPO)
    changes = await observe("echo '*' > .gitignore; echo 2 > a; mkdir d; touch new d/new")
    assert changes == Changes(added=["d/new", "new"], modified=[".gitignore", "a"])


async def test_a_big_new_folder_that_a_new_rule_ignores_does_not_flood_the_changes(observe, sh):
    sh(REPO)
    fill = "for d in target env; do mkdir $d; (cd $d; touch $(seq 300)); done"
    changes = await observe(f"{fill}; echo target >> .gitignore; echo '*' > env/.gitignore")
    assert changes == Changes(added=["env/.gitignore"], modified=[".gitignore"])


async def test_watched_files_are_seen_although_ignored(observe, sh):
    sh("echo '.env\nprivate/' > .gitignore; mkdir -p private tests/__pycache__; touch .env private/k.pem")
    script = "for f in .env private/k.pem private/other tests/__pycache__/x; do echo 2 > $f; done"
    changes = await observe(script, watch=[".env", "private/*.pem", "tests/**"])
    assert changes == Changes(modified=[".env", "private/k.pem"])
    assert await observe("echo 3 > .env") == Changes()


async def test_a_file_too_big_to_save_is_still_reported(observe, sh, monkeypatch):
    monkeypatch.setattr(survey, "MAX_FILE_BYTES", 10)
    sh("seq 20 > big; seq 20 > gone; seq 20 > same; echo 1 > grows")
    changes = await observe("seq 30 > big; rm gone; seq 20 > grows; seq 20 > new")
    assert changes == Changes(added=["new"], modified=["big", "grows"], deleted=["gone"])


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read anything")
async def test_unreadable_files_and_folders_do_not_stop_a_checkpoint(observe, sh):
    sh("mkdir shut; touch a b shut/f; chmod 0 a shut")
    assert await observe("chmod 0 b") == Changes(modified=["b"])
    sh("chmod 700 shut")


async def test_a_folder_that_is_too_big_is_refused(checkpoints, sh, monkeypatch):
    monkeypatch.setattr(survey, "MAX_FILES", 5)
    sh("touch $(seq 9)")
    with pytest.raises(AthenaError, match="too big to checkpoint"):
        await checkpoints.take()


async def test_read_leaves_out_what_is_missing_or_too_long(checkpoints, sh, project):
    sh("mkdir d; echo 1 > d/f; touch empty")
    (project / "long").write_bytes(b"x\n" * 500_001)
    (project / "two\nlines").write_bytes(b"a: b\n")
    paths = ["no\nsuch", "long", "d", "d/f", "../x", "empty", "missing", "two\nlines"]
    found = await checkpoints.read(await checkpoints.take(), paths)
    assert found == {"d/f": b"1\n", "empty": b"", "two\nlines": b"a: b\n"}


async def test_carry_leaves_out_what_changed_in_between(checkpoints, sh):
    sh("touch a b c")
    first = await checkpoints.take()
    later = []
    for script in ("echo 1 > a", "touch litter; chmod 600 litter", "rm b; chmod 600 c; touch new"):
        sh(script)
        later.append(await checkpoints.take(since=first))
    carried = await checkpoints.carry(later[1], later[2], onto=later[0])
    assert await checkpoints.changes(first, carried) == Changes(added=["new"], modified=["a", "c"], deleted=["b"])


@pytest.mark.parametrize(
    "damage", ["for i in index-*; do touch $i.lock; done", "for i in index-*; do echo x > $i; done"]
)
async def test_what_a_killed_git_leaves_does_not_wedge_the_store(observe, checkpoints, sh, damage):
    sh("touch a")
    await checkpoints.take()
    sh(damage, checkpoints.store.path)
    assert await observe("echo 2 > a") == Changes(modified=["a"])


async def test_checkpoints_taken_at_once_agree(checkpoints_of, project, sh):
    sh("touch $(seq 150)")
    taken = []

    async def take():
        taken.append(await (await checkpoints_of(project)).take())

    async with anyio.create_task_group() as group:
        for _ in range(4):
            group.start_soon(take)
    assert len(set(taken)) == 1


async def test_the_store_is_private(checkpoints, sh):
    sh("touch $(seq 150); echo 1 > a")
    await checkpoints.take()
    assert [path for path in checkpoints.store.path.parent.rglob("*") if path.stat().st_mode & 0o077] == []


async def test_housekeeping_frees_all_but_what_is_kept(checkpoints, sh, tmp_path):
    def size():
        return sum(path.stat().st_size for path in (tmp_path / "state").rglob("*") if path.is_file())

    sh("echo 1 > a; for f in same dropped; do head -c 200000 /dev/urandom > $f; done")
    dropped = await checkpoints.take()
    sh("rm dropped")
    before = await checkpoints.take()
    sh("echo 2 > a")
    after = await checkpoints.take(since=before)
    await checkpoints.keep("ex/1", before, after)

    await free_space(tmp_path / "state", Custody())
    assert size() > 400_000
    await free_space(tmp_path / "state", Custody(), grace_s=0)
    assert 200_000 < size() < 300_000
    with pytest.raises(AthenaError, match="expired"):
        await checkpoints.changes(dropped, after)
    assert await checkpoints.take(since=before) == after

    shutil.rmtree(checkpoints.folder)
    await free_space(tmp_path / "state", Custody(), grace_s=0)
    assert size() < 20_000
    assert b"-1\n+2\n" in await diff_of(checkpoints, before, after)

    await checkpoints.forget("ex/1")
    await free_space(tmp_path / "state", Custody(), grace_s=0)
    assert size() == 0
