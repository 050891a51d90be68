"""The MCP face of Athena. It parses, calls and renders, and decides nothing."""
