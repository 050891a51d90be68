"""Keeps a command to the files that it should touch. Give a Launch a Sandbox, and its warden does the rest."""
