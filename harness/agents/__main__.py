import argparse

from harness.agents.install import install
from harness.agents.programs import PROGRAMS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m harness.agents", description="Install the pinned agent CLIs.")
    parser.add_argument("action", choices=["install"])
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(PROGRAMS)}")
    names = parser.parse_args().names
    if unknown := set(names) - set(PROGRAMS):
        parser.error(f"unknown: {', '.join(sorted(unknown))}. Choose from {', '.join(PROGRAMS)}.")
    install(names or PROGRAMS)


main()
