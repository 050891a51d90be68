"""Whether this process was itself started through Athena, as when an agent calls Athena again."""

import os
from contextlib import suppress
from functools import cache

import psutil

from athena.process.helper import FORKER_BOOT
from athena.process.tree import MARKER


@cache
def depth() -> int:
    """How many wardens stand above this process. Ancestry still tells when a CLI has stripped the environment."""
    helpers = 0
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            helpers += FORKER_BOOT in ancestor.cmdline()
    # A warden shares its command line with the forker above it, unless that has died.
    return max((helpers + 1) // 2, MARKER in os.environ)
