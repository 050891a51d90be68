"""Re-checks an agent's work: the caller's checks, the agent's claims, the guards, and the verdict."""
