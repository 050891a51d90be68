"""What needs no server."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from athena.cluster.records import RemoteTask
from athena.cluster.remote import listed
from athena.config import ClusterSettings
from athena.model.errors import UsageError

SHOP = "git@example.org:team/shop.git"
RUN_ATHENA = "from athena.cli.main import athena; athena(['task', 'list'], standalone_mode=False)"


def python(world, code):
    return subprocess.run([sys.executable, "-c", code], env=world.env, capture_output=True, text=True)


def test_without_the_section_nothing_of_the_cluster_is_imported(world):
    done = python(world, f"{RUN_ATHENA}; import sys; print({{'temporalio', 'athena.cluster'}} & sys.modules.keys())")
    assert done.stdout == "No tasks.\nset()\n"


def test_a_missing_extra_is_named(world):
    world.configure(cluster={})
    done = python(world, f"import sys; sys.modules['temporalio'] = None; {RUN_ATHENA}")
    assert done.stderr.startswith("athena: [cluster] needs the temporal extra.")


@pytest.mark.parametrize("url", ["--upload-pack=x", "ext::sh", "shop", "https://me:word@example.org/shop", "-o:x"])
def test_a_repository_must_be_a_plain_address_without_a_login(url):
    with pytest.raises(UsageError, match="repositories"):
        ClusterSettings.parse({"repositories": [url]})


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("https://example.org/team/shop", SHOP),
        ("ssh://git@Example.org/team/shop.git/", SHOP),
        ("git@example.org:team/shop-two.git", None),
        ("https://example.org.test/team/shop", None),
        ("--upload-pack=x", None),
    ],
)
def test_git_gets_only_this_machines_spelling_of_a_listed_repository(url, own):
    assert listed(ClusterSettings(repositories=(SHOP,)), url) == own


@pytest.mark.parametrize(
    "forged",
    [
        {"handle": "../task_0123456789abcdef"},
        {"published": "--force"},
        {"try_name": "a:refs/heads/main"},
        {"source": {"url": SHOP, "base": "--all", "inside": "."}},
        {"source": {"url": SHOP, "base": "a" * 40, "inside": "../.."}},
        {"source": {"url": SHOP, "base": "a" * 40, "inside": "/etc"}},
    ],
)
def test_names_from_temporal_cannot_become_options_or_paths(forged):
    task = {"handle": "task_0123456789abcdef", "state": "queued", "queue": "q", "origin": "caller", "writes": True}
    task |= {"started_in": "/", "created_at": 0, "title": "", "folder": None, "request_sha256": ""}
    task |= {"contact_timeout_s": 60}
    RemoteTask.model_validate(task)
    with pytest.raises(ValidationError, match=next(iter(forged))):
        RemoteTask.model_validate(task | forged)
