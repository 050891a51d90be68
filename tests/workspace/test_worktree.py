import anyio
import pytest

from athena.model.errors import AthenaError
from athena.process.custody import Custody
from athena.workspace import merge
from athena.workspace.replay import ConflictError
from athena.workspace.repository import Repository
from athena.workspace.worktree import Worktree

pytestmark = pytest.mark.anyio

USERS_GIT = "git rev-parse HEAD; git symbolic-ref HEAD; git stash list; cksum .git/index"


@pytest.fixture
def repo(sh):
    sh("git init -q; seq 9 > a; echo 1 > b; mkdir sub; echo 1 > sub/c; echo '*.env' > .gitignore")
    sh("git add .; git commit -qm first")


@pytest.fixture
def create(project, tmp_path):
    async def worktree(name="one", *dependencies, folder=project):
        repository = await Repository.find(folder, tmp_path / "state", Custody())
        return await Worktree.create(repository, folder, tmp_path / "trees" / name, name, dependencies)

    return worktree


@pytest.fixture
def task(create, sh):
    async def finished(script, name="one", *dependencies):
        worktree = await create(name, *dependencies)
        sh(script, worktree.place.folder)
        await worktree.save("Work")
        return worktree

    return finished


async def land(worktree):
    async with merge.combine(worktree) as combination:
        return await merge.apply(worktree, combination)


def line(number, text):
    return f"sed '{number}s/.*/{text}/' a > new; cat new > a; rm new"


async def test_plain_and_ignored_folders_have_no_repository(project, sh, tmp_path):
    assert await Repository.find(project, tmp_path, Custody()) is None
    sh("git init -q; mkdir out src; echo out/ > .gitignore")
    assert await Repository.find(project / "out", tmp_path, Custody()) is None
    assert (await Repository.find(project / "src", tmp_path, Custody())).root == project


async def test_a_worktree_starts_from_the_files_as_the_user_sees_them(repo, create, sh):
    sh("git update-index --assume-unchanged a; echo hidden > a; rm b; mkdir b; echo 1 > b/f; git init -q nested")
    sh("git update-index --skip-worktree sub/c; echo 2 > sub/c; echo staged > s; git add s; echo later > s")
    sh("echo key > in.env; echo key > out.env; echo in.env > .worktreeinclude")
    users = sh(USERS_GIT)
    worktree = await create()
    expected = ["a:hidden", "b/f:1", "in.env:key", "s:later", "sub/c:2"]
    assert sorted(sh("grep -r . *", worktree.place.path).split()) == expected
    assert sh("git status --short --branch", worktree.place.path) == "## one"
    assert sh(USERS_GIT) == users


async def test_a_repository_with_no_commit_works(task, sh):
    sh("git init -q; echo 1 > a")
    assert await land(await task("echo 2 >> a")) == ["a"]
    assert sh("cat a") == "1\n2"


async def test_a_sparse_checkout_does_not_look_like_deletion(repo, task, sh):
    sh("git sparse-checkout set --sparse-index elsewhere")
    assert await land(await task("echo 2 > b")) == ["b"]
    assert sh("git diff --name-only HEAD one") == "b"


async def test_worktrees_can_be_made_at_once(repo, create, sh):
    async with anyio.create_task_group() as group:
        for number in range(8):
            group.start_soon(create, f"t{number}")
    assert len(sh("git worktree list").splitlines()) == 9


async def test_the_users_branch_or_folder_is_never_taken_over(repo, create, sh):
    sh("git branch one; mkdir -p ../trees/two; touch ../trees/two/mine")
    with pytest.raises(AthenaError, match="already exists"):
        await create("one")
    with pytest.raises(AthenaError, match="not empty"):
        await create("two")


@pytest.mark.parametrize(
    "agent",
    [
        ":",
        "git commit -qam mine",
        "git checkout -qb other; git commit -qam mine; git branch -D one",
        "rm .git",
        'touch "$(git rev-parse --git-dir)/index.lock"',
    ],
)
async def test_work_is_saved_whatever_the_agent_did_with_git(repo, task, sh, agent):
    await task(f"echo 2 > b; {agent}; touch new; rm a; mkdir __pycache__; touch __pycache__/x")
    assert sh("git diff --name-status HEAD one").split() == ["D", "a", "M", "b", "A", "new"]


async def test_litter_stays_off_the_branch_even_after_removal(repo, create, sh, project):
    worktree = await create(folder=project / "sub")
    sh("echo 2 > c; touch report.xml work", worktree.place.folder)
    await worktree.save("Work", litter=["report.xml", "c"])
    await worktree.remove()
    assert sh("git diff --name-only HEAD one") == "sub/work"


async def test_an_included_secret_is_not_committed_when_the_rules_are_emptied(repo, task, sh):
    sh("echo key > x.env; echo x.env > .worktreeinclude; git add .; git commit -qm more")
    worktree = await task(": > .gitignore; git add .")
    assert sh("git diff --name-only HEAD one") == ".gitignore"
    assert (worktree.place.path / "x.env").exists()


async def test_removal_saves_first_and_can_be_continued_from_another_process(repo, create, sh, tmp_path):
    place = (await create()).place
    sh("echo unsaved > new", place.path)
    worktree = await Worktree.find(await Repository.find(place.root, tmp_path / "state", Custody()), place.branch)
    await worktree.remove()
    await worktree.remove()
    assert not place.path.exists()
    assert len(sh("git worktree list").splitlines()) == 1
    assert (await create()).place == place
    assert sh("cat new", place.path) == "unsaved"
    await worktree.remove(delete_branch=True)
    assert sh("git branch --list one") == ""


