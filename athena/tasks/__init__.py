"""Durable tasks: work that is on disk before it starts, and outlives the client that submitted it."""
