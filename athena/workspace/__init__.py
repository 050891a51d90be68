"""The folder that an agent works in: who may use it, and what changed there."""
