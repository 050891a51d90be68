"""The life of one execution."""
