"""Takes back one change that the bridge made. The undo is a change too, so it can be undone in turn."""

import json
import os
import re
import stat

from athena.bridge.change import CHANGES, Change, Step, digest
from athena.bridge.jail import Jail
from athena.bridge.turn import in_turn
from athena.config import load_config_or_defaults
from athena.model.errors import AthenaError, UsageError
from athena.model.ids import new_id
from athena.registry import audit
from athena.registry.store import Store
from athena.router.audit import entries
from athena.workspace.undo import Plan


def preview(store: Store, change_id: str) -> Plan:
    return _plan(store, _journal(store, change_id))[0]


async def carry_out(store: Store, change_id: str) -> tuple[Plan, str]:
    """What was done, and the id of the change that did it."""
    steps = _journal(store, change_id)
    paths = [path for step in steps for path in (step.path, step.left if step.kind == "move" else None) if path]
    change, plans = Change(store, Jail(steps[0].root), new_id("ch")), []

    def reverse(change: Change) -> None:
        plan, reversible = _plan(store, steps)  # Afresh, since a person may have edited while they were being asked.
        plans.append(plan)
        for step in reversible:
            change.reverse(step)

    await store.write(audit.add, entries(load_config_or_defaults(), "undo", change_id, by=change.id))
    await in_turn(store, change, paths, reverse)
    return plans[0], change.id


def _journal(store: Store, change_id: str) -> list[Step]:
    folder, steps = store.folder.joinpath(*CHANGES), []
    if re.fullmatch(r"ch_\w{1,20}", change_id) and (journal := folder / change_id).exists():
        steps = [Step(*json.loads(line)) for line in journal.read_text().splitlines()]
    if not steps or not all((folder / step.saved).exists() for step in steps if step.saved):
        raise UsageError(
            f'The change "{change_id[:80]}" is unknown, changed nothing or has expired. '
            '"athena audit --kind bridge" shows the ids.'
        )
    return steps


def _plan(store: Store, steps: list[Step]) -> tuple[Plan, list[Step]]:
    """With the steps that can be reversed, last first. What is already as it was is in no list."""
    jail, plan, reversible = Jail(steps[0].root), Plan(), list[Step]()
    vacated: set[str] = set()
    for step in reversed(steps):
        name = jail.shown(step.path) + "/" * step.kind.endswith("folder")
        try:
            if _is_undone(store, jail, step, vacated):
                continue
            as_left, obstacle = _is_as_left(jail, step), _obstacle(jail, step, vacated)
        except AthenaError:
            as_left, obstacle = False, None
        if not as_left:
            plan.edited_since.append(name)
        elif obstacle:
            plan.cannot_restore[name] = obstacle
        else:
            reversible.append(step)
            comes_back = step.saved or step.kind == "removed_folder"
            (plan.restore if comes_back else plan.remove).append(name)
            if not comes_back:
                vacated.add(step.path)
            if step.kind == "move" and step.left:
                plan.restore.append(jail.shown(step.left))
    return plan, reversible


def _is_undone(store: Store, jail: Jail, step: Step, vacated: set[str]) -> bool:
    status = jail.status(step.path)
    if step.kind == "removed_folder":
        return status is not None and stat.S_ISDIR(status.st_mode)
    if step.kind == "move" and not _source_is_taken(jail, step, vacated):
        return False
    if status is None or not step.saved:
        return status is None and not step.saved
    with store.folder.joinpath(*CHANGES, step.saved).open("rb") as saved:
        return _digest_at(jail, step.path) == digest(saved)


def _is_as_left(jail: Jail, step: Step) -> bool:
    if (status := jail.status(step.path)) is None:
        return step.kind in ("file", "removed_folder") and step.left is None
    if step.kind == "file":
        return _digest_at(jail, step.path) == step.left
    return step.kind == "move" or stat.S_ISDIR(status.st_mode)


def _obstacle(jail: Jail, step: Step, vacated: set[str]) -> str | None:
    if step.kind == "move" and _source_is_taken(jail, step, vacated):
        return f"it cannot move back, because {jail.shown(step.left or '')} exists again"
    if step.kind == "folder":
        with jail.folder(step.path) as folder:
            if any(os.path.join(step.path, name) not in vacated for name in os.listdir(folder)):
                return "it is not empty"
    return None


def _source_is_taken(jail: Jail, move: Step, vacated: set[str]) -> bool:
    # Undoing a move that replaced a file takes two steps at one path, and the second rests on the first.
    return move.left not in vacated and jail.status(move.left or "") is not None


def _digest_at(jail: Jail, path: str) -> str:
    with jail.open(path) as file:
        return digest(file)
