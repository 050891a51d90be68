from tests.bridge.test_server import ADMIN


def test_a_running_bridge_follows_the_file(world, bridge):
    client = bridge(allow_shell=True)
    job = client("run_job", command="cat")["job_id"]
    world.configure(bridge={"approval": "confirm"})
    token = client("write_file", path="a", content="")["confirm_token"]
    world.configure(bridge={"approval": "local", "allow_shell": False})
    assert client("write_file", path="a", content="", confirm_token=token)["state"] == "awaiting_approval"
    assert "allow_shell" in client.error("run_command", command="ls")
    assert "allow_shell" in client.error("job_write", job_id=job, input="x")
    assert client("job_cancel", job_id=job)["state"] == "cancelled"
    assert client("get_workspace_info")["approval"] == "local"


def test_it_follows_the_dotenv_and_refuses_while_anything_is_broken(world, bridge):
    client, dotenv = bridge(), world.root / ".env"
    assert client("make_dir", path="a")["created"]
    dotenv.write_text("BRIDGE_APPROVAL: local")
    assert all("line 1" in client.error("list_dir") for _ in range(2))
    dotenv.write_text("BRIDGE_APPROVAL=local")
    assert client("make_dir", path="b")["state"] == "awaiting_approval"
    world.configure(bridge={"mode": "admin"})
    assert "admin_ack" in client.error("list_dir")
    world.config_file.write_text("[bridge")
    assert "TOML" in client.error("list_dir")


def test_another_workspace_refuses_until_a_restart(world, bridge):
    client = bridge()
    world.configure(bridge={"workspace": str(world.project / "narrower")})
    assert "restart" in client.error("list_dir")
    assert "restart" in client("get_workspace_info")["note"]


def test_leaving_admin_mode_closes_a_wide_workspace(world, bridge):
    client = bridge(workspace=str(world.home), **ADMIN)
    world.configure(bridge={"mode": "safe"})
    assert "safe mode" in client.error("list_dir")


def test_a_tool_that_is_off_names_its_setting(bridge):
    client = bridge()
    assert "allow_docker" in client.error("docker", args=["ps"])
    assert "--tools all" in client.error("run_combo")
    assert "--tools all" in bridge("agents").error("read_file", path="a")
    assert "Unknown tool" in client.error("delete_file")
