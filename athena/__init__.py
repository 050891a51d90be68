"""Athena hands work from one AI agent to other agent CLIs, under governance."""
