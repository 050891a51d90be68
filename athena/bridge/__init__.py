"""Jailed files, search and a terminal for a client that works on a project itself."""
