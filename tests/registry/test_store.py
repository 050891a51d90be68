import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine

from athena.registry.tables import REVISION, metadata
from tests.world import BIN


def database(world):
    return closing(sqlite3.connect(world.state / "athena.db", isolation_level=None))


def test_several_processes_can_create_the_store_at_once(world):
    commands = [subprocess.Popen([BIN / "athena", "list"], env=world.env, stdout=subprocess.DEVNULL) for _ in range(6)]
    assert [command.wait() for command in commands] == [0] * 6


def test_the_migrations_build_the_schema_that_the_code_uses(world):
    world.cli("list")
    with create_engine(f"sqlite:///{world.state}/athena.db", poolclass=NullPool).connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, metadata) == []
        assert context.get_current_revision() == REVISION


def test_a_store_from_a_newer_release_is_refused_untouched(world):
    world.cli("list")
    with database(world) as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (world.state / "athena.db").read_bytes()
    done = world.cli("list")
    assert done.returncode == 1
    assert "newer Athena" in done.stderr
    assert (world.state / "athena.db").read_bytes() == before


def test_a_damaged_store_is_named_and_left_alone(world):
    world.state.mkdir()
    (world.state / "athena.db").write_text("not a database " * 100)
    assert "athena.db cannot be used" in world.server().call("list_executions")["error"]
    assert (world.state / "athena.db").read_text() == "not a database " * 100


def test_a_locked_database_delays_work_but_not_the_server(world):
    world.agent("quick", "print('hello')")
    server = world.server()
    server.call("list_executions")
    with database(world) as connection:
        connection.execute("BEGIN IMMEDIATE")
        call = server.begin("ask_provider", provider_id="quick", prompt="Hi")
        assert server.call("list_executions") == {"executions": []}
    assert server.result(call)["structuredContent"]["output"] == "hello"


def test_state_is_private_to_the_user(world):
    world.agent("writer", "Path('a').write_text('a'); print('ok')")
    assert world.server().call("run_combo", **world.work("writer"))["state"] == "completed"
    paths = [world.state, *world.state.glob("*"), *world.state.glob("executions/**/*")]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


@pytest.mark.real
@pytest.mark.parametrize("used_before", [False, True])
def test_a_full_disk_is_named_and_nothing_starts(world, used_before):
    world.agent("writer", "Path('started').touch()")
    world.state.mkdir()
    script = f"""
        mount -t tmpfs -o size=2m tmpfs "$ATHENA_STATE_DIR"
        {"athena list" * used_before}
        cat /dev/zero > "$ATHENA_STATE_DIR/filler" 2> /dev/null
        exec athena run -p writer Go
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    done = subprocess.run(command, env=world.env, cwd=world.project, capture_output=True, text=True)
    assert done.returncode == 1
    assert "No space left on the disk" in done.stderr
    assert not (world.project / "started").exists()