async def test_creation_that_was_cut_short_is_finished_next_time(repo, create, sh):
    for number in range(8):
        with anyio.move_on_after(0.02 * number):
            await create(f"t{number}")
        assert sh("git status --short; cat b", (await create(f"t{number}")).place.path) == "1"


async def test_a_nested_repository_stops_removal(repo, task):
    worktree = await task("git init -q clone; touch clone/work")
    with pytest.raises(AthenaError, match="repository of its own"):
        await worktree.remove()
    assert (worktree.place.path / "clone/work").exists()


async def test_dependencies_merge_in_a_diamond_while_the_user_keeps_editing(repo, task, sh):
    sh("echo draft > b")
    await task(line(1, "base"), "base")
    sh("echo final > b")
    await task(line(1, "left"), "left", "base")
    await task(line(9, "right"), "right", "base")
    await land(await task(line(5, "last"), "last", "left", "right"))
    assert sh("grep '[a-z]' a; cat b").split() == ["left", "last", "right", "final"]


async def test_a_chain_lands_one_task_at_a_time(repo, task, sh):
    chain = [await task(line(1, "x"), "x"), await task(line(1, "y"), "y", "x"), await task(line(1, "z"), "z", "y")]
    for worktree in chain:
        assert await land(worktree) == ["a"]
    assert sh("head -1 a") == "z"


async def test_conflicting_dependencies_are_named_and_nothing_is_made(repo, task, create, sh):
    await task("echo x > b", "x")
    await task("echo y > b", "y")
    with pytest.raises(ConflictError, match=r"y conflicts with other changes in: b\."):
        await create("both", "x", "y")
    assert sh("git branch --list both") == ""


async def test_the_combination_is_tried_in_the_worktree_then_applied(repo, task, sh, project):
    sh("chmod 600 a b")
    worktree = await task(f"{line(1, 'agent')}; chmod +x b; rm -r sub; ln -s a sub")
    sh(f"{line(9, 'user')}; echo mine > untracked")
    users = sh(USERS_GIT)
    assert not await merge.is_merged(worktree)
    async with merge.combine(worktree) as combination:
        assert sh("grep '[a-z]' a; cat untracked; touch litter", worktree.place.path) == "agent\nuser\nmine"
        assert sh("head -1 a") == "1"
        assert await merge.apply(worktree, combination) == ["a", "b", "sub", "sub/c"]
    assert sh("grep '[a-z]' a; readlink sub; ls").split() == ["agent", "user", "a", "a", "b", "sub", "untracked"]
    assert [(project / name).stat().st_mode & 0o777 for name in "ab"] == [0o600, 0o700]
    assert sh(USERS_GIT) == users
    assert sh("git status --short --branch; ls", worktree.place.path).split() == ["##", "one", "a", "b", "sub"]
    assert await merge.is_merged(worktree)


async def test_a_trial_merge_that_crashed_does_not_reach_the_branch(repo, task, sh):
    worktree = await task("echo 2 > b")
    sh("touch users")
    await worktree.lend(await worktree.repository.as_seen())
    await worktree.remove()
    assert sh("git diff --name-only HEAD one") == "b"
    assert sh("git diff --name-only HEAD refs/athena/leftovers/one") == "users"


@pytest.mark.parametrize(
    ("agent", "earlier", "meanwhile", "path"),
    [
        ("echo 2 > b", "echo mine > b", ":", "b"),
        ("echo 2 > b", ":", "echo mine > b", "b"),
        ("touch x.env; git add -f x.env", "echo mine > x.env", ":", "x.env"),
        ("mkdir d.env; touch d.env/f; git add -f d.env", "ln -s .. d.env", ":", "d.env/f"),
    ],
    ids=["conflict", "edited during the checks", "ignored file", "ignored symlink"],
)
async def test_a_refused_merge_changes_nothing(repo, task, sh, agent, earlier, meanwhile, path):
    worktree = await task(f"echo 2 > a; {agent}")
    sh(earlier)

    async def attempt():
        async with merge.combine(worktree) as combination:
            sh(meanwhile)
            await merge.apply(worktree, combination)

    with pytest.raises(ConflictError) as refusal:
        await attempt()
    assert refusal.value.paths == [path]
    assert sh("git status --short a") == ""


@pytest.mark.parametrize("how", ["git merge -q one; echo later > b", "git merge -q --squash one"])
async def test_a_merge_by_the_user_is_recognised(repo, task, sh, how):
    worktree = await task("echo 2 > b")
    await worktree.remove()
    sh(how)
    assert await merge.is_merged(worktree)


async def test_nothing_that_the_repository_configures_runs(repo, task, sh, booby_trap):
    sprung = booby_trap()
    worktree = await task(line(1, "agent"))
    sh(line(9, "user"))
    await land(worktree)
    await worktree.remove(delete_branch=True)
    assert sh("grep '[a-z]' a") == "agent\nuser"
    assert not sprung.exists()


async def test_the_users_own_filters_do_run(repo, task, sh):
    sh("for way in clean smudge; do git config --global filter.rot.$way 'tr a-z n-za-m'; done")
    sh("echo '*.rot filter=rot' > .gitattributes")
    await land(await task("echo hello > x.rot"))
    assert sh("cat x.rot; git cat-file blob one:x.rot") == "hello\nuryyb"
