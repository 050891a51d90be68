"""What both of Linux's mechanisms need."""

import ctypes
import os
import struct

libc = ctypes.CDLL(None, use_errno=True)

_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITIES_V3 = 0x20080522
# Root keeps two that get past neither mechanism: DAC_OVERRIDE, for folders of other users, and SETFCAP, without which
# it cannot start an agent's own bubblewrap.
_KEPT_BY_ROOT = 1 << 1 | 1 << 31
_ACCELERATORS = ("nvidia", "dri", "kfd", "dxg", "accel")


def checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result


def drop_privileges() -> None:
    """For good: not even root regains a capability by running a program."""
    header, held = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_V3, 0)), ctypes.create_string_buffer(24)
    checked(libc.capget(header, held))
    kept = struct.unpack_from("I", held)[0] & _KEPT_BY_ROOT if os.geteuid() == 0 else 0
    checked(libc.capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)))
    checked(libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))


def accelerators() -> list[str]:
    """The devices that a local model, or a test, computes on."""
    return [f"/dev/{name}" for name in os.listdir("/dev") if name.startswith(_ACCELERATORS)]
