"""One file for each agent CLI, and what they share."""
