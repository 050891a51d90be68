"""Turns a request into a plan, or refuses it with the cause. Nothing has started or been recorded yet."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import aegis
from athena.config import Config, config_path
from athena.model.errors import UsageError
from athena.model.execution import Execution, WorktreeSite
from athena.model.ids import new_id
from athena.model.input import split_command, unknown
from athena.model.request import Request, resolve_folder
from athena.process.nesting import depth
from athena.providers.catalog import Provider, choose
from athena.registry.store import Store, require_space
from athena.router.route import rank
from athena.router.site import new_site, no_repository, repository_root


@dataclass(frozen=True)
class Plan:
    request: Request
    origin: aegis.Origin
    config: Config
    places: aegis.Places
    depth: int
    """How many executions the request comes from inside of."""
    execution_id: str
    folder: Path | None = None
    """Resolved. None for an empty scratch folder."""
    worktree: WorktreeSite | None = None
    providers: tuple[Provider, ...] = ()
    routing: str | None = None
    """Why these providers, if Athena chose them."""
    instructions: str = ""
    earlier: Execution | None = None
    """The execution that this one resumes."""
    may_ask: bool = True
    """There is a person to ask for approval."""
    task_handle: str | None = None
    background: str = ""
    """What the tasks that this one depends on came to."""

    def questions(self) -> list[aegis.Question]:
        """What Aegis must allow before anything starts."""
        asked = self.request.verification
        commands = [split_command(command) for command in (*asked.commands, asked.serve) if command]
        policy, folder = self.config.policy, self.worktree.root if self.worktree else self.folder
        start = aegis.Start(
            self.request.profile,
            folder,
            self.places,
            self.origin,
            policy.approved_profiles,
            self.depth,
            policy.max_depth,
        )
        return [start, *(self.may_run(argv, self.origin) for argv in commands)]

    def may_run(self, argv: tuple[str, ...], origin: aegis.Origin) -> aegis.RunCommand:
        allowed = tuple(map(split_command, self.config.policy.check_commands))
        return aegis.RunCommand(self.request.profile, argv, origin, allowed)


async def make_plan(
    request: Request,
    origin: aegis.Origin,
    config: Config,
    store: Store,
    earlier: Execution | None = None,
    started_in: Path | None = None,
) -> Plan:
    plan = placed_plan(request, origin, config, store, earlier, started_in)
    folder = plan.folder
    require_space(store.private())
    if folder and request.access.writes:
        require_space(folder)
    choices, instructions = request.attempts, ""
    if request.combo:
        if (combo := config.combos.get(request.combo)) is None:
            raise UsageError("combo: " + unknown("combo", request.combo, config.combos))
        choices, instructions = combo.attempts, combo.instructions
    if choices:
        providers, routing = [choose(choice, config) for choice in choices], None
    else:
        providers, routing = await rank(config, store, request.profile, earlier.provider if earlier else None)
    return replace(
        plan,
        worktree=await _worktree(request, store, folder, earlier, plan.execution_id),
        providers=tuple(providers),
        routing=routing,
        instructions=instructions,
        earlier=earlier,
    )


def placed_plan(
    request: Request,
    origin: aegis.Origin,
    config: Config,
    store: Store,
    earlier: Execution | None = None,
    started_in: Path | None = None,
) -> Plan:
    """One with its folder, and no providers."""
    _require_sense(request, earlier)
    plan = bare_plan(request, origin, config, store, started_in)
    return replace(plan, folder=_folder(request, plan.places, earlier))


def bare_plan(
    request: Request, origin: aegis.Origin, config: Config, store: Store, started_in: Path | None = None
) -> Plan:
    """One with no folder and no providers."""
    return Plan(request, origin, config, _places(config, store, started_in or _current_folder()), depth(), new_id("ex"))


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path("/")


def _require_sense(request: Request, earlier: Execution | None) -> None:
    if request.attempts and request.combo:
        raise UsageError("attempts and combo are both given. Give one, or neither to let Athena choose.")
    if request.verification.serve and not request.verification.pages:
        raise UsageError("verification.serve is given without verification.pages. Name the pages to load.")
    if request.isolation == "worktree" and not request.access.writes:
        raise UsageError(f"isolation: A worktree is for profiles that write, and {request.profile} only reads.")
    if earlier and not earlier.state.ended:
        raise UsageError(f"resume: {earlier.execution_id} is still {earlier.state}. Wait for it, or cancel it.")


async def _worktree(
    request: Request, store: Store, folder: Path | None, earlier: Execution | None, name: str
) -> WorktreeSite | None:
    if earlier and earlier.worktree and earlier.worktree.source == folder and request.isolation != "in_place":
        return earlier.worktree
    if folder is None or request.isolation != "worktree":
        return None
    if (root := await repository_root(store, folder)) is None:
        raise no_repository("isolation", folder)
    return new_site(store, name, root, folder)


def _places(config: Config, store: Store, started_in: Path) -> aegis.Places:
    def real(*paths: str | Path) -> tuple[Path, ...]:
        return tuple(Path(os.path.realpath(path)) for path in paths)

    settings, roots = config_path(), config.policy.allowed_roots
    return aegis.Places(
        home=real(Path.home())[0],
        temp=real(*{tempfile.gettempdir(), "/tmp"}),
        started_in=started_in,
        own=real(store.folder, settings if os.environ.get("ATHENA_CONFIG") else settings.parent),
        allowed_roots=None if roots is None else real(*roots),
    )


def _folder(request: Request, places: aegis.Places, earlier: Execution | None) -> Path | None:
    given = request.working_directory or (earlier.working_directory if earlier and not earlier.scratch else None)
    if given:
        folder = resolve_folder(given)
        if not os.path.isdir(folder):
            problem = "is not a folder" if os.path.exists(folder) else "does not exist"
            raise UsageError(f"working_directory: {given} {problem}.")
        return folder
    if request.access.writes:
        raise UsageError(f"working_directory is required, because {request.profile} writes. Give an absolute path.")
    is_project = aegis.evaluate(aegis.Start(request.profile, places.started_in, places)).allowed
    return Path(places.started_in) if is_project and places.started_in not in places.temp and not earlier else None
