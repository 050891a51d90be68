import pytest

GOOD = '[providers.echo]\nadapter = "text"\ncommand = ["echo", "héllo"]\n[discovery]\nsearch_paths = []\n'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"[policy]\nmax_concurent = 2", 'policy: Unknown key "max_concurent". Did you mean "max_concurrent"?'),
        (b"[policy]\nmax_concurrent = 0", "policy.max_concurrent: Input should be greater than or equal to 1"),
        (b'[policy]\nallowed_roots = ["code"]', "must be absolute"),
        (b'[providers.mine]\ncommand = ["x"]', 'set adapter = "text"'),
        (b'[providers.mine]\nadapter = "text"', "needs command"),
        (b"[policy", "is not valid TOML"),
        (GOOD.encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_broken_configuration_is_named(world, content, expected):
    world.config_file.write_bytes(content)
    done = world.cli("run", "Go")
    assert done.returncode == 2
    assert str(world.config_file) in done.stderr
    assert expected in done.stderr


def test_a_named_configuration_that_is_missing_is_not_replaced_by_the_defaults(world):
    world.config_file.unlink()
    assert "cannot be read" in world.cli("run", "Go").stderr


def test_a_server_reports_a_broken_configuration_and_follows_its_repair(world):
    world.config_file.write_text("[polcy]")
    server = world.server()
    assert 'Did you mean "policy"?' in server.call("ask_provider", provider_id="echo", prompt="Hi")["error"]
    world.config_file.write_bytes(GOOD.replace("\n", "\r\n").encode("utf-8-sig"))
    assert server.call("ask_provider", provider_id="echo", prompt="Hi")["output"] == "héllo"
