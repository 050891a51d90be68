"""The schema. A change here needs a migration, and a new REVISION."""

from sqlalchemy import Boolean, Column, Float, Index, Integer, MetaData, Table, Text

REVISION = "0001"

metadata = MetaData()

executions = Table(
    "executions",
    metadata,
    Column("seq", Integer, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("state", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("idempotency_key", Text, unique=True),
    Column("request_hash", Text),
    Column("cancel_reason", Text),
    Column("record", Text, nullable=False),
    Index("executions_by_state", "state", "seq"),
    Index("executions_by_folder", "folder", "seq"),
)

leases = Table(
    "leases",
    metadata,
    Column("seq", Integer, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("exclusive", Boolean, nullable=False),
    Column("max_concurrent", Integer),
    Column("granted", Boolean, nullable=False),
)

cooldowns = Table(
    "cooldowns",
    metadata,
    Column("provider", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("identity", Text, primary_key=True),
    Column("failure", Text, nullable=False),
    Column("until", Float, nullable=False),
)

outcomes = Table(
    "outcomes",
    metadata,
    Column("seq", Integer, primary_key=True),
    Column("at", Float, nullable=False, index=True),
    Column("provider", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("failure", Text),
    Column("verdict", Text),
    Column("false_claim", Boolean, nullable=False),
    Column("guard_trip", Boolean, nullable=False),
    Column("duration_s", Float, nullable=False),
    Column("cost_usd", Float),
)

tallies = Table(
    "tallies",
    metadata,
    Column("day", Text, primary_key=True),
    Column("result", Text, primary_key=True),
    Column("attempts", Integer, nullable=False),
    Column("cost_usd", Float, nullable=False),
)

tasks = Table(
    "tasks",
    metadata,
    Column("seq", Integer, primary_key=True),
    Column("handle", Text, nullable=False, unique=True),
    Column("state", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("queue", Text, nullable=False),
    Column("idempotency_key", Text, nullable=False, unique=True),
    Column("request_hash", Text, nullable=False),
    Column("record", Text, nullable=False),
    Index("tasks_by_state", "state", "seq"),
)

switches = Table("switches", metadata, Column("name", Text, primary_key=True))

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("subject", Text, nullable=False, index=True),
    Column("description", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Column("expires_at", Float, nullable=False, index=True),
    Column("status", Text, nullable=False),
)

grants = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("expires_at", Float, nullable=False),
    Column("used_at", Float),
    Column("revoked", Boolean, nullable=False),
    Column("client_id", Text),
    Column("redirect_uri", Text),
    Column("resource", Text),
    Column("scope", Text, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sha256", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("grant_id", Text, nullable=False),
    Column("expires_at", Float, nullable=False, index=True),
    Column("uses", Integer, nullable=False),
    Column("details", Text, nullable=False),
)

keys = Table("keys", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False))

audit = Table(
    "audit",
    metadata,
    Column("seq", Integer, primary_key=True),
    Column("at", Float, nullable=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False, index=True),
    Column("facts", Text, nullable=False),
)
