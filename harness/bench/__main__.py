"""Prints a table of Athena's figures beside their references. It runs offline, with an empty environment."""

import argparse
import sys

from harness import offline
from harness.bench import bridge, calls, cluster, dashboard, everything, failover, tasks, workspace

_GROUPS = {
    group.__name__: group
    for group in (
        *(failover.failover, failover.leaving, failover.real_calls),
        *(calls.trivial, calls.crowd, calls.flood, calls.start),
        workspace.workspace,
        *(tasks.parallel, tasks.latency, tasks.history, cluster.throughput),
        *(bridge.bridge, dashboard.pages, everything.over_http, everything.tenfold),
    )
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m harness.bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"default: {' '.join(_GROUPS)}")
    parser.add_argument("--already-offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.groups) - set(_GROUPS):
        parser.error(f"unknown: {', '.join(unknown)}. Choose from {', '.join(_GROUPS)}.")
    if not options.already_offline:
        return offline.run([sys.executable, "-m", "harness.bench", "--already-offline", *options.groups])
    print("| Work | Athena | Reference | Ratio | Target |\n|---|---|---|---|---|")
    for name in options.groups or _GROUPS:
        for figure in _GROUPS[name]():
            print(figure, flush=True)
    return 0


sys.exit(main())
