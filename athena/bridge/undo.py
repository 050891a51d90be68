"""Takes back one change that the bridge made. The undo is a change too, so it can be undone in turn."""

import json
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
    return _plan(_journal(store, change_id))[0]


async def carry_out(store: Store, change_id: str) -> tuple[Plan, str]:
    """What was done, and the id of the change that did it."""
    steps = _journal(store, change_id)
    paths = [path for step in steps for path in (step.path, step.left if step.kind == "move" else None) if path]
    change, plans = Change(store, Jail(steps[0].root), new_id("ch")), []

    def reverse(change: Change) -> None:
        plan, reversible = _plan(steps)  # Afresh, since a person may have edited while they were being asked.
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


def _plan(steps: list[Step]) -> tuple[Plan, list[Step]]:
    """With the steps that can be reversed, last first."""
    jail, plan, reversible = Jail(steps[0].root), Plan(), list[Step]()
    for step in reversed(steps):
        name = jail.shown(step.path)
        # Undoing a move that replaced a file takes two steps at one path, and the second rests on the first.
        follows = any(each.path == step.left for each in reversible)
        if not _is_as_left(jail, step, vacated=follows):
            plan.edited_since.append(name)
            continue
        reversible.append(step)
        (plan.restore if step.saved else plan.remove).append(name + "/" * (step.kind == "folder"))
        if step.kind == "move" and step.left:
            plan.restore.append(jail.shown(step.left))
    return plan, reversible


def _is_as_left(jail: Jail, step: Step, *, vacated: bool) -> bool:
    try:
        if (status := jail.status(step.path)) is None:
            return step.kind == "file" and step.left is None
        if step.kind == "folder":
            return stat.S_ISDIR(status.st_mode)
        if step.kind == "move":
            return vacated or jail.status(step.left or "") is None
        with jail.open(step.path) as file:
            return digest(file) == step.left
    except AthenaError:
        return False
