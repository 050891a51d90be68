"""Athena beside its peers and its floors, as ratios within one run. Run `python -m harness.bench`."""
