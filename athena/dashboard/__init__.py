"""A local page on which a person sees and steers the agents. It parses, calls and renders, and decides nothing."""

from athena.dashboard.server import Dashboard

__all__ = ["Dashboard"]
