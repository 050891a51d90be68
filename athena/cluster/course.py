"""The local worker's course, on a worker's clone: from commits that were fetched to a commit that can be pushed."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from athena.cluster.branches import plant, require_folder
from athena.cluster.clone import Clone
from athena.cluster.records import RemoteTask, RemoteWork
from athena.config import load_config
from athena.model.errors import AthenaError
from athena.model.execution import Execution, State, WorktreeSite
from athena.model.task import Submission, Task
from athena.process.custody import Custody
from athena.router.plan import Plan, make_plan
from athena.router.router import Router
from athena.router.site import new_site, open_worktree
from athena.tasks import submissions
from athena.tasks.course import Course, briefing
from athena.workspace.checkpoint import Checkpoints
from athena.workspace.replay import replay


@dataclass
class Ground:
    """What a try starts from."""

    clone: Clone
    inside: str
    start: str
    needed: list[RemoteWork] = field(default_factory=list)
    unfinished: str | None = None
    """The commit at which an earlier try left off."""


async def lay_ground(clone: Clone, task: RemoteTask, dependencies: list[RemoteTask], *, afresh: bool) -> Ground:
    source = task.source
    assert source
    if task.works and not afresh:
        *needed, own = task.works
        await clone.fetch([source.base, own.start, own.end])
        ground = Ground(clone, source.inside, own.start, needed, own.end)
    else:
        here = (each for each in dependencies if each.branch and each.source and clone.serves(each.source.url))
        needed = list(dict.fromkeys(work for each in here for work in each.works if work.start != work.end))
        await clone.fetch([source.base, *(work.end for work in needed)])
        ground = Ground(clone, source.inside, await replay(clone.repository, needed, source.base), needed)
    await require_folder(clone.repository, ground.unfinished or ground.start, source.inside)
    return ground


class RemoteCourse(Course):
    def __init__(
        self,
        router: Router,
        task: Task,
        submission: Submission,
        ground: Ground | None,
        dependencies: list[RemoteTask],
        earlier: Execution | None,
    ) -> None:
        """`task` has the try's name as its handle, which gives each try a worktree and a branch of its own."""
        super().__init__(router, task, submission.model_copy(update={"merge": False}))
        self.launched: list[str] = []
        self._ground = ground
        self._dependencies = dependencies
        self._earlier = earlier

    async def _plan(self) -> Plan:
        ground, folder, site = self._ground, None, None
        if ground:
            root = ground.clone.repository.root
            (folder := root / ground.inside).mkdir(parents=True, exist_ok=True)
            site = new_site(self._store, self._task.handle, root, folder)
        elif self._submission.access.writes:
            raise AthenaError("It writes, and names no repository. Submit it again.")
        request = submissions.as_request(self._submission).model_copy(
            update={"working_directory": folder and str(folder)}
        )
        # Whoever submitted it, nobody at this machine typed it.
        plan = await make_plan(request, "caller", load_config(), self._store, started_in=Path("/"))
        return replace(
            plan,
            folder=folder,
            worktree=site,
            # To list a repository is to allow work in its clone.
            places=replace(plan.places, allowed_roots=(site.root,) if site else ()),
            background="\n\n".join(briefing(each, each.answer) for each in self._dependencies),
            depth=max(plan.depth, self._task.depth),
        )

    async def _launch(self, plan: Plan) -> None:
        if (ground := self._ground) and (site := plan.worktree):
            await plant(ground.clone.repository, site, ground.start, ground.start, ground.needed)
            if ground.unfinished and self._earlier:
                plan = replace(plan, earlier=await self._restore(self._earlier, site, ground.unfinished))
        self.launched.append(plan.execution_id)
        await self._router.launch(plan)

    async def _restore(self, earlier: Execution, site: WorktreeSite, tip: str) -> Execution:
        """The earlier try as if it had been interrupted here, so that its changes are judged with the new ones."""
        worktree, watch = await open_worktree(self._store, site, Custody()), self._submission.verification.protect
        checkpoints = await Checkpoints.open(worktree.place.folder, self._store.folder, Custody())
        before = await checkpoints.take(watch=watch)
        await worktree.lend(tip)
        await worktree.repository.git.run("update-ref", f"refs/heads/{site.branch}", tip)
        await worktree.lend(None)
        after = await checkpoints.take(since=before, watch=watch)
        here = {"worktree": site, "before": before, "after": after, "attempts": [], "state": State.INTERRUPTED}
        return earlier.model_copy(update=here)
