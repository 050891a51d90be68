"""Tasks on several machines, through Temporal. Imported only when the configuration has a [cluster] section."""

from importlib.util import find_spec

from athena.model.errors import UsageError

if find_spec("temporalio") is None:
    raise UsageError("[cluster] needs the temporal extra. Install athena-mcp[temporal], or remove that section.")
