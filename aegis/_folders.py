"""Where an agent may work."""

from pathlib import PurePath

from aegis._decision import Decision
from aegis._questions import Places

_CLOUD_STORAGE = (("cloudstorage",), ("mobile documents",))


def may_work_in(folder: PurePath, places: Places, *, writes: bool) -> Decision:
    if not folder.is_absolute() or ".." in folder.parts:
        return Decision("deny", "unresolved_folder", f"{folder} is not a resolved, absolute path.")
    for own in places.own:
        if _within(folder, own) or (writes and _within(own, folder)):
            detail = f"An agent in {folder} could reach Athena's own files at {own}. Choose a project folder."
            return Decision("deny", "own_files", detail)
    if _in_default_roots(folder, places) if places.allowed_roots is None else _in_configured_roots(folder, places):
        return Decision("allow", "allowed_root", f"{folder} is inside the allowed roots.")
    detail = f"{folder} is outside the allowed roots. A person can add it to allowed_roots under [policy]."
    return Decision("needs_approval", "outside_allowed_roots", detail)


def _in_default_roots(folder: PurePath, places: Places) -> bool:
    if _within(places.home, folder) or _private(folder, places.home):
        return False
    below = any(root in folder.parents for root in (places.home, *places.temp))
    # Desktop apps start servers in "/", which must not open the whole disk.
    return below or (folder.is_relative_to(places.started_in) and not _within(places.home, places.started_in))


def _in_configured_roots(folder: PurePath, places: Places) -> bool:
    # Allowing "~" does not open "~/.ssh"; naming a private folder does open it.
    return any(
        folder.is_relative_to(root) and (_private(root, places.home) or not _private(folder, places.home))
        for root in places.allowed_roots or ()
    )


def _private(folder: PurePath, home: PurePath) -> bool:
    if not _within(folder, home):
        return False
    below = _folded(folder)[len(home.parts) :]
    return bool(below) and (below[0].startswith(".") or (below[0] == "library" and below[1:2] not in _CLOUD_STORAGE))


def _within(path: PurePath, root: PurePath) -> bool:
    """For exclusions, which ignore letter case because macOS does."""
    return _folded(path)[: len(root.parts)] == _folded(root)


def _folded(path: PurePath) -> tuple[str, ...]:
    return tuple(part.casefold() for part in path.parts)
