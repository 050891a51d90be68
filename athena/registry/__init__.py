"""What Athena remembers: one SQLite file, and a folder for each execution."""
