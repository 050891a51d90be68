"""What checks Athena: the gate, the real agent CLIs and a scripted model for them to talk to."""
