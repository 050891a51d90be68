"""The scenarios of @modelcontextprotocol/conformance that need no fixture tools."""

import json
import secrets
import subprocess
from contextlib import closing

import pytest

from harness.agents import executable
from tests.mcp_server.web import bearer, buffering_proxy, serving
from tests.world import World

pytestmark = pytest.mark.real

BOTH_ERAS = ("tools-list", "resources-list", "prompts-list", "server-sse-multiple-streams", "dns-rebinding-protection")
SCENARIOS = {
    "2025-11-25": ("server-initialize", "server-session-lifecycle", "ping", *BOTH_ERAS),
    "2026-07-28": ("server-stateless", "caching", "http-header-validation", "sep-2164-resource-not-found", *BOTH_ERAS),
}
CALL_A_FIXTURE_TOOL = {"sep-2575-server-rejects-undeclared-capability", "sep-2575-missing-capability-http-400"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """The suite cannot authenticate, so a proxy adds the token."""
    token = secrets.token_hex(32)
    with (
        closing(World(tmp_path_factory.mktemp("conformance").resolve())) as world,
        buffering_proxy(bearer(token)) as proxy,
        serving(world, "--tools", "all", proxy=proxy, BRIDGE_TOKEN=token) as served,
    ):
        yield served.url


def checks(folder, *arguments):
    command = [executable("node"), executable("conformance"), *arguments, "--output-dir", folder]
    done = subprocess.run(command, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)
    found = [check for report in folder.rglob("checks.json") for check in json.loads(report.read_text())]
    assert any(check["status"] == "SUCCESS" for check in found), done.stdout + done.stderr
    return found


@pytest.mark.parametrize(("revision", "name"), [(era, name) for era, names in SCENARIOS.items() for name in names])
def test_a_server_scenario_passes(url, tmp_path, revision, name):
    found = checks(tmp_path, "server", "--url", f"{url}/mcp", "--spec-version", revision, "--scenario", name)
    faults = [check for check in found if check["status"] in ("FAILURE", "WARNING")]
    assert [check for check in faults if check["id"] not in CALL_A_FIXTURE_TOOL] == []


def test_the_authorization_servers_metadata_passes(url, tmp_path):
    found = checks(tmp_path, "authorization", "--url", url, "--scenario", "authorization-server-metadata-endpoint")
    assert [check for check in found if check["status"] == "FAILURE"] == []
