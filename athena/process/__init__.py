"""Starts every child process, and sees that its whole tree dies. Kept empty: wardens import this package."""
