"""The commands. Each imports what it needs when it runs, so that none pays for another's libraries."""

import sys

if sys.platform == "win32":
    sys.exit("Athena does not run on native Windows; install and run it inside WSL (Windows Subsystem for Linux).")
