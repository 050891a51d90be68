"""A seeded storm of work and faults, after which Athena's invariants are checked. Run `python -m harness.drill`."""
