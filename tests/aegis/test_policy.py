import shlex
from dataclasses import replace
from pathlib import PurePosixPath as P

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aegis import PROFILES, Fallback, Places, RunCommand, Start, evaluate

PLACES = Places(P("/home/me"), (P("/tmp"),), P("/srv/shop"), (P("/home/me/state"), P("/home/me/etc/athena.toml")))


def start(folder, profile="code_agent", origin="caller", **places):
    return evaluate(Start(profile, P(folder), replace(PLACES, **places), origin)).outcome


@pytest.mark.parametrize(
    ("profile", "after_error", "after_timeout"),
    [
        *((name, True, True) for name in ("text_generation", "research", "verification", "code_agent", "build_test")),
        ("workspace_mutation", True, False),
        *((name, False, False) for name in ("local_model", "authenticated_external", "unknown")),
    ],
)
def test_the_profile_table(profile, after_error, after_timeout):
    assert evaluate(Fallback(profile, "quota", to_local=False)).allowed == after_error
    assert evaluate(Fallback(profile, "timeout", to_local=False)).allowed == after_timeout


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("cause", ["cancelled", "termination_unconfirmed", "over_budget", "overall_deadline", "new"])
def test_nothing_falls_back_after(profile, cause):
    assert evaluate(Fallback(profile, cause, to_local=True)).outcome == "deny"


@given(st.one_of(st.none(), st.text(), st.builds(Fallback, st.text(), st.text(), st.booleans())))
def test_what_is_not_understood_is_denied(question):
    assert evaluate(question).outcome == "deny"


@pytest.mark.parametrize(
    ("folder", "outcome"),
    [
        *((folder, "allow") for folder in ("/home/me/code", "/tmp/x", "/srv/shop", "/srv/shop/.github")),
        ("/home/me/Library/CloudStorage/Dropbox", "allow"),
        ("/home/me/state-of-the-art", "allow"),
        *((folder, "needs_approval") for folder in ("/tmp", "/etc", "/srv/shop2", "/home/meg/code")),
        *((folder, "needs_approval") for folder in ("/home/me/.ssh", "/home/me/Library/Mail", "/home/me/library")),
        *((folder, "deny") for folder in ("/", "/home/me", "/home/me/state/x", "/home/me/etc", "/tmp/../etc")),
    ],
)
def test_the_default_roots(folder, outcome):
    assert start(folder) == outcome


@pytest.mark.parametrize("started_in", ["/", "/home", "/home/me"])
@pytest.mark.parametrize("folder", ["/", "/etc", "/home/me", "/home/other", "/home/me/.aws"])
def test_a_server_that_starts_above_home_opens_nothing_more(started_in, folder):
    assert start(folder, "research", started_in=P(started_in)) == "needs_approval"


def test_configured_roots_replace_the_default_ones():
    roots = (P("/home/me"), P("/data"), P("/home/me/.config/nvim"))
    outcomes = [
        start(each, allowed_roots=roots) for each in ("/data/x", "/home/me/.config/nvim", "/tmp/x", "/home/me/.ssh")
    ]
    assert outcomes == ["allow", "allow", "needs_approval", "needs_approval"]


@given(
    st.lists(st.sampled_from(["a", ".b", "Library", "state"]), max_size=3),
    st.sampled_from(sorted(PROFILES)),
    st.sampled_from(["person", "caller"]),
)
def test_nobody_works_inside_the_state_folder(parts, profile, origin):
    assert start(P("/home/me/state", *parts), profile, origin, allowed_roots=(P("/"),)) != "allow"


def command(line, origin="caller", profile="code_agent"):
    return evaluate(RunCommand(profile, tuple(shlex.split(line)), origin, (("./check.sh", "fast"),))).outcome


@pytest.mark.parametrize(
    "line",
    [
        "pytest -q -k 'a or b'",
        ".venv/bin/python -m pytest",
        "uv run ruff check .",
        "npm run test:unit -- --ci",
        "go test ./...",
        "cargo test",
        "make",
        "make -j4 test",
        "./check.sh fast --verbose",
    ],
)
def test_checks_are_allowed(line):
    assert command(line) == "allow"
    assert command(line, profile="research") == "deny"


@pytest.mark.parametrize(
    "line",
    [
        "rm -rf build",
        "sh -c pytest",
        "python -c 'print(1)'",
        "python '-m pytest'",
        "pytest-evil",
        "npm publish",
        "npm run deploy",
        "make install",
        "make --eval=x test",
        "go test -exec=sh ./...",
        "./check.sh",
    ],
)
def test_other_commands_need_a_person(line):
    assert [command(line, origin) for origin in ("caller", "agent")] == ["needs_approval"] * 2
    assert command(line, "person") == "allow"
